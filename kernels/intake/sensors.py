"""Each sensor's health, frame by frame: out of range, silent or stuck."""

import math

import numpy as np

from kernels.compile import step
from kernels.findings import DROPOUT, ENDED, FIRM, OUT_OF_RANGE, STUCK, report
from kernels.intake.clock import STEPS
from kernels.intake.state import CHANGED, COUNT, LAST, Asset, Plan
from kernels.tuning import (
    LEAP,
    LEARNING_TIME,
    LEAST_FRAMES,
    LONG_TIME,
    QUIET_TIME,
    RUN_FACTOR,
    SETTLE,
    WARM_UP,
)


@step
def _limits(sensors: np.ndarray, healths: np.ndarray, c: int, step: float) -> tuple[float, float]:
    """The seconds of silence, and of equal readings, that are a fault."""
    sensor, health = sensors[c], healths[c]
    least = max(QUIET_TIME, RUN_FACTOR * step)
    absent = max(sensor.absent_limit, RUN_FACTOR * health.longest_gap, least)
    if not sensor.absent_limit and health.readings < 2:  # it has not shown its rate
        absent = max(absent, LONG_TIME)
    if sensor.same_limit:
        return absent, max(sensor.same_limit, RUN_FACTOR * max(health.longest_gap, step))
    # Squared: a coarse gauge that has only been seen moving rests far longer once it settles.
    same = max(RUN_FACTOR * health.longest_same**2 / max(health.gap, step), least)
    known = health.longest_same > 0 and health.age > 2 * same
    if sensor.in_flight:  # a condition may rest, unless it has long been seen never to
        known &= health.age - health.same > RUN_FACTOR * WARM_UP * max(health.gap, step)
        known &= health.longest_same <= RUN_FACTOR * max(health.gap, step)
        same = max(same, 2 * LEAP)
    return absent, same if known else np.inf


@step
def _take_reading(
    healths: np.ndarray, c: int, changed: bool, should_move: bool, t: float, step: float
) -> None:
    """Learn a sensor's rhythm while it is well, and count the seconds for which it has been."""
    health = healths[c]
    if health.readings and not health.fault:
        if health.longest_gap or health.absent:
            faded = health.longest_gap * (1 - min(health.since / LEARNING_TIME, 1 / WARM_UP))
            health.longest_gap = max(faded, health.absent)
        gap = min(health.since, health.absent + step)
        if gap != health.gap:
            health.gap += (gap - health.gap) / min(health.readings, STEPS)
        if changed:
            health.longest_same = max(health.longest_same, health.same + health.since)
    if changed:
        health.same, health.changed_t = 0.0, t
    elif should_move:
        health.same += health.since
    if changed or health.fault != STUCK:
        health.good += health.since if health.absent <= 2 * health.gap else step
    health.readings, health.age = health.readings + 1, health.age + health.since * should_move
    health.since, health.absent, health.good_t = 0.0, 0.0, t


@step
def check_sensors(
    plan: Plan, asset: Asset, running: int, flying: bool, findings: np.ndarray
) -> None:
    """Silence and sameness count only while the engine runs: a stopped one may give either."""
    step, t, readings = asset.clock[0].step, findings[0].t, asset.readings
    for c in range(len(plan.sensors)):
        sensor, health = plan.sensors[c], asset.health[c]
        watched = running >> sensor.engine & 1 != 0
        health.since += step
        if readings[COUNT, c]:
            should_move = watched and (flying or not sensor.in_flight)
            _take_reading(asset.health, c, readings[CHANGED, c] > 0, should_move, t, step)
        else:
            health.absent += step * (watched or health.doubted)
            if math.isnan(health.good_t):
                health.good_t = t
        if health.fault or health.bad or health.doubted or health.absent or health.same:
            absent, same = _limits(plan.sensors, asset.health, c, step)
            fault = OUT_OF_RANGE * (health.bad >= LEAST_FRAMES)
            fault = fault or DROPOUT * (health.absent > absent)
            fault = fault or STUCK * (health.same > same or (health.doubted and not health.absent))
            if fault or health.fault:
                _follow(asset.health, c, fault, readings[LAST, c], step, findings)
            if readings[COUNT, c]:  # each good frame forgives a part of a bad reading
                health.bad = max(min(health.bad, LEAST_FRAMES) - 1 / (1 + LEAST_FRAMES), 0.0)


@step
def _follow(
    healths: np.ndarray, c: int, fault: int, last: float, step: float, findings: np.ndarray
) -> None:
    health = healths[c]
    news = fault != 0 and fault != health.fault
    if fault:
        if not health.fault:
            health.onset = health.changed_t if fault == STUCK else health.good_t
        health.fault, health.good = fault, 0.0
        health.value = last if fault == STUCK else health.value
    health.unreported += step
    ended = health.good >= max(SETTLE, LEAST_FRAMES * step)
    if news or ended or health.unreported >= QUIET_TIME:
        place = report(findings, health.fault, c, ENDED if ended else FIRM, health.onset)
        findings[place].observed, health.unreported = health.value, 0.0
    if ended:
        health.fault = 0
