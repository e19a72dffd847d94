"""What ends a finding: a sequential test on healthy readings, in the regime in which it showed."""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.findings import ENDED, FADING, FIRM, NOISE, SHIFT, report
from kernels.scoring import state as at
from kernels.scoring.blame import BEST, ENERGY, QUICK, ROW, doubt_members, relearn_peers
from kernels.scoring.evidence import clear_evidence, is_energy
from kernels.scoring.levels import doubt_levels
from kernels.scoring.slopes import forget_offset
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import (
    BAND,
    CALM,
    DEVIATIONS,
    LEAP,
    LEAST_FRAMES,
    LONG_TIME,
    OUTLIER,
    PROOF,
    PROOF_TIME,
    TOGETHER,
    WORSE,
)

MOST_PATIENCE = 8.0


@step
def tell(plan: Plan, asset: Asset, findings: np.ndarray, c: int, phase: int) -> None:
    finding, unit = asset.findings[c], plan.columns[at.UNIT, c]
    cause = NOISE if is_energy(finding.watch) else SHIFT
    line = findings[report(findings, cause, c, phase, finding.onset)]
    line.score, line.statistic, line.regime = finding.score, finding.statistic, finding.regime
    line.amount = finding.amount * unit
    line.proof_size = finding.proof_size * (unit if cause == SHIFT else 1.0)
    line.expected = asset.readings[at.READING, c] - asset.filters[at.AWAY, c] * unit
    if finding.watch == row.PAST or math.isnan(line.expected):
        line.expected = asset.readings[at.READING, c] - line.amount
    line.observed = asset.readings[at.READING, c] if cause == NOISE else line.expected + line.amount
    finding.unreported, finding.told = 0.0, abs(finding.amount) * (phase == FIRM)


@step
def _odds(
    source: np.ndarray, c: int, x: float, size: float, memory: float, time: float, seconds: float
) -> float:
    """What a frame adds to the log-odds of health. They cannot be gathered in less than `time`."""
    variance = min(memory, time / seconds) / source[row.PRECISION, c]
    variance += source[row.UNSURE, c] * time / seconds / LEAST_FRAMES
    return min(max(size * (size / 2 - x) / variance, -PROOF), PROOF * seconds / time)


@step
def _longest(asset: Asset, c: int) -> float:
    return LONG_TIME if asset.findings[c].regime else 2 * TOGETHER  # an engine idles for minutes


@step
def _gather(plan: Plan, asset: Asset, work: Work, c: int, odds: float, brief: bool) -> None:
    finding = asset.findings[c]
    named = plan.columns[at.LEAST, c] + plan.columns[at.LEAST_SHARE, c] * plan.settings[0].learning
    if brief and finding.proof > PROOF / 4 and named:
        finding.patience = MOST_PATIENCE  # no engine recovers so soon, but a loose probe does
    restless = finding.patience > 1 and work.tally[ENERGY, c] >= 1
    finding.proof = 0.0 if restless else max(finding.proof + odds, 0.0)


@step
def _follow_noise(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, c: int, seconds: float,
    time: float, brief: bool,
) -> None:  # fmt: skip
    finding, loud = asset.findings[c], work.tally[ENERGY, c] > 0
    source, k = work.sources[finding.watch], finding.watch - row.BAND
    named = plan.columns[at.LEAST, c] > 0
    usual = work.variances[at.BAND + k, c] + plan.columns[at.LEAST_NOISE, c] ** 2
    rare = finding.amount**2 > usual * math.exp(LEAST_FRAMES + abs(finding.energy))
    if not finding.proof:
        finding.energy += min(seconds / TOGETHER, 0.25) * (source[row.VALUE, c] - finding.energy)
    long = _longest(asset, c)
    time = max(time, long if rare or finding.patience > 1 or named else TOGETHER)
    time = min(time, max(long, PROOF_TIME * seconds))
    memory = calibration.scales[max(finding.statistic, 0), row.NULL, c] ** 2
    odds = _odds(source, c, source[row.VALUE, c], finding.proof_size, memory, time, seconds)
    if named and not loud:  # or each change of power would undo minutes of calm
        odds = PROOF * seconds / time
    _gather(plan, asset, work, c, odds, brief)
    if loud and finding.proof < PROOF / 4:
        square = finding.amount**2
        square += min(seconds / TOGETHER, 1.0) * (asset.filters[at.POWER + k, c] - square)
        finding.amount = math.sqrt(square)


