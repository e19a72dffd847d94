"""The first stage's loop: every step, for one row after another."""

import math

import numpy as np
from numba import types

from kernels.compile import kernel, step
from kernels.screen import layout as at
from kernels.screen.baseline import beyond, compare_with_level, learn_level, mark_level
from kernels.screen.blame import BLAMED
from kernels.screen.clock import advance_clock, is_repeat
from kernels.screen.evidence import (
    score_of,
    summarise,
    weigh_against_level,
    weigh_against_past,
    weigh_together,
)
from kernels.screen.expected import expect, follow_inputs
from kernels.screen.findings import judge, set_holds
from kernels.screen.flights import pass_gate, rejoin
from kernels.screen.intake import take_in
from kernels.screen.slopes import compare_with_own, queue_and_learn
from kernels.screen.teaching import (
    TAUGHT_READINGS,
    graduate,
    regime_changed,
    start_over,
    study,
    warm_up,
)

GAP_SECONDS, GAP_PERIODS = 5.0, 10.0  # a longer pause is a gap, and detectors settle after it
NEW_LOG, LEARN, JUDGE = 1, 2, 4  # flags


def new_findings_table(channels: int) -> np.ndarray:
    """Half of it holds whatever one row can report."""
    return np.zeros((2 * (3 * channels + BLAMED * at.JOINTS + 256), at.FINDING_FIELDS))


@step
def _is_spike(asset: at.Asset) -> bool:
    """The first row of a gross departure. Nothing learns it, in case it stays alone."""
    gross = False
    for c in range(asset.bank.shape[2]):
        gross |= (score_of(asset.bank, at.INSTANT, c) > 1.5) & (asset.channel[at.FOUND, c] == 0)
    spike = gross and not asset.own[at.SPIKED]
    asset.own[at.SPIKED] = gross
    return spike


@step
def _follow_expected(asset: at.Asset, work: at.Work) -> None:
    """Keep the lags that each channel would have had without its latest deviation."""
    ch, row = asset.channel, work.row
    healthy = row[at.VALUE, : asset.bank.shape[2]]
    for c in range(len(healthy)):
        recent, level = row[at.RECENT_RESIDUAL, c], row[at.DEVIATION, c]
        own = recent if row[at.RECENT_PRECISION, c] > 0 else level
        healthy[c] = asset.inputs[at.STEADY, c] - (0.0 if ch[at.FOUND, c] else own)
    for lag in range(len(at.LAG_SPANS)):
        past, rate = ch[at.EXPECTED_LAGS + lag], 1 / at.LAG_SPANS[lag]
        for c in range(len(healthy)):
            past[c] += rate * (healthy[c] - past[c])


@step
def _learn(plan: at.Plan, asset: at.Asset, work: at.Work, learn: bool) -> None:
    own, self_taught = asset.own, plan.settings[at.SELF_TAUGHT]
    if not self_taught:
        queue_and_learn(plan, asset, work, learn)
    if learn:
        learn_level(asset, work)
        if self_taught:
            study(asset, work)
    own[at.JUDGED_ROWS] += 1
    own[at.FLIGHT_ROWS] += 1
    own[at.BUCKET_ROWS] += 1
    if own[at.BUCKET_ROWS] >= min(max(own[at.JUDGED_ROWS] / 8, 8), 128):
        own[at.BUCKET_ROWS] = 0
        mark_level(asset)
        if self_taught:
            graduate(plan, asset)


@step
def _detect(
    plan: at.Plan,
    asset: at.Asset,
    work: at.Work,
    flags: int,
    scores: np.ndarray,
    findings: np.ndarray,
) -> bool:
    """Weigh a row, judge it and learn from it. Returns whether it was a spike."""
    self_taught, learn = plan.settings[at.SELF_TAUGHT] != 0, flags & LEARN != 0
    if self_taught:
        if regime_changed(asset, work.row[at.READING]):
            start_over(asset)
        warm_up(plan, asset, work, learn)
    held = set_holds(asset, work.hold)
    compare_with_level(asset, work)
    weigh_against_level(plan, asset, work)
    if not self_taught:
        compare_with_own(plan, asset, work)
        weigh_against_past(asset, work)
    young = asset.own[at.JUDGED_ROWS] < TAUGHT_READINGS
    weigh_together(plan, asset, work, self_taught and learn and young and not held)
    summarise(asset, work, scores)
    spike = _is_spike(asset)
    if flags & JUDGE:
        judge(plan, asset, work, findings)
        set_holds(asset, work.hold)
    _learn(plan, asset, work, learn and not spike)
    return spike


