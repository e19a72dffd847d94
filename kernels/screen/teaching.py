"""Without a model, an asset learns its own noise, and sets thresholds from the budget alone.

A statistic whose spread rests on few independent readings gets a threshold as high as Student's
t asks, so a channel that wanders is all but silent until it has shown how far.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at
from kernels.screen.baseline import QUIET_NOISE, grain
from kernels.screen.evidence import STEP_CLIP, clear_evidence

WARM_READINGS = 64
TRIMMED = 2  # readings at each end that the warm-up ignores
TAUGHT_READINGS = 7200  # after these the spreads are held, lest a slow drift widen them
TESTS_PER_ROW = 2.0  # effective tests of a channel, with a margin
REGIME_DEVIATIONS, REGIME_READINGS = 6.0, 3
GROSS = 25.0  # deviations; however little a channel has shown, such a jump counts
SUSPECT_DEVIATIONS = 2.0  # a condition this far off explains evidence that is building
MILD_SCORE, WIDEN_BY = 3.5, 1.4
COMMITTED, OLDER, NEWER = range(3)
TAUGHT_STATISTICS = (at.RANK, at.STEP, *range(at.INSTANT, at.CARRIED))


@step
def cautious(z: float, freedom: float) -> float:
    """The value of Student's t that is about as rare as the normal deviate `z`."""
    return math.sqrt(freedom * math.expm1(min(z * z * (freedom + 0.5) / freedom**2, 200.0)))


@step
def rare_deviate(tests: float) -> float:
    """The normal deviate that is passed, on either side, once in this many tests."""
    twice_log = 2 * math.log(max(tests, 100.0))
    return math.sqrt(twice_log - math.log(math.pi / 2 * (twice_log - 3)))


