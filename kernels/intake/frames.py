"""Frames: readings at any rate, averaged or carried onto one period. And what a flight is."""

import math

import numpy as np

from kernels.compile import step
from kernels.intake import state as at
from kernels.intake.clock import STEPS
from kernels.intake.gates import check_gates
from kernels.intake.sensors import check_sensors
from kernels.intake.state import Asset, Frames, Plan
from kernels.simd import flat
from kernels.tuning import FLIGHT_GAP, LEAP, LEAST_FRAMES, RUN_FACTOR, SETTLE


@step
def add_row(readings: np.ndarray, values: np.ndarray) -> None:
    last, total, count = readings[at.LAST], readings[at.TOTAL], readings[at.COUNT]
    scatter, changed = readings[at.SCATTER], readings[at.CHANGED]
    for c in range(len(values)):
        x, before = values[c], last[c]
        there = not math.isnan(x)
        scatter[c] += (x - before) ** 2 if there & (count[c] > 0) else 0.0
        changed[c] += there & (x != before)
    for c in range(len(values)):
        x = values[c]
        there = not math.isnan(x)
        total[c] += x if there else 0.0
        count[c] += there
        last[c] = x if there else last[c]


@step
def _keep_time(plan: Plan, asset: Asset) -> float:
    """Learn the usual step between frames. Returns the seconds of any gap before this one."""
    clock, settings = asset.clock[0], plan.settings[0]
    elapsed = (clock.frame_t - clock.closed_t) * settings.scale
    clock.closed_t = clock.frame_t
    if not elapsed >= 0:
        return np.inf
    clock.frames = min(clock.frames + 1, STEPS)
    usual = min(elapsed, 4 * max(clock.usual_step, settings.period))
    clock.usual_step += (usual - clock.usual_step) / clock.frames
    if clock.frames == 1:
        clock.usual_step = elapsed
    elif clock.frames <= LEAST_FRAMES:  # the first step may have been a pause
        clock.usual_step = min(clock.usual_step, 4 * max(elapsed, settings.period))
    if not 0.7 < clock.usual_step / clock.step < 1.4:  # so that jitter changes no span
        near = clock.usual_step < 1.4 * settings.period
        clock.step = settings.period if near else clock.usual_step
    return elapsed if elapsed > RUN_FACTOR * clock.step else 0.0


@step
def _count_flights(asset: Asset, running: int, unseen: float) -> None:
    """A flight ends with its log or its clock, or when no engine has run for a while.

    Frames that are so far apart are flights themselves.
    """
    clock = asset.clock[0]
    rested = max(clock.idle + unseen, clock.step) >= FLIGHT_GAP
    if clock.new_flight or (running and clock.flown and rested):
        clock.flight, clock.new_flight, clock.flown = clock.flight + 1, 0, 0
    clock.flown |= running != 0
    clock.idle = 0.0 if running else clock.idle + max(unseen, clock.step)


@step
def _settled(settling: np.ndarray, running: int, unseen: float, seconds: float) -> int:
    """A bit for each engine that has been seen running for long enough to be judged."""
    judged = 0
    for e in range(len(settling)):
        if unseen or not running >> e & 1:
            settling[e] = SETTLE
        if running >> e & 1:
            judged |= (settling[e] <= 0 or seconds >= LEAP) << e
            settling[e] -= seconds
    return judged


@step
def _usual_gap(plan: Plan, asset: Asset, c: int) -> float:
    return max(plan.sensors[c].usual_gap, asset.health[c].gap, asset.health[c].longest_gap / 2)


@step
def close_frame(plan: Plan, asset: Asset, out: Frames) -> None:
    """Add the frame in the making to `out`. The head of the findings counts the frames."""
    clock, readings, head = asset.clock[0], asset.readings, out.findings[0]
    if not clock.filled:
        return
    frame, data, head.t = out.frames[head.frame], out.data[head.frame], clock.frame_t
    unseen = _keep_time(plan, asset)
    running, flying, suspect = check_gates(plan, asset, unseen > 0, out.findings)
    check_sensors(plan, asset, running, flying, out.findings)
    _count_flights(asset, running, unseen)
    frame.t, frame.step, frame.unseen, frame.flight = head.t, clock.step, unseen, clock.flight
    frame.row, frame.decided = clock.frame_row - clock.counter + head.row, head.row
    frame.running, frame.flying, clock.running = running, flying, running
    frame.judged = _settled(asset.settling, running, unseen, clock.step)
    values, counts, noise = data[at.VALUE], data[at.READINGS], data[at.NOISE]
    for c in range(len(values)):
        health, count, value = asset.health[c], readings[at.COUNT, c], readings[at.LAST, c]
        noise[c] = np.nan
        if count > 1:
            noise[c] = readings[at.SCATTER, c] / (2 * count - 2)
            if readings[at.CHANGED, c] and c < plan.settings[0].numbers:
                value = readings[at.TOTAL, c] / count
        if count:
            readings[at.LARGEST, c] = max(readings[at.LARGEST, c], abs(value))
        lapsed = not count and (unseen > 0 or health.since > 2 * _usual_gap(plan, asset, c))
        if health.fault or c == suspect or lapsed:
            value, count, noise[c] = np.nan, 0.0, np.nan
        values[c], counts[c] = value, count
    sums = flat(readings[at.TOTAL : at.LARGEST])
    for k in range(len(sums)):
        sums[k] = 0.0
    head.frame += 1
    clock.filled = 0
