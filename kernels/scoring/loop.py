"""The scoring loop: every step, for one frame after another."""

import math

import numpy as np
from numba import from_dtype, types

from kernels.compile import kernel, step
from kernels.detectors import statistic as row
from kernels.findings import is_full
from kernels.intake.state import FRAME, VALUE
from kernels.lanes import blocks, lanes, where
from kernels.records import typed
from kernels.scoring import self_calibration as alone
from kernels.scoring import sources
from kernels.scoring import state as at
from kernels.scoring.absence import forget_failed, welcome_back
from kernels.scoring.coverage import check_coverage
from kernels.scoring.evidence import set_paces, weigh
from kernels.scoring.expected import doubt_conditions, expect
from kernels.scoring.inputs import add_terms, bridge_gap, follow_inputs, standardise, take_inputs
from kernels.scoring.jumps import measure_jumps
from kernels.scoring.learners import find_origins, follow_conditions
from kernels.scoring.levels import learn_levels, measure_flight, start_flight
from kernels.scoring.persistence import judge, mark_findings
from kernels.scoring.showing import describe, show_frame, show_scores, show_windows
from kernels.scoring.slopes import compare_with_past, forget_offset, learn_past
from kernels.scoring.split import mark_engines, split
from kernels.scoring.state import Asset, Calibration, Plan, Scores, Work
from kernels.tuning import (
    FLIGHT_GAP,
    LEAP,
    LONG_TIME,
    MOST_STRANGE,
    PROOF_TIME,
    RELEASE,
    TICK,
)

LEARN, DECIDE, TRACE, END = 1, 2, 4, 8  # flags


@step
def _measure_flight(plan: Plan, calibration: Calibration, asset: Asset, work: Work) -> None:
    measure_flight(calibration.noise, asset.levels, work.sources)
    for c in range(plan.settings[0].width):
        there = work.sources[row.HIGH_FLIGHT, row.PRECISION, c] > 0
        work.flags[at.PRESENT, c] = work.flags[at.FRESH, c] = work.flags[at.SETTLED, c] = there


@step
def _begin_flight(plan: Plan, calibration: Calibration, asset: Asset, learn: bool) -> None:
    asset.own[0].frames = 0
    start_flight(calibration.noise, asset.levels, learn)
    for c in range(plan.settings[0].width):
        asset.filters[at.SINCE_END, c] = np.inf
        for k in range(len(plan.table)):
            if plan.table[k].source < row.LOW_FLIGHT:
                for field in range(asset.bank.shape[1]):
                    asset.bank[k, field, c] = 0
        if c < plan.settings[0].monitored and not asset.findings[c].open:
            forget_offset(asset.slopes, asset.queue, c)


@step
def _fill_sources(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, strange: float, started: int,
    seconds: float, due: bool,
) -> None:  # fmt: skip
    count = blocks(plan.settings[0].width)
    own = asset.own[0]
    own.run_for = seconds if started else own.run_for + seconds
    if own.run_for < LONG_TIME:  # no training has seen many starts
        strange = max(strange, MOST_STRANGE * math.exp(-own.run_for / LEAP))
    sources.allow_for_start(plan, asset, work, started, own.age > LEAP and own.frames > 1, seconds)
    if plan.settings[0].numbers > plan.settings[0].monitored:
        sources.measure_motion(plan, asset, work, started, seconds)
    for block in range(count):
        c = lanes(block)
        sources.widen(plan, work, strange, c)
        sources.compare_with_levels(calibration, asset, work, strange, seconds < FLIGHT_GAP, c)
        sources.filter_residuals(plan, asset, work, seconds, c)
    sources.allow_for_twins(plan, work)
    for block in range(count):
        sources.measure_energy(plan, asset, work, seconds, lanes(block))
    for block in range(blocks(plan.settings[0].monitored)):
        compare_with_past(plan, asset, work, due, lanes(block))


@step
def _take_frame(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, frames: np.ndarray,
    data: np.ndarray, i: int, due: bool,
) -> None:  # fmt: skip
    """From its readings to the sources."""
    settings, own, frame, values = plan.settings[0], asset.own[0], frames[i], data[VALUE]
    standard, modelled, strange = work.row[at.STANDARD], not settings.learning, 1.0
    own.flight = frame.flight
    if frame.judged and not modelled:
        find_origins(plan, asset, data)
    standardise(plan.scaling, asset.readings[at.ORIGIN], values[: settings.numbers], standard)
    if modelled:
        if frame.running and frame.step < LEAP and not frame.unseen:
            doubt_conditions(plan, asset, values, standard)
        take_inputs(plan.scaling, standard, asset.inputs[0])
        add_terms(plan.terms, values, asset.inputs[0], settings.numbers)
        if frame.unseen:
            bridge_gap(asset.own, asset.inputs, plan.lags, frame.unseen)
        strange = expect(plan, asset, work, values, frame.running, frame.step)
    own.stopped |= ~frame.running
    if not frame.judged:
        return
    unjudged = (frame.t - own.last_t) * settings.scale if own.frames else np.inf
    own.frames, own.last_t = own.frames + 1, frame.t
    mark_engines(plan, asset, work, frame.judged)
    if not modelled:
        follow_conditions(plan, asset, work, data, frame.step)
    split(plan, asset, work, data)
    started = frame.judged & ~own.judged
    if modelled:
        if own.guessing:
            welcome_back(plan, asset, work, frame.step)
        _fill_sources(plan, calibration, asset, work, strange, started, frame.step, due)
    else:
        if own.frames % int(PROOF_TIME) == 1:
            alone.calibrate(plan, calibration, asset, frame.step)
        lit = started if unjudged > LEAP else started & own.stopped
        measure_jumps(plan, asset, work, data, lit, unjudged - frame.step, frame.step)
        alone.take_noise(plan, asset, work, frame.step)
    own.stopped &= ~frame.judged
    forget_failed(plan, asset, work, frame.step)
    describe(plan, asset, work)


