"""When evidence becomes a finding, and when the finding ends.

A finding holds its channel's references, so that a lasting fault stays in view.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at
from kernels.screen.baseline import YOUNG_LEVEL, restart_level, take_back_level
from kernels.screen.blame import (
    against_past,
    blame_joint,
    find_culprit,
    observation,
    reference,
    strongest,
)
from kernels.screen.evidence import clear_evidence, score_of, smoothed
from kernels.screen.expected import DOUBT_FACTOR
from kernels.screen.persistence import (
    MOST_CALM,
    NO_NEWS,
    PERSISTENCE,
    calm_needed,
    follow_score,
    still_over,
)
from kernels.screen.records import refresh_due, report
from kernels.screen.slopes import begin_flight, forget_waiting
from kernels.screen.teaching import forget_pending, get_used_to

RELEASE_SCORE = 0.6
RELEASE_SIZE = 0.5  # of the deviation that was found
PRESENT_SCORE = 0.8  # below it, a slow statistic may only be remembering
MOST_DOUBT = 25.0  # inputs are clamped, so no error in one counts for more


@step
def _watched_by(k: int) -> int:
    """The statistic whose mean says if what statistic `k` found is still there."""
    return at.LEVEL_MID if k in (at.RANK, at.STEP, at.INSTANT) else k


@step
def _report(
    asset: at.Asset, work: at.Work, findings: np.ndarray, c: int, phase: int, score: float
) -> None:
    ch, k = asset.channel, int(asset.channel[at.FOUND, c]) - 1
    expected = ch[at.CENTRE, c] + ch[at.SCALE, c] * ch[at.SEEN_EXPECTED, c]
    observed = observation(asset, k, c, expected)
    report(findings, at.ANOMALY, c, phase, ch[at.FOUND_ONSET, c], score, observed, expected, k)


@step
def _stand_on(asset: at.Asset, k: int, c: int) -> None:
    """Rest a finding on statistic `k`, and note the deviation that it must keep up."""
    watched = _watched_by(k)
    sized = score_of(asset.bank, watched, c) > RELEASE_SCORE
    asset.channel[at.FOUND, c] = k + 1
    asset.channel[at.FOUND_SIZE, c] = smoothed(asset.bank, watched, c) if sized else np.nan


@step
def _begin(plan: at.Plan, asset: at.Asset, work: at.Work, c: int, findings: np.ndarray) -> None:
    ch, bank, k = asset.channel, asset.bank, strongest(asset.bank, c)
    _stand_on(asset, k, c)
    ch[at.FOUND_PEAK, c] = 0
    onset = bank[at.SINCE, k, c]
    for other in range(at.STATISTICS):  # a slow statistic may have been astir by chance
        if score_of(bank, other, c) > RELEASE_SCORE:
            onset = max(onset, bank[at.SINCE, other, c])
    ch[at.FOUND_ONSET, c] = min(onset, asset.own[at.LAST_T])
    since_last = asset.own[at.JUDGED_ROWS] - ch[at.CALM_RUN, c] if ch[at.CALM_NEEDED, c] else 0.0
    ch[at.CALM_NEEDED, c], ch[at.CALM_RUN, c] = (
        calm_needed(ch[at.CALM_NEEDED, c], abs(since_last)),
        0,
    )
    if k == at.CARRIED:
        restart_level(ch, c)
    take_back_level(ch, c)
    ch[at.SEEN_EXPECTED, c] = reference(asset, work, k, c)
    _report(asset, work, findings, c, at.FIRM, max(work.row[at.SCORE, c], 1.0))
    if plan.settings[at.SELF_TAUGHT]:
        forget_pending(asset, c)
        return
    forget_waiting(asset, c)
    if asset.own[at.REPLACED] < 0:
        _quarantine(plan, asset, work, c)


@step
def _quarantine(plan: at.Plan, asset: at.Asset, work: at.Work, c: int) -> None:
    """Stop a faulty channel from misleading its neighbours, and drop what it has told them."""
    ch = asset.channel
    asset.own[at.REPLACED] = c
    for lag in range(len(at.LAG_SPANS)):
        asset.inputs[1 + lag, c] = ch[at.EXPECTED_LAGS + lag, c]
    error = work.row[at.PREDICTED, c] + work.row[at.RESIDUAL, c] - ch[at.SEEN_EXPECTED, c]
    for j in range(asset.bank.shape[2]):
        misled = plan.coupling[c, j] * error**2 > 0.25 * work.row[at.VARIANCE, j]
        if misled and not ch[at.FOUND, j]:
            clear_evidence(asset, j)
            take_back_level(ch, j)
            forget_waiting(asset, j)
        if ch[at.FOUND, c] == at.CARRIED + 1 and plan.coupling[c, j] > 0 and not ch[at.FOUND, j]:
            ch[at.LEVEL_VARIANCE, j] += plan.coupling[c, j] * error**2  # misled since take-off
            ch[at.LEVEL_ROWS, j] = 0
            begin_flight(asset, j)


@step
def carry_over(asset: at.Asset, c: int) -> None:
    """Hold a level into the next flight, unsure of it by as much as flights differ."""
    ch = asset.channel
    ch[at.LEVEL_VARIANCE, c], ch[at.LEVEL_ROWS, c] = 2 * ch[at.FLIGHT_VARIANCE, c], 0
    ch[at.LEVEL_OLD, c] = ch[at.LEVEL_OLDER, c] = np.nan
    for k in range(at.STATISTICS):
        asset.bank[at.WEIGHT, k, c] = asset.bank[at.SQUARES, k, c] = 0
    if against_past(int(ch[at.FOUND, c]) - 1):  # the new flight has no past yet
        ch[at.FOUND, c] = at.LEVEL_MID + 1


@step
def _catch_up(bank: np.ndarray, c: int, fast: int, slow: int) -> None:
    """When a fast mean says that a deviation is over, do not wait for a slow one to decay."""
    near, far = smoothed(bank, fast, c), smoothed(bank, slow, c)
    per_unit = bank[at.WEIGHT, fast, c] / math.sqrt(bank[at.SQUARES, fast, c] + 1e-300)
    clearly = abs(far - near) * per_unit * bank[at.SENSITIVITY, fast, c] > RELEASE_SCORE
    if clearly and abs(near) < 0.4 * abs(far):
        bank[at.SUM, slow, c] = near * bank[at.WEIGHT, slow, c]


@step
def _follow(asset: at.Asset, work: at.Work, c: int, findings: np.ndarray) -> None:
    ch, bank, row = asset.channel, asset.bank, work.row
    k, score, size = int(ch[at.FOUND, c]) - 1, row[at.SCORE, c], ch[at.FOUND_SIZE, c]
    if row[at.PRECISION, c] > 0:
        ch[at.SEEN_EXPECTED, c] = reference(asset, work, k, c)
        ch[at.FOUND_PEAK, c] = max(ch[at.FOUND_PEAK, c], score)
        kept = smoothed(bank, _watched_by(k), c) / size
        if kept > 2:
            ch[at.FOUND_SIZE, c] *= kept / 2
        lasting = kept > RELEASE_SIZE
        own = max(score_of(bank, k, c), score_of(bank, _watched_by(k), c))
        lasting |= still_over(own, RELEASE_SCORE, ch[at.FOUND_PEAK, c], ch[at.CALM_RUN, c])
        if score >= 1 and not lasting:
            _stand_on(asset, strongest(bank, c), c)
        if lasting or score >= 1:
            ch[at.CALM_NEEDED, c] = calm_needed(ch[at.CALM_NEEDED, c], ch[at.CALM_RUN, c])
            ch[at.CALM_RUN, c] = 0
        else:
            ch[at.CALM_RUN, c] += 1
        if asset.own[at.REPLACED] != c:
            error = row[at.PREDICTED, c] + row[at.RESIDUAL, c] - ch[at.SEEN_EXPECTED, c]
            ch[at.DOUBT, c] = max(ch[at.DOUBT, c], min(error * error, MOST_DOUBT) / DOUBT_FACTOR)
    alike = (
        bank[at.NORMAL, at.LEVEL_SLOW, c] / bank[at.NORMAL, at.INSTANT, c]
    ) ** 2  # rows that count as one
    needed = max(ch[at.CALM_NEEDED, c], min(2 * alike, MOST_CALM))
    ended = ch[at.CALM_RUN, c] >= needed or ch[at.SENSOR_FAULT, c] != 0
    if ended or refresh_due(asset.own):
        present = max(score_of(bank, at.LEVEL_MID, c), score_of(bank, at.SHIFT_FAST, c))
        firm = score >= 1 and present > PRESENT_SCORE
        _report(
            asset, work, findings, c, at.ENDED if ended else at.FIRM if firm else at.FADING, score
        )
    if ended:
        get_used_to(asset, c)
        ch[at.FOUND, c] = ch[at.OVER_RUN, c] = 0
        ch[at.CALM_RUN, c] = asset.own[at.JUDGED_ROWS] - ch[at.CALM_RUN, c]  # when the calm began
        if asset.own[at.REPLACED] == c:
            asset.own[at.REPLACED] = -1


@step
def _judge_joint(
    plan: at.Plan, asset: at.Asset, work: at.Work, joint: int, findings: np.ndarray
) -> None:
    state = asset.joint
    score = state[at.JOINT_Z, joint] * state[at.JOINT_SENSITIVITY, joint]
    phase = follow_score(state, joint, score, asset.own[at.LAST_T], refresh_due(asset.own))
    if state[at.JOINT_ROWS, joint] == 1:
        for c in range(asset.bank.shape[2]):
            take_back_level(asset.channel, c)
    if phase != NO_NEWS:
        blame_joint(plan, asset, work, joint, findings, phase)


@step
def has_joint_finding(asset: at.Asset) -> bool:
    rows = asset.joint[at.JOINT_ROWS]
    return rows[at.T2] + rows[at.SMOOTH_T2] + rows[at.DIRECTED] > 0


@step
def judge(plan: at.Plan, asset: at.Asset, work: at.Work, findings: np.ndarray) -> None:
    """Start, follow and end findings. At most one channel starts a row: the one most to blame."""
    ch, row, leader, due = asset.channel, work.row, -1, False
    astir = has_joint_finding(asset)
    for c in range(asset.bank.shape[2]):
        astir |= (row[at.SCORE, c] >= 1) | (
            ch[at.FOUND, c] + ch[at.OVER_RUN, c] + ch[at.SENSOR_FAULT, c] > 0
        )
    for c in range(asset.bank.shape[2] if astir else 0):
        if ch[at.FOUND, c]:
            _follow(asset, work, c, findings)
        elif ch[at.SENSOR_FAULT, c]:
            if row[at.SCORE, c] > 0:  # what it read as it failed is no evidence
                clear_evidence(asset, c)
                take_back_level(ch, c)
        elif row[at.SCORE, c] >= 1:
            ch[at.OVER_RUN, c] += row[at.PRECISION, c] > 0
            due |= ch[at.OVER_RUN, c] >= PERSISTENCE
            leader = c if leader < 0 or row[at.SCORE, c] > row[at.SCORE, leader] else leader
        elif row[at.PRECISION, c] > 0:
            ch[at.OVER_RUN, c] = 0
    if due and ch[at.OVER_RUN, leader] >= PERSISTENCE - 1:
        _begin(plan, asset, work, find_culprit(plan, asset, work, leader), findings)
    for joint in range(at.JOINTS):
        _judge_joint(plan, asset, work, joint, findings)
    held = has_joint_finding(asset)
    for c in range(asset.bank.shape[2] if astir or held else 0):
        if held or ch[at.FOUND, c]:
            for slow in range(at.LEVEL_MID, at.CARRIED):
                _catch_up(asset.bank, c, slow - 1, slow)
        if ch[at.FOUND, c]:
            for slow in range(at.SHIFT_MID, at.INSTANT):
                _catch_up(asset.bank, c, slow - 1, slow)


@step
def set_holds(asset: at.Asset, hold: np.ndarray) -> bool:
    """Mark the channels that must not be learned from. Returns whether there is any."""
    ch, joint, some = asset.channel, has_joint_finding(asset), False
    for c in range(len(hold) if joint else 0):  # an earlier flight's fault explains it
        joint &= not (ch[at.FOUND, c] and ch[at.LEVEL_ROWS, c] < YOUNG_LEVEL)
    for c in range(len(hold)):
        hold[c] = (
            joint | (ch[at.FOUND, c] > 0) | (ch[at.OVER_RUN, c] > 0) | (ch[at.EXCEEDED, c] != 0)
        )
        some |= hold[c]
    return some
