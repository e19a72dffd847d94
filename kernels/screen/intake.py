"""Each reading on its own: is it believable, is it past a hard limit, does it open the gate?"""

import math

import numpy as np

from kernels.compile import inlined, step
from kernels.screen import layout as at
from kernels.screen.persistence import RELAPSE
from kernels.screen.records import refresh_due, report

HUGE = 1e18  # no sensor reads this, and its square still fits float32
BAD_READINGS = 3  # before the sensor is at fault
FORGIVEN = 0.25  # of them, by each good reading
GOOD_READINGS = 10  # in a row, before it is believed again
LIMIT_MARGIN, SPAN_MARGIN = 0.02, 0.1  # of the limit, and of both; any closer is still hovering
WELL_INSIDE, INSIDE = 30, 600  # readings in a row that end an exceedance
LEAST_RUN = 30.0  # no shorter run is a dropout or a stuck sensor
RUN_FACTOR = 8.0  # times the longest healthy run
FIRST_RUN_LIMIT = 600.0  # until a channel has shown its rate


@step
def _check_limit(plan: at.Plan, asset: at.Asset, c: int, x: float, findings: np.ndarray) -> None:
    ch, t = asset.channel, asset.own[at.LAST_T]
    low, high = plan.spec[at.LIMIT_MIN, c], plan.spec[at.LIMIT_MAX, c]
    side, news = ch[at.EXCEEDED, c], False
    if x > high or x < low:
        now = 1.0 if x > high else -1.0
        news = now != side
        if side == 0:
            ch[at.LIMIT_ONSET, c], ch[at.INSIDE_NEEDED, c] = t, WELL_INSIDE
        else:
            ch[at.INSIDE_NEEDED, c] = max(ch[at.INSIDE_NEEDED, c], RELAPSE * ch[at.INSIDE_RUN, c])
        if news or now * x > now * ch[at.PEAK, c]:
            ch[at.PEAK, c] = x
        ch[at.EXCEEDED, c] = side = now
        ch[at.LIMIT_END, c] = t
        ch[at.INSIDE_RUN, c] = ch[at.WELL_INSIDE_RUN, c] = 0
    limit = high if side > 0 else low
    if low <= x <= high:
        margin = min(LIMIT_MARGIN * abs(limit), SPAN_MARGIN * (high - low))
        ch[at.INSIDE_RUN, c] += 1
        well_inside = side * (limit - x) >= margin
        ch[at.WELL_INSIDE_RUN, c] = ch[at.WELL_INSIDE_RUN, c] + 1 if well_inside else 0
    ended = ch[at.WELL_INSIDE_RUN, c] >= ch[at.INSIDE_NEEDED, c] or ch[at.INSIDE_RUN, c] >= INSIDE
    if news or ended or refresh_due(asset.own):
        phase, onset = at.ENDED if ended else at.FIRM, ch[at.LIMIT_ONSET, c]
        duration = max(ch[at.LIMIT_END, c] - onset, 0.0)
        report(findings, at.LIMIT, c, phase, onset, side, ch[at.PEAK, c], limit, duration)
    if ended:
        ch[at.EXCEEDED, c] = 0


@step
def _check_sensor(asset: at.Asset, c: int, findings: np.ndarray) -> None:
    ch = asset.channel
    fault = before = int(ch[at.SENSOR_FAULT, c])
    if ch[at.BAD_RUN, c] >= BAD_READINGS:
        fault, ch[at.GOOD_RUN, c] = at.OUT_OF_RANGE, 0
    elif ch[at.ABSENT_RUN, c] > ch[at.ABSENT_LIMIT, c]:
        fault, ch[at.GOOD_RUN, c] = at.DROPOUT, 0
    elif ch[at.SAME_RUN, c] > ch[at.SAME_LIMIT, c]:
        fault, ch[at.GOOD_RUN, c] = at.STUCK, 0
        ch[at.SENSOR_VALUE, c] = ch[at.LAST, c]
    if not before:
        ch[at.SENSOR_ONSET, c] = ch[at.CHANGED_T if fault == at.STUCK else at.GOOD_T, c]
    ended = ch[at.GOOD_RUN, c] >= GOOD_READINGS
    if fault != before or ended or refresh_due(asset.own):
        phase, onset = at.ENDED if ended else at.FIRM, ch[at.SENSOR_ONSET, c]
        report(findings, fault, c, phase, onset, 1.0, ch[at.SENSOR_VALUE, c], np.nan, 0.0)
    ch[at.SENSOR_FAULT, c] = 0 if ended else fault
    own = asset.own
    if ended and own[at.LAST_T] - ch[at.SENSOR_ONSET, c] > own[at.FLIGHT_ROWS] * own[at.PERIOD] / 2:
        own[at.REJOINED] = 1


