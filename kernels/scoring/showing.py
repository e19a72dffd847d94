"""What scoring gives beside its findings: expected values, and windows of the statistics."""

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.detectors.ewma import TINY, mean, tempered
from kernels.lanes import blocks, lanes, maximum, sqrt, where
from kernels.scoring import state as at
from kernels.scoring.split import of_group
from kernels.scoring.state import Asset, Calibration, Plan, Scores, Work
from kernels.simd import pick

VALUES, EXPECTED, SPREAD, OFFSET = range(4)


@step
def describe(plan: Plan, asset: Asset, work: Work) -> None:
    """A member is expected to move with its group, unless the group has a finding."""
    level, baseline = work.sources[row.LEVEL], work.sources[row.BASELINE, row.VALUE]
    settings, flags, aways = plan.settings[0], work.flags, asset.filters[at.AWAY]
    for block in range(blocks(settings.blamable)):
        c = lanes(block)
        away = pick(flags[at.BY_BASELINE, c], baseline[c], level[row.VALUE, c])
        aways[c] = pick(
            flags[at.FRESH, c], pick(level[row.PRECISION, c] > 0, away, np.nan), aways[c]
        )
    for block in range(blocks(settings.monitored)):
        c = lanes(block)
        unit, away = plan.columns[at.UNIT, c], pick(flags[at.PRESENT, c], aways[c], np.nan)
        away = away + of_group(plan, work.row[at.AMOUNT], c)
        offset = (baseline[c] + of_group(plan, baseline, c) - away) * unit
        work.shown[at.DISTANCE, c] = away * unit
        work.shown[at.DEVIATION, c] = sqrt(work.variances[at.SPLIT, c]) * unit + 0 * away
        work.shown[at.OFFSET, c] = offset + (np.nan if settings.learning else 0.0)


@step
def show_frame(
    plan: Plan, asset: Asset, work: Work, out: Scores, values: np.ndarray, i: int, judged: bool
) -> None:
    into = out.described[VALUES, i]
    for c in range(len(values)):
        into[c] = values[c]
    count, blank = plan.settings[0].monitored, np.float32(0 if judged else np.nan)
    expected, readings = out.described[EXPECTED, i], asset.readings[at.READING]
    away = work.shown[at.DISTANCE]
    for c in range(count):
        expected[c] = readings[c] - away[c] + blank
    for k, own in ((SPREAD, at.DEVIATION), (OFFSET, at.OFFSET)):
        into, shown = out.described[k, i], work.shown[own]
        for c in range(count):
            into[c] = shown[c] + blank


@step
def show_scores(plan: Plan, work: Work, scores: np.ndarray, watched: bool, tracing: bool) -> None:
    for k in range(len(scores)):
        scores[k] = np.nan
    for k in range(len(plan.table) if watched else 0):
        place, top = np.uint64(k if tracing else plan.table[k].detector), np.float32(work.tops[k])
        if plan.table[k].on or tracing:
            scores[place] = scores[place] if scores[place] > top else top


@step
def show_windows(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, out: Scores, i: int
) -> None:
    tick, present = out.findings[0].regime, work.flags[at.PRESENT]
    out.findings[0].regime += 1
    out.ticks[tick, 0], out.ticks[tick, 1] = i, asset.own[0].high
    for w in range(len(plan.windows)):
        k, shown = plan.windows[w, 0], plan.windows[w, 1]
        bank, pace = asset.bank[k], work.paces[k]
        for block in range(blocks(bank.shape[1])):
            c = lanes(block)
            if shown == at.MEAN:
                x = mean(bank, c)
            elif shown == at.TEMPERED:
                x = tempered(bank, c) / calibration.scales[k, row.CAUTION, c]
                x = maximum(x, 0.0 if pace.energy else -np.inf)
            elif shown == at.ERROR:
                x = sqrt(bank[row.SQUARES, c]) / (bank[row.WEIGHT, c] + TINY)
            else:
                x = bank[row.RAW if shown == at.RAW else row.Z, c]
            out.windows[tick, w, c] = pick(present[c] & (bank[row.WEIGHT, c] > 0), x, np.nan)
    for block in range(blocks(out.signals.shape[2])):
        c, count = lanes(block), len(work.signals)
        for signal in range(count):
            out.signals[tick, signal, c] = pick(present[c], work.signals[signal, c], np.nan)
            out.signals[tick, count + signal, c] = work.variances[signal, c]
        out.signals[tick, 2 * count, c] = where(work.flags[at.HIGH, c], 1.0)
