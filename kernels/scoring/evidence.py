"""Every row of the table, run on its source."""

import numpy as np

from kernels.compile import step
from kernels.detectors import dispatch
from kernels.detectors import statistic as row
from kernels.detectors.ewma import await_span, forget_calm, outlier_cap, smooth, summarise
from kernels.scoring import state as at
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import LEAP


@step
def _state(pool: np.ndarray, table: np.ndarray, k: int) -> np.ndarray:
    spec = table[k]
    return pool[spec.state : spec.state + spec.height * spec.width].reshape(spec.height, spec.width)


@step
def is_energy(source: int) -> bool:
    return row.BAND <= source <= row.SCATTER


@step
def least_row(source: int, learning: bool) -> int:
    """The row of `Work.least` for a source. One that keeps to a regime allows for it already."""
    if source in (row.LOW, row.HIGH) or source >= row.LOW_FLIGHT:
        return at.USUAL_LEAST
    recent = source == (row.JUMP if learning else row.PAST)
    return at.NO_LEAST if is_energy(source) else at.PAST_LEAST if recent else at.PRESENT_LEAST


@step
def clear_evidence(plan: Plan, asset: Asset, c: int, energy: bool) -> None:
    """Forget what a column's statistics have seen in flight, that of its `energy` too or not."""
    for k in range(len(plan.table)):
        source = plan.table[k].source
        if source < row.LOW_FLIGHT and (energy or not is_energy(source)):
            for field in range(asset.bank.shape[1]):
                asset.bank[k, field, c] = 0
            if c < plan.settings[0].blamable:
                dispatch.clear(plan.table[k].kind, (_state(asset.pool, plan.table, k), c))


@step
def set_paces(plan: Plan, work: Work, seconds: float, stride: int) -> None:
    """A row with a long span, and any that is more than an EWMA, is tested only at ticks."""
    for k in range(len(plan.table)):
        spec, pace = plan.table[k], work.paces[k]
        pace.rate = 1 / max(spec.span / seconds, spec.frames)
        pace.cap = np.inf if spec.windowed or not spec.span else outlier_cap(pace.rate)
        ticking = spec.span >= LEAP if spec.smooths else spec.span > 0
        pace.frames = stride * max(int(spec.every / (stride * seconds)), 1) if ticking else 1
        pace.least = least_row(spec.source, plan.settings[0].learning != 0)
        pace.energy = is_energy(spec.source)


@step
def weigh(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, seconds: float, due: bool,
    learn: bool, flight: bool,
) -> float:  # fmt: skip
    """Update the rows of a whole `flight`, or the others. Returns the top score."""
    flags, learning, highest = work.flags, plan.settings[0].learning != 0, 0.0
    for k in range(len(plan.table)):
        spec, pace, threshold = plan.table[k], work.paces[k], calibration.thresholds[k]
        if (spec.source >= row.LOW_FLIGHT) != flight or not threshold < np.inf:
            work.tops[k] = 0.0
            continue
        bank, scale, source = asset.bank[k], calibration.scales[k], work.sources[spec.source]
        least, testing = work.least[pace.least], pace.frames == 1
        testing = testing or (due and asset.own[0].frames % pace.frames == 0)
        smooth(bank, source, scale, least, pace.rate, pace.cap, threshold, testing)
        if testing:
            either, by_raw = flags[at.NEITHER if pace.energy else at.EITHER], 0.0
            frame = row.Frame(
                learning, asset.own[0].guessing != 0 and spec.source == row.PAST,
                max(2 / (pace.rate * pace.frames), 1.0) * asset.own[0].memory,
                flags[at.FOUND], flags[at.HOLD], flags[at.PRESENT], flags[at.FRESH],
                flags[at.SETTLED], work.scratch,
            )  # fmt: skip
            if not spec.smooths:
                state, by_raw = _state(asset.pool, plan.table, k), threshold / 8
                constants = plan.constants[spec.constants : spec.last_constant]
                dispatch.score(spec.kind, (spec.side, bank, scale, state, constants, frame))
            elif pace.energy or spec.wear:
                await_span(bank, source, pace.frames * pace.rate)
            if pace.energy:
                forget_calm(bank, plan.columns[at.LEAST])
            bank[row.TOP, 0] = summarise(bank, either, threshold, pace.frames * seconds, by_raw)
            if not spec.smooths and learn and bank[row.TOP, 0] < 1:
                dispatch.learn(spec.kind, (bank, _state(asset.pool, plan.table, k), frame))
        work.tops[k] = bank[row.TOP, 0]
        highest = max(highest, work.tops[k])
    return highest