@step
def _learn(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, seconds: float, stride: int,
    due: bool,
) -> None:  # fmt: skip
    if plan.settings[0].learning:
        alone.learn_noise(plan, calibration, asset, work, seconds)
        return
    for block in range(blocks(plan.settings[0].width)):
        learn_levels(calibration, asset, work, seconds, lanes(block))
    learn_past(plan, calibration, asset, work, stride * seconds, due)


@step
def _close_frame(
    plan: Plan, asset: Asset, work: Work, out: Scores, frames: np.ndarray, values: np.ndarray,
    i: int, tracing: bool,
) -> None:  # fmt: skip
    own, frame = asset.own[0], frames[i]
    watched = check_coverage(
        plan, asset, work, frame.running, frame.judged, frame.step, out.findings
    )
    own.status = at.WATCHING if watched else at.LEARNING if frame.running else at.GATED
    out.status[i], own.judged = own.status, frame.judged
    show_frame(plan, asset, work, out, values, i, frame.judged != 0)
    show_scores(plan, work, out.scores[i], watched, tracing)
    if not plan.settings[0].learning:
        follow_inputs(asset.own, asset.inputs, plan.lags, frame.step, frame.running != 0)


SIGNATURE = types.int64(
    typed(Plan), typed(Calibration), typed(Asset), typed(Work), typed(Scores),
    from_dtype(FRAME)[::1], types.float64[:, :, ::1], types.int64, types.int64,
)  # fmt: skip


@kernel(SIGNATURE)
def score_frames(
    shared: tuple, calibrated: tuple, state: tuple, scratch: tuple, given: tuple,
    frames: np.ndarray, data: np.ndarray, start: int, flags: int,
) -> int:  # fmt: skip
    """Score frames from `start` until the findings are full, and return the next frame.

    It has finished when that is one more than their count.
    The head of the findings counts the ticks, as its `regime`.
    """
    plan, calibration, asset = Plan(*shared), Calibration(*calibrated), Asset(*state)
    work, out = Work(*scratch), Scores(*given)
    settings, own, head = plan.settings[0], asset.own[0], out.findings[0]
    learn, deciding = flags & LEARN != 0, flags & DECIDE != 0
    # The end of a flight takes a frame's path, so that `weigh` and `judge` are compiled once.
    count, paced, stride = blocks(settings.width), 0.0, 1
    mark_findings(plan, asset, work)
    for block in range(count):
        c = lanes(block)
        work.flags[at.HOLD, c] = (asset.filters[at.HELD, c] > 0) | work.flags[at.FOUND, c]
    i, own.marked = start, -1
    while i <= len(frames) and not is_full(out.findings):
        last = i == len(frames)
        head.frame, head.row = i, 0 if last else frames[i].decided
        ends = flags & END != 0
        if not last:
            ends = frames[i].flight != own.flight and frames[i].step < FLIGHT_GAP
        # A flight is judged as a whole, at its last time, before the next one's first frame.
        ends &= not settings.learning and own.frames > 0
        if last and not ends:
            i += 1
            break
        seconds, due, judged = FLIGHT_GAP if ends else frames[i].step, True, True
        if seconds != paced:
            paced, stride = seconds, max(round(TICK / seconds), 1)
            set_paces(plan, work, seconds, stride)
        if ends:
            head.t = own.last_t
            _measure_flight(plan, calibration, asset, work)
        else:
            head.t, judged, due = frames[i].t, frames[i].judged != 0, (own.frames + 1) % stride == 0
            _take_frame(plan, calibration, asset, work, frames, data[i], i, due)
        if judged:
            top = weigh(plan, calibration, asset, work, seconds, due, learn, ends)
            if top >= 1 if ends else top >= RELEASE or own.found or own.astir:
                judge(plan, calibration, asset, work, seconds, deciding, ends, out.findings)
            own.astir = top >= RELEASE or (ends and own.astir)
        if ends:
            _begin_flight(plan, calibration, asset, learn)
            continue
        if judged and due and not settings.learning:
            show_windows(plan, calibration, asset, work, out, i)
        if judged and learn:
            _learn(plan, calibration, asset, work, seconds, stride, due)
        _close_frame(plan, asset, work, out, frames, data[i, VALUE], i, flags & TRACE != 0)
        i += 1
    for block in range(count):
        asset.filters[at.HELD, lanes(block)] = where(work.flags[at.HOLD, lanes(block)], 1.0)
    return i