@step
def _outlasting_errors(plan: Plan, asset: Asset, work: Work, c: int) -> float:
    """The seconds of health that a shift needs if the model can err by as much, as it does for
    minutes on end. One that was slow to show, or has stood long or come back, needs the most."""
    finding, jump = asset.findings[c], work.sources[row.JUMP, row.VALUE, c]
    long = _longest(asset, c)
    if finding.patience > 1:
        return long
    plain = jump * jump * work.sources[row.JUMP, row.PRECISION, c] > OUTLIER**2
    if plain and -jump * finding.amount > finding.amount**2 / 2:  # it has jumped back
        return 0.0
    spec = plan.table[max(finding.statistic, 0)]
    slow = long if spec.source >= row.LOW_FLIGHT else min(spec.span, long)
    error = work.variances[at.SPLIT, c] + work.sources[row.BASELINE, row.UNSURE, c]
    share = min(DEVIATIONS**2 * error / max(finding.amount**2, 1e-30), 1.0)
    return share * min(CALM * finding.seconds + slow, LONG_TIME)


@step
def _still_shows(asset: Asset, work: Work, c: int, named: bool) -> bool:
    """Whether a statistic is over its threshold, and this frame bears it out: a gross fault's EWMA
    rings on. A slow one counts only where a least change keeps it from doing so by chance."""
    finding, source = asset.findings[c], work.sources[asset.findings[c].watch]
    x = source[row.VALUE, c]
    slow = named and work.tally[BEST, c] >= 1 and x * finding.proof_size > 0
    plain = x * x * source[row.PRECISION, c] > 1 and abs(x) > CALM * abs(finding.amount)
    return plain and (slow or work.tally[QUICK, c] >= 1)


@step
def _follow_shift(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, c: int, seconds: float,
    time: float, brief: bool, same_flight: bool,
) -> None:  # fmt: skip
    finding, source = asset.findings[c], work.sources[asset.findings[c].watch]
    x, size, amount = source[row.VALUE, c], finding.proof_size, abs(finding.amount)
    swung = abs(x) * math.sqrt(source[row.PRECISION, c]) * (x * size < 0 and abs(x) > amount)
    if swung > DEVIATIONS:
        finding.patience = max(finding.patience, 2.0)  # on its way back it will pass for healthy
    if finding.adopted:
        finding.adopted, finding.inferred = finding.seconds < max(LONG_TIME / 4, time), 1
        return
    named = plan.columns[at.LEAST, c] > 0 and not plan.settings[0].learning
    stands, left = _still_shows(asset, work, c, named), x
    stands |= named and finding.regime != 0 and swung > WORSE  # at idle, health swings as far
    past = work.sources[row.PAST, row.VALUE, c]
    seen = past * past * work.sources[row.PAST, row.PRECISION, c] > DEVIATIONS**2
    if seen and past * size > 0 and abs(past) > amount / 2:  # the conditions' model has strayed
        stands |= same_flight  # the peers' offset is of the flight of the onset
        if named and abs(past) > math.copysign(1.0, size) * x > CALM * amount:
            left = (x + past) / 2
    if named:
        time = max(time, _outlasting_errors(plan, asset, work, c))
    elif asset.learners[c].wait:
        time = max(time, asset.learners[c].wait)
        left = x if plan.links[at.GROUP, c] >= 0 else math.copysign(WORSE * x, size)
    memory = calibration.noise[at.PEER_MEMORY if finding.watch == row.PAST else at.MEMORY, c]
    odds = _odds(source, c, left, size, memory, time, seconds)
    _gather(plan, asset, work, c, -PROOF if stands else odds, brief)
    if not finding.proof:
        rate = max(seconds / (2 * BAND[1]), seconds / (finding.seconds + seconds))
        finding.amount += min(rate, 1) * (x - finding.amount)
        if finding.amount / size > DEVIATIONS:  # it has grown since it was found
            finding.proof_size = finding.amount / DEVIATIONS