@step
def _describe(
    asset: at.Asset, work: at.Work, expected: np.ndarray, spread: np.ndarray, offset: np.ndarray
) -> None:
    ch, row = asset.channel, work.row
    for c in range(len(expected)):
        width, scale = asset.bank[at.NORMAL, at.INSTANT, c], ch[at.SCALE, c]
        level = row[at.RESIDUAL, c] - beyond(row[at.RESIDUAL, c] - ch[at.LEVEL, c], row[at.BAND, c])
        centre = ch[at.CENTRE, c] + scale * (row[at.PREDICTED, c] + level)
        deviation = scale * math.sqrt(
            row[at.VARIANCE, c] * width * width + ch[at.LEVEL_VARIANCE, c]
        )
        expected[c] = centre if width < np.inf else np.nan
        spread[c] = deviation if width < np.inf else np.nan
        offset[c] = scale * (ch[at.LEVEL, c] - ch[at.BASE, c]) if ch[at.FLIGHTS, c] else 0.0


def _arrays(*kinds: tuple[types.Type, int]) -> types.Type:
    return types.Tuple([types.Array(kind, dimensions, "C") for kind, dimensions in kinds])


F8, F4, I8 = types.float64, types.float32, types.int64
SIGNATURE = I8(
    _arrays((F8, 1), *[(F8, 2)] * 8, (I8, 2), (F8, 2), (F8, 1)),
    _arrays((F8, 1), *[(F8, 2)] * 3, (F8, 3), (F8, 2), (F8, 3), (F8, 3), (types.int32, 2), (F8, 3)),
    _arrays((F8, 2), (F8, 1), (F8, 3), (types.boolean, 1)),
    types.Array(F8, 1, "C", readonly=True),
    types.Array(F8, 2, "C", readonly=True),
    types.Array(I8, 1, "C", readonly=True),
    I8,
    I8,
    _arrays((types.uint8, 1), *[(F4, 2)] * 5, (F8, 2), (F4, 3)),
)


@kernel(SIGNATURE)
def screen_rows(
    shared: tuple,
    state: tuple,
    scratch: tuple,
    t: np.ndarray,
    values: np.ndarray,
    seq: np.ndarray,
    start: int,
    flags: int,
    out: tuple,
) -> int:
    """Screen rows from `start` until the table of findings is full. Returns the next row.

    `out` is status, values, expected, spread, offset, scores, findings and a trace of every
    statistic. `seq` and the trace may be empty.
    """
    plan, asset, work = at.Plan(*shared), at.Asset(*state), at.Work(*scratch)
    status, believed, expected, spread, offset, scores, findings, trace = out
    own, reading, modelled = asset.own, work.row[at.READING], not plan.settings[at.SELF_TAUGHT]
    findings[0, at.KIND] = 0
    for i in range(start, len(t)):
        if findings[0, at.KIND] >= len(findings) // 2:
            return i
        findings[0, at.ROW] = i
        new_log = i == 0 and flags & NEW_LOG != 0
        if new_log:
            own[at.LAST_SEQ] = np.nan
        repeat = len(seq) > 0 and is_repeat(asset, seq[i], t[i], values[i])
        elapsed = np.nan if repeat else advance_clock(own, t[i], new_log)
        status[i] = at.REJECTED
        if math.isnan(elapsed):
            believed[i] = np.nan
        else:
            is_open = take_in(plan, asset, values[i], reading, findings)
            for c in range(len(reading)):
                believed[i, c] = reading[c]
            gap = elapsed > max(GAP_SECONDS, GAP_PERIODS * own[at.PERIOD]) and (
                own[at.PERIOD] > 0 or elapsed == np.inf
            )
            if modelled:
                unseen = elapsed / (own[at.PERIOD] + 1e-300) if gap else 0.0
                if own[at.REJOINED]:
                    rejoin(asset)
                    unseen = np.inf
                expect(plan, asset, work, unseen)
            status[i], spike = at.GATED, False
            if pass_gate(plan, asset, is_open, gap, elapsed == np.inf):
                spike = _detect(plan, asset, work, flags, scores[i], findings)
                ready = modelled or own[at.GRADUATED]
                status[i] = at.WATCHING if ready else at.LEARNING
                _describe(asset, work, expected[i], spread[i], offset[i])
            else:
                work.row[at.RECENT_PRECISION] = 0
                work.row[at.DEVIATION] = 0
            if modelled and not spike:
                follow_inputs(asset.inputs)
                _follow_expected(asset, work)
            own[at.STATUS] = status[i]
            own[at.SAMPLES] += 1
        if status[i] != at.WATCHING:
            expected[i] = spread[i] = offset[i] = scores[i] = np.nan
        elif len(trace):
            for k in range(at.STATISTICS):
                for c in range(trace.shape[2]):
                    known = asset.bank[at.WEIGHT, k, c] > 0
                    trace[i, k, c] = asset.bank[at.Z, k, c] if known else np.nan
            for joint in range(at.JOINTS):
                trace[i, at.STATISTICS + joint, 0] = asset.joint[at.JOINT_Z, joint]
        own[at.COUNTER] += 1
    return len(t)