@step
def _end_warm_up(plan: at.Plan, asset: at.Asset, c: int) -> None:
    ch, readings = asset.channel, asset.ring[0, :, c]
    centre, squares, count = readings[WARM_READINGS // 2], 0.0, np.inf
    for i in range(TRIMMED, WARM_READINGS - TRIMMED):
        squares += (readings[i] - centre) ** 2
        if i > TRIMMED and readings[i] > readings[i - 1]:
            count = min(count, readings[i] - readings[i - 1])
    noise, quiet = math.sqrt(squares / (WARM_READINGS - 4 * TRIMMED)), 1
    if plan.spec[at.RESOLUTION, c] > 0:
        count = plan.spec[at.RESOLUTION, c]
    elif count == np.inf:
        count, quiet = grain(centre), 2
        for other in (readings[0], readings[-1]):
            if other != centre and abs(other - centre) < 0.01 * abs(centre):
                count, quiet = abs(other - centre), 1
    scale = max(noise, QUIET_NOISE * count)
    ch[at.CENTRE, c], ch[at.SCALE, c], ch[at.COUNT, c] = centre, scale, count / scale
    ch[at.QUIET, c] = quiet if noise < QUIET_NOISE * count else 0
    ch[at.LEVEL, c] = ch[at.LEVEL_ROWS, c] = 0
    ch[at.LEVEL_VARIANCE, c] = 1 / 8
    ch[at.LEVEL_OLD, c] = ch[at.LEVEL_OLDER, c] = np.nan


@step
def warm_up(plan: at.Plan, asset: at.Asset, work: at.Work, learn: bool) -> None:
    """Keep each channel's first readings, sorted, and hide them from the detectors."""
    ch, row = asset.channel, work.row
    for c in range(asset.bank.shape[2]):
        row[at.PREDICTED, c], row[at.VARIANCE, c] = 0.0, 1e-12 if ch[at.QUIET, c] else 1.0
        x, place = row[at.READING, c], int(ch[at.WARM_ROWS, c])
        if place >= WARM_READINGS or math.isnan(x):
            continue
        row[at.READING, c] = np.nan
        if learn:
            readings = asset.ring[0, :, c]
            while place > 0 and readings[place - 1] > x:
                readings[place] = readings[place - 1]
                place -= 1
            readings[place] = x
            ch[at.WARM_ROWS, c] += 1
            if ch[at.WARM_ROWS, c] == WARM_READINGS:
                _end_warm_up(plan, asset, c)


@step
def _forget(asset: at.Asset, c: int, first_bucket: int) -> None:
    for bucket in range(first_bucket, 3):
        asset.channel[at.TAUGHT + bucket, c] = asset.channel[at.LAG_PRODUCT + bucket, c] = 0
        asset.bank[at.TAUGHT_SQUARES + bucket, :, c] = 0


@step
def forget_pending(asset: at.Asset, c: int) -> None:
    _forget(asset, c, OLDER)


@step
def get_used_to(asset: at.Asset, c: int) -> None:
    """A mild finding that ends while the noise is being learned may be a rhythm not yet seen."""
    ch = asset.channel
    if 0 < ch[at.TAUGHT, c] < TAUGHT_READINGS and ch[at.FOUND_PEAK, c] < MILD_SCORE:
        for k in TAUGHT_STATISTICS:
            power = 6 if k == at.STEP else 2
            spread = WIDEN_BY * asset.bank[at.NORMAL, k, c]
            asset.bank[at.TAUGHT_SQUARES, k, c] = ch[at.TAUGHT, c] * spread**power


@step
def regime_changed(asset: at.Asset, reading: np.ndarray) -> bool:
    """Whether a condition has left the range that the baselines were learned in."""
    ch, changed, building = asset.channel, False, False
    for c in range(asset.bank.shape[2]):
        building |= ch[at.OVER_RUN, c] > 0 and not ch[at.FOUND, c]
    for joint in range(at.JOINTS):
        state = asset.joint[:, joint]
        building |= state[at.JOINT_OVER_RUN] > 0 and not state[at.JOINT_ROWS]
    deviations = SUSPECT_DEVIATIONS if building else REGIME_DEVIATIONS
    for c in range(asset.bank.shape[2], len(reading)):
        x, seen = reading[c], ch[at.WARM_ROWS, c]
        if math.isnan(x):
            continue
        away = x - ch[at.CONDITION_MEAN, c]
        if (
            seen >= WARM_READINGS / 4
            and away**2 * seen > deviations**2 * ch[at.CONDITION_SQUARES, c]
        ):
            ch[at.DEPARTED_RUN, c] += 1
            changed |= building or ch[at.DEPARTED_RUN, c] >= REGIME_READINGS
            for other in range(asset.bank.shape[2]):
                ch[at.OVER_RUN, other] = 0
            asset.joint[at.JOINT_OVER_RUN] = 0
            continue
        ch[at.DEPARTED_RUN, c] = 0
        if seen < TAUGHT_READINGS:
            ch[at.WARM_ROWS, c] += 1
            ch[at.CONDITION_MEAN, c] += away / (seen + 1)
            ch[at.CONDITION_SQUARES, c] += away * (x - ch[at.CONDITION_MEAN, c])
    return changed


@step
def start_over(asset: at.Asset) -> None:
    """Learn a new regime. A channel with a finding keeps its reference."""
    ch, monitored = asset.channel, asset.bank.shape[2]
    for c in range(ch.shape[1]):
        if c >= monitored:
            ch[at.WARM_ROWS, c] = ch[at.CONDITION_SQUARES, c] = ch[at.DEPARTED_RUN, c] = 0
        elif not ch[at.FOUND, c]:
            ch[at.WARM_ROWS, c] = 0
            _forget(asset, c, COMMITTED)
            clear_evidence(asset, c)
            asset.bank[at.SENSITIVITY, :, c] = 0
            asset.bank[at.NORMAL, :, c] = np.inf
    asset.own[at.JUDGED_ROWS] = asset.own[at.GRADUATED] = 0
    asset.joint[at.JOINT_SENSITIVITY] = 0


@step
def study(asset: at.Asset, work: at.Work) -> None:
    """Add the row to the newer bucket."""
    ch, bank = asset.channel, asset.bank
    for c in range(bank.shape[2]):
        if work.row[at.PRECISION, c] == 0 or work.hold[c] or ch[at.TAUGHT, c] >= TAUGHT_READINGS:
            continue
        for k in TAUGHT_STATISTICS:
            most = 2 * STEP_CLIP * (bank[at.NORMAL, k, c] if ch[at.TAUGHT, c] else 2 * at.SPANS[k])
            square = min(abs(bank[at.Z, k, c]), most) ** 2
            # Where the step test's noise model holds, half its square is at most exponential.
            # The third moment of that tells how much heavier its tail is.
            bank[at.TAUGHT_SQUARES + NEWER, k, c] += square**3 / 48 if k == at.STEP else square
        x = min(max(bank[at.Z, at.INSTANT, c], -2 * STEP_CLIP), 2 * STEP_CLIP)
        ch[at.TAUGHT + NEWER, c] += 1
        ch[at.LAG_PRODUCT + NEWER, c] += x * ch[at.SEEN, c]
        ch[at.SEEN, c] = x


@step
def _set_thresholds(plan: at.Plan, asset: at.Asset, c: int, z: float) -> float:
    """Returns how many readings of the channel count as one."""
    ch, bank, readings = asset.channel, asset.bank, asset.channel[at.TAUGHT, c]
    squares = bank[at.TAUGHT_SQUARES, :, c]
    least = 1.0 if ch[at.QUIET, c] else 0.25
    variance = max(squares[at.INSTANT] / readings, least)
    memory = min(max(ch[at.LAG_PRODUCT, c] / readings / variance, 0.0), 1 - 2 / readings)
    slow = max(1 / (1 - memory), squares[at.LEVEL_SLOW] / readings / variance / 2) - 1
    slow /= max(1 - 4 * slow / readings, 0.2)  # a short record understates it
    ch[at.MEMORY, c] = memory
    for k in TAUGHT_STATISTICS:
        normal = math.sqrt(max(squares[k] / readings, variance * 0.8))
        limit = cautious(z, max(readings / (at.SPANS[k] + 2 * slow), 0.5))
        if k == at.INSTANT:
            limit = min(limit, GROSS)
        elif k == at.STEP:
            normal = max(squares[k] / readings, 1.0) ** (1 / 6)
        elif k == at.RANK:
            normal = math.sqrt(max(squares[k] / readings, 1.0))
            limit = max(limit, plan.settings[at.RANK_LEAST])
        bank[at.NORMAL, k, c] = normal
        bank[at.SENSITIVITY, k, c] = plan.settings[at.ENABLED + k] / (normal * limit)
    return slow


@step
def graduate(plan: at.Plan, asset: at.Asset) -> None:
    """Commit the older bucket, which has had time to show a fault, and set the thresholds."""
    ch, bank, monitored = asset.channel, asset.bank, asset.bank.shape[2]
    period = asset.own[at.PERIOD] if asset.own[at.PERIOD] > 0 else 1.0
    rows = plan.settings[at.BUDGET_SAMPLES] + plan.settings[at.BUDGET_SECONDS] / period
    z = rare_deviate(rows * monitored * TESTS_PER_ROW)
    asset.own[at.SLOWEST] = 0
    for c in range(monitored):
        for first in (at.TAUGHT, at.LAG_PRODUCT):
            ch[first, c] += ch[first + OLDER, c]
            ch[first + OLDER, c], ch[first + NEWER, c] = ch[first + NEWER, c], 0
        squares = bank[at.TAUGHT_SQUARES :, :, c]
        for k in TAUGHT_STATISTICS:
            squares[COMMITTED, k] += squares[OLDER, k]
            squares[OLDER, k], squares[NEWER, k] = squares[NEWER, k], 0
        if ch[at.TAUGHT, c] >= WARM_READINGS / 2:
            slow = _set_thresholds(plan, asset, c, z)
            asset.own[at.GRADUATED] = 1
            asset.own[at.SLOWEST] = max(asset.own[at.SLOWEST], 2 * slow)
    for joint in range(at.DIRECTED):
        enabled = plan.settings[at.ENABLED + at.STATISTICS + joint]
        asset.joint[at.JOINT_SENSITIVITY, joint] = enabled / rare_deviate(rows * 8 * TESTS_PER_ROW)
