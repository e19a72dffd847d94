"""Residuals given the conditions alone, split into each group's common part and its members'."""

import math
from typing import Any

import numpy as np

from kernels.compile import step
from kernels.intake.state import NOISE, READINGS, VALUE
from kernels.lanes import LANES, Lanes, blocks, clip, filled, greatest, lanes, maximum, some, where
from kernels.scoring import state as at
from kernels.scoring.state import Asset, Plan, Work
from kernels.simd import pick, total


@step
def in_regime(levels: np.ndarray, field: int, high: Any, c: Lanes) -> Any:
    return pick(high, levels[field, 1, c], levels[field, 0, c])


@step
def of_group(plan: Plan, values: np.ndarray, c: Lanes) -> Any:
    """For each member of a group, the value of its common part; zero for any other column."""
    group, found = plan.links[at.GROUP, c], filled(0)
    for column in range(plan.settings[0].monitored, plan.settings[0].blamable):
        found = pick(group == column, values[np.uint64(column)], found)
    return found


@step
def _median(values: np.ndarray, count: int, expected: float, spread: float) -> float:
    """If the two middle values lie far apart, half the group is at fault: believe the other.

    The values are followed by infinities, up to a whole block.
    """
    lows = highs = filled(-np.inf)
    for block in range(blocks(count)):
        own, below = values[lanes(block)], filled(0)
        for k in range(count):
            below = below + where(values[k] < own, 1.0)
        lows = pick(below <= (count - 1) >> 1, maximum(lows, own), lows)
        highs = pick(below <= count >> 1, maximum(highs, own), highs)
    low, high = greatest(lows), greatest(highs)
    middle, pull = (low + high) / 2, min(max(high - low - 2 * spread, 0.0), (high - low) / 2)
    return middle + min(max(expected - middle, -pull), pull)


@step
def _split_groups(plan: Plan, asset: Asset, work: Work) -> None:
    """Members are compared less their own levels, and those with a finding have no say."""
    residual, flags, level = work.signals[at.SPLIT], work.flags, work.row[at.OWN_LEVEL]
    values, readings = work.row[at.SPARE], asset.readings[at.READING]
    for g in range(len(plan.members)):
        column = np.uint64(plan.settings[0].monitored + g)
        count, fresh, variance, reading = 0, False, 0.0, 0.0
        for block in range(blocks(plan.members.shape[1])):
            values[lanes(block)] = np.inf
        for k in range(plan.members.shape[1]):
            c = np.uint64(plan.members[g, k])
            if plan.members[g, k] >= 0 and flags[at.PRESENT, c] and not flags[at.FOUND, c]:
                values[np.uint64(count)] = residual[c] - level[c]
                count, fresh = count + 1, fresh | flags[at.FRESH, c]
                variance, reading = variance + work.variances[at.SPLIT, c], reading + readings[c]
        flags[at.PRESENT, column], flags[at.FRESH, column] = count > 0, fresh
        residual[column] = level[column]
        if count:
            residual[column] = _median(values, count, level[column], math.sqrt(variance / count))
            readings[column] = reading / count
        for k in range(0 if count else plan.members.shape[1]):
            if plan.members[g, k] >= 0:
                flags[at.FRESH, plan.members[g, k]] = False
    for block in range(blocks(plan.settings[0].monitored)):
        residual[lanes(block)] -= of_group(plan, residual, lanes(block))


