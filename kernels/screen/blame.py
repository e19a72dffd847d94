"""Which channel a finding names, and what it gives as observed and expected."""

import math

import numpy as np

from kernels.compile import step
from kernels.hotelling import hotelling_contributions, hotelling_score_deviation
from kernels.screen import layout as at
from kernels.screen.evidence import CALM_SCORE, fill_vector, score_of, smoothed
from kernels.screen.records import report

SUDDEN_SPAN = 12.0
SLIGHT_SCORE = 2.0
BLAMED = 3  # channels that a joint finding names


@step
def against_past(k: int) -> bool:
    return at.SHIFT_FAST <= k <= at.SHIFT_SLOW


@step
def reference(asset: at.Asset, work: at.Work, k: int, c: int) -> float:
    """What statistic `k` expects of the channel now, in standard units."""
    ch, row = asset.channel, work.row
    if not against_past(k):
        return row[at.PREDICTED, c] + ch[at.LEVEL, c]
    past = ch[at.PAST_SUM, c] / (ch[at.PAST_WEIGHT, c] + 1e-300) if k == at.SHIFT_FAST else 0.0
    return row[at.PREDICTED, c] + row[at.RESIDUAL, c] - row[at.RECENT_RESIDUAL, c] + past


@step
def observation(asset: at.Asset, k: int, c: int, expected: float) -> float:
    """The reading; or, for a slight change that one reading would hide, the moving mean."""
    if at.SPANS[k] > SUDDEN_SPAN and score_of(asset.bank, k, c) < SLIGHT_SCORE:
        return expected + asset.channel[at.SCALE, c] * smoothed(asset.bank, k, c)
    return asset.channel[at.LAST, c]


@step
def strongest(bank: np.ndarray, c: int) -> int:
    k = 0
    for other in range(at.STATISTICS):
        k = other if score_of(bank, other, c) > score_of(bank, k, c) else k
    return k


@step
def find_culprit(plan: at.Plan, asset: at.Asset, work: at.Work, leader: int) -> int:
    """A jump in one input moves what is expected of others, at times by more than itself.

    So blame a sudden change on the channel whose jump would best explain every deviation.
    """
    ch, bank, row = asset.channel, asset.bank, work.row
    if plan.settings[at.SELF_TAUGHT] or at.SPANS[strongest(bank, leader)] > SUDDEN_SPAN:
        return leader
    culprit, most = leader, 0.0
    for c in range(bank.shape[2]):
        along = length = 0.0
        for j in range(bank.shape[2]):
            effect = 1.0 if j == c else -plan.weights[c, j]
            weight = 0.0 if ch[at.FOUND, j] else row[at.PRECISION, j] / ch[at.WIDTH, j] ** 2
            along += weight * effect * row[at.DEVIATION, j]
            length += weight * effect * effect
        agrees = along * row[at.DEVIATION, c] > 0 and row[at.SCORE, c] > CALM_SCORE
        if agrees and not ch[at.FOUND, c] and along * along > most * length:
            culprit, most = c, along * along / length
    return culprit


@step
def blame_joint(
    plan: at.Plan, asset: at.Asset, work: at.Work, joint: int, findings: np.ndarray, phase: int
) -> None:
    """Report the channels that add most to a joint statistic."""
    ch, state = asset.channel, asset.joint
    fill_vector(plan, asset, work, joint)
    vector = work.row[at.VECTOR, : asset.bank.shape[2]]
    share = work.row[at.VALUE, : len(vector)]
    if joint == at.DIRECTED:
        for c in range(len(share)):
            share[c] = 0.0 if math.isnan(vector[c]) else vector[c]
    else:
        hotelling_score_deviation(asset.hotelling[joint], vector)
        hotelling_contributions(asset.hotelling[joint], share)
    most = 1e-300
    for c in range(len(share)):
        share[c] = abs(share[c])
        most = max(most, share[c])
    score = state[at.JOINT_Z, joint] * state[at.JOINT_SENSITIVITY, joint]
    for _ in range(BLAMED):
        c = 0
        for other in range(len(share)):
            c = other if share[other] > share[c] else c
        if share[c] >= most / 2 or phase == at.ENDED:
            expected = ch[at.CENTRE, c] + ch[at.SCALE, c] * reference(asset, work, at.INSTANT, c)
            observed = observation(asset, at.JOINT_SOURCES[joint], c, expected)
            onset, strength = state[at.JOINT_ONSET, joint], score * share[c] / most
            k = at.STATISTICS + joint
            report(findings, at.JOINT, c, phase, onset, strength, observed, expected, k)
        share[c] = -1