@step
def _glance(plan: Plan, asset: Asset, c: int) -> None:
    """An adopted fault beyond any effect of the conditions shows at once that it has gone."""
    finding = asset.findings[c]
    away = (asset.readings[at.READING, c] - finding.healthy) / plan.columns[at.UNIT, c]
    gross = abs(finding.amount) > 2 * DEVIATIONS and not plan.settings[0].learning
    finding.proof = PROOF if gross and abs(away) < CALM * abs(finding.amount) else 0.0


@step
def _end(plan: Plan, asset: Asset, work: Work, c: int, seconds: float, age: float) -> None:
    finding, noise = asset.findings[c], is_energy(asset.findings[c].watch)
    finding.open, asset.filters[at.SINCE_END, c] = 0, 0.0
    asset.own[0].found -= 1
    asset.filters[at.UNSEEN, c] = np.inf
    if not noise and not plan.settings[0].learning:  # it seldom settles just where it was
        error = abs(finding.amount) / (2 * DEVIATIONS)
        asset.filters[at.START, c] = min(error, 1.0)
        if finding.inferred:
            doubt_levels(asset.levels, c, error)
        if c < plan.settings[0].monitored:
            forget_offset(asset.slopes, asset.queue, c)
            if age > LONG_TIME and seconds < LEAP:
                relearn_peers(plan, asset, work, c, finding.amount)
    clear_evidence(plan, asset, c, noise or finding.patience == 1)
    for d in range(plan.settings[0].blamable, plan.settings[0].width):
        clear_evidence(plan, asset, d, True)


@step
def follow_finding(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, c: int, seconds: float,
    findings: np.ndarray,
) -> None:  # fmt: skip
    """Weigh a frame's evidence of health, and report the finding if that is due or it has ended."""
    finding, tally, noise = asset.findings[c], work.tally, is_energy(asset.findings[c].watch)
    source, in_regime = work.sources[finding.watch], work.flags[at.HIGH, c] == finding.regime
    age = (findings[0].t - finding.onset) * plan.settings[0].scale
    finding.unreported += seconds
    if source[row.PRECISION, c] > 0 and in_regime:
        finding.seconds += seconds
        time, brief = finding.patience * PROOF_TIME * max(seconds, 1.0), age < max(BAND[1], seconds)
        if noise:
            _follow_noise(plan, calibration, asset, work, c, seconds, time, brief)
        else:
            same_flight = age <= asset.own[0].frames * seconds
            _follow_shift(plan, calibration, asset, work, c, seconds, time, brief, same_flight)
    if finding.adopted and c < plan.settings[0].monitored and work.flags[at.FRESH, c]:
        _glance(plan, asset, c)
    if c >= plan.settings[0].monitored and not noise:
        doubt_members(plan, asset, c)
    ended = finding.proof >= PROOF * (1 - 1e-6)
    plain = not source[row.PRECISION, c] or abs(source[row.VALUE, c]) > CALM * abs(finding.amount)
    firm = finding.proof < PROOF / 4 and in_regime and (tally[ENERGY, c] > 0 if noise else plain)
    # An old finding changes slowly, so it is told less often, unless it has grown.
    due = finding.unreported >= min(age / 8, LONG_TIME / 2) or (firm and not finding.told)
    due |= abs(finding.amount) > (1 + CALM) * finding.told > 0
    if ended or (due and finding.unreported >= PROOF_TIME and work.flags[at.PRESENT, c]):
        if tally[BEST, c] >= 1 and not noise:
            finding.statistic = int(tally[ROW, c])
        finding.score = tally[BEST, c]
        tell(plan, asset, findings, c, ENDED if ended else FIRM if firm else FADING)
    if ended:
        _end(plan, asset, work, c, seconds, age)