@step
def project(plan: Plan, work: Work, values: np.ndarray, cancelling: bool) -> None:
    """Set each direction's value from those of the columns, whose signs may be `cancelling`."""
    blamable = plan.settings[0].blamable
    for d in range(len(plan.directions)):
        sums = filled(0)
        for block in range(blocks(blamable)):
            term = plan.directions[d, 0, lanes(block)] * values[lanes(block)]
            sums = sums + (term if cancelling else abs(term))
        work.row[at.SPARE, blamable + d] = total(sums)
    for block in range(blamable // LANES, blocks(plan.settings[0].width)):
        c = lanes(block)
        values[c] = pick(work.flags[at.DIRECTION, c], work.row[at.SPARE, c], values[c])


@step
def _find_directions(plan: Plan, work: Work) -> None:
    """An absent column counts as at its level. A finding that lies another way would mislead."""
    flags, blamable = work.flags, plan.settings[0].blamable
    for d in range(len(plan.directions)):
        sums, fresh, misled = filled(0), False, False
        for block in range(blocks(blamable)):
            c = lanes(block)
            moved = plan.directions[d, 1, c] != 0
            along = plan.directions[d, 1, c] * work.row[at.AMOUNT, c] > 0
            misled |= some(flags[at.FOUND, c] & ~along & (plan.directions[d, 0, c] != 0))
            x = pick(flags[at.PRESENT, c], work.signals[at.SPLIT, c], work.row[at.OWN_LEVEL, c])
            sums = sums + plan.directions[d, 0, c] * x
            fresh |= some(moved & flags[at.FRESH, c])
        work.row[at.SPARE, blamable + d] = total(sums) if fresh and not misled else np.nan
    for block in range(blamable // LANES, blocks(plan.settings[0].width)):
        c = lanes(block)
        x, own = work.row[at.SPARE, c], flags[at.DIRECTION, c]
        work.signals[at.SPLIT, c] = pick(own & (x == x), x, work.signals[at.SPLIT, c])
        flags[at.PRESENT, c] = flags[at.PRESENT, c] | (own & (x == x))
        flags[at.FRESH, c] = flags[at.FRESH, c] | (own & (x == x))


@step
def _take_readings(plan: Plan, asset: Asset, work: Work, data: np.ndarray) -> None:
    values, readings, noise = data[VALUE], data[READINGS], data[NOISE]
    counts, within, last = work.row[at.READINGS], work.row[at.WITHIN], asset.readings[at.READING]
    for c in range(plan.settings[0].monitored):
        counts[c], within[c] = readings[c], noise[c]
    for c in range(plan.settings[0].monitored):
        last[c] = values[c] if readings[c] > 0 else last[c]


@step
def _subtract(plan: Plan, asset: Asset, work: Work, c: Lanes) -> None:
    row, flags, x = work.row, work.flags, work.row[at.STANDARD, c]
    present, count = flags[at.JUDGED, c] & (x == x), row[at.READINGS, c]
    fresh, x = present & (count > 0), clip(x, -1e9, 1e9)
    flags[at.PRESENT, c], flags[at.FRESH, c] = present, fresh
    residual = pick(fresh, x - row[at.EXPECTATION, c], asset.filters[at.CARRIED, c])
    work.signals[at.SPLIT, c] = asset.filters[at.CARRIED, c] = residual
    row[at.PEER_RESIDUAL, c] = where(fresh, x - row[at.PREDICTED, c])
    # Fewer readings in a frame than in training leave more noise in its mean.
    extra = plan.columns[at.ONE_READING, c] / maximum(count, 1) - plan.columns[at.TRAINED, c]
    row[at.EXTRA, c] = where(fresh, maximum(extra, 0))
    row[at.OWN_LEVEL, c] = in_regime(asset.levels, at.LEVEL, flags[at.HIGH, c], c)


@step
def mark_engines(plan: Plan, asset: Asset, work: Work, judged: int) -> None:
    """Set the flags that say whether each column's engine is judged, and at high power."""
    own, high = asset.own[0], 0
    for engine in range(len(plan.power)):
        k, divide = int(plan.power[engine, 0]), plan.power[engine, 1]
        high |= (k < 0 or asset.inputs[0, k] >= divide) << engine
    if own.marked != judged or own.high != high or plan.settings[0].learning:
        own.marked, own.high = judged, high
        for c in range(plan.settings[0].width):
            engine = plan.links[at.ENGINE, c]
            work.flags[at.HIGH, c] = high >> engine & 1
            work.flags[at.JUDGED, c] = c < plan.settings[0].monitored and judged >> engine & 1 != 0


@step
def split(plan: Plan, asset: Asset, work: Work, data: np.ndarray) -> None:
    """Fill the SPLIT signal, the peers' residual, and each column's flags."""
    _take_readings(plan, asset, work, data)
    for block in range(blocks(plan.settings[0].width)):
        _subtract(plan, asset, work, lanes(block))
    _split_groups(plan, asset, work)
    _find_directions(plan, work)