@inlined
def _learn_runs(ch: np.ndarray, c: int, changed: bool, monitored: bool) -> None:
    """Without a model, the runs that a channel has come out of say what is usual for it."""
    if ch[at.READINGS, c] == 1:
        ch[at.ABSENT_LIMIT, c] = LEAST_RUN
    if ch[at.READINGS, c] >= 1:
        ch[at.ABSENT_LIMIT, c] = max(ch[at.ABSENT_LIMIT, c], RUN_FACTOR * ch[at.ABSENT_RUN, c])
    if changed:
        ch[at.LONGEST_SAME, c] = max(ch[at.LONGEST_SAME, c], ch[at.SAME_RUN, c] + 1)
        # Squared: a coarse gauge that has only been seen moving rests far longer once it settles.
        limit = max(RUN_FACTOR * ch[at.LONGEST_SAME, c] ** 2, LEAST_RUN)
        lively = ch[at.READINGS, c] > 2 * limit  # long enough to have shown a longer run
        ch[at.SAME_LIMIT, c] = limit if lively and monitored else np.inf


@step
def _open_gates(plan: at.Plan, asset: at.Asset, reading: np.ndarray) -> bool:
    """A gate keeps its state between readings."""
    all_open = True
    for c in range(len(reading)):
        if not math.isnan(reading[c]):
            inside = plan.spec[at.GATE_MIN, c] <= reading[c] <= plan.spec[at.GATE_MAX, c]
            asset.channel[at.GATE_OPEN, c] = inside
        all_open &= asset.channel[at.GATE_OPEN, c] != 0
    return all_open


@step
def take_in(
    plan: at.Plan, asset: at.Asset, values: np.ndarray, reading: np.ndarray, findings: np.ndarray
) -> bool:
    """Fill `reading` with the values that can be believed. Returns whether every gate holds.

    Runs of absent or equal readings count only then: a stopped engine may well give either.
    """
    ch, spec, t = asset.channel, plan.spec, asset.own[at.LAST_T]
    for c in range(len(values)):
        x = values[c]
        valid = spec[at.RANGE_MIN, c] <= x and x <= spec[at.RANGE_MAX, c]
        reading[c] = x if valid else np.nan
    is_open = _open_gates(plan, asset, reading)
    teaching = plan.settings[at.SELF_TAUGHT] != 0
    for c in range(len(values)):
        x = reading[c]
        if math.isnan(x):
            ch[at.SINCE_READING, c] += 1
            ch[at.ABSENT_RUN, c] += is_open
            if math.isnan(ch[at.GOOD_T, c]):
                ch[at.GOOD_T, c] = t
            if not math.isnan(values[c]):
                asset.own[at.BAD_VALUES] += 1
                ch[at.BAD_RUN, c] += 1
                ch[at.SENSOR_VALUE, c] = values[c]
        else:
            changed = x != ch[at.LAST, c]
            if teaching and not ch[at.SENSOR_FAULT, c]:
                _learn_runs(ch, c, changed, c < asset.bank.shape[2] and not ch[at.QUIET, c])
            ch[at.SAME_RUN, c] = 0 if changed else ch[at.SAME_RUN, c] + is_open
            ch[at.CHANGED_T, c] = t if changed else ch[at.CHANGED_T, c]
            ch[at.GOOD_RUN, c] += 1
            ch[at.READINGS, c] += 1
            ch[at.LAST, c], ch[at.GOOD_T, c] = x, t
            ch[at.SINCE_READING, c] = ch[at.ABSENT_RUN, c] = 0
            ch[at.BAD_RUN, c] = max(min(ch[at.BAD_RUN, c], BAD_READINGS) - FORGIVEN, 0.0)
        if ch[at.EXCEEDED, c] or x > spec[at.LIMIT_MAX, c] or x < spec[at.LIMIT_MIN, c]:
            _check_limit(plan, asset, c, x, findings)
        if (
            ch[at.SENSOR_FAULT, c]
            or ch[at.BAD_RUN, c] >= BAD_READINGS
            or ch[at.ABSENT_RUN, c] > ch[at.ABSENT_LIMIT, c]
            or ch[at.SAME_RUN, c] > ch[at.SAME_LIMIT, c]
        ):
            _check_sensor(asset, c, findings)
            if ch[at.SENSOR_FAULT, c]:
                reading[c] = np.nan
    return is_open
