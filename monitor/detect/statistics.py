"""The table of statistics in force, laid out for the scoring kernel, with their thresholds."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from kernels.detectors import ewma
from kernels.detectors.statistic import ROW, SOURCES, Setup, Statistic
from kernels.detectors.table import DETECTORS, KINDS, TABLE
from kernels.rank_table import check_windows
from kernels.records import records
from monitor.config import Config
from monitor.errors import UserError
from monitor.model import Part, array

LINE = 8  # float64 in a cache line, on which each kind's state starts


def default_table(modelled: bool) -> list[Statistic]:
    return [row for row in TABLE if row.model in (None, modelled)]


def _kind_name(kind: Any) -> str:
    return kind.__name__.rpartition(".")[2]


def table_to_plain(table: list[Statistic]) -> list[list[Any]]:
    return [list(row._replace(kind=_kind_name(row.kind))) for row in table]  # type: ignore[arg-type]


def table_of(part: Part | None) -> list[Statistic]:
    if part is None:
        return default_table(False)
    kinds = {_kind_name(kind): kind for kind in KINDS}
    try:
        table = [Statistic(name, kinds[kind], *rest) for name, kind, *rest in part["table"]]
        if all(
            row.source in SOURCES and row.detector in DETECTORS and row.frames >= 1 for row in table
        ):
            return table
    except (KeyError, TypeError, ValueError, AttributeError):
        pass
    raise UserError("the model's table has a statistic that this onwing does not know")


def budget_factor(config: Config, part: Part) -> float:
    """How much to raise the model's thresholds for a budget other than the one it was set for."""
    trained, period, per_flight, growth = array(part, "budget", np.float64, 4)
    if not (trained > 0 and period > 0):
        raise UserError("the model file is damaged: it has no false-alert budget")
    wanted = config.alerts.false_alert_every.frames(period, per_flight)
    return max(1 + growth * math.log(wanted / trained), 0.5)


class Statistics:
    """`rows` and `constants` are for the plan, and `pool` is a new asset's state."""

    def __init__(self, config: Config, part: Part | None, columns: int) -> None:
        rank, self.table = config.detectors.rank, table_of(part)
        windows = rank.past, rank.now, rank.offset
        try:
            check_windows(rank.past, rank.now, rank.significance, rank.side)
        except ValueError as error:
            raise UserError(f"detectors.rank: {error}") from None
        if part is not None and part.get("rank windows") != list(windows):
            raise UserError(
                "detectors.rank: the model was calibrated for other windows; train it again"
            )
        side = {"up": 1, "down": -1, "both": 0}[rank.side]
        self.rows = rows = records(ROW, len(self.table), side=side)
        states, constants, self.labels = list[np.ndarray](), list[np.ndarray](), list[str]()
        for spec, row in zip(rows, self.table, strict=True):
            covariance = _covariance(part, row, columns)
            setup = Setup(columns, row.windows or windows, side, covariance, row.source == "past")
            try:
                state, own = row.kind.new_state(setup), row.kind.constants(setup)
            except (np.linalg.LinAlgError, ValueError) as error:
                raise UserError(f"the model file is damaged: {row.name}: {error}") from None
            spec.span, spec.frames, spec.kind = row.span, row.frames, KINDS.index(row.kind)
            spec.source, spec.detector = SOURCES.index(row.source), DETECTORS.index(row.detector)
            spec.on, spec.smooths = row.detector not in config.detectors.off, row.kind is ewma
            spec.every, spec.highest = row.every, (1 - 1e-3) * row.kind.highest(setup)
            spec.windowed, spec.wear = row.detector == "rank", row.wear
            if spec.windowed and not row.windows:
                spec.lowest = -NormalDist().inv_cdf(rank.significance / (1 + (not side)))
            spec.tests = 1 if row.detector == "t2" else 2 * (1 if row.wear else columns)
            spec.state, (spec.height, spec.width) = sum(map(len, states)), state.shape
            states.append(np.pad(state.ravel(), (0, -state.size % LINE)))
            spec.constants = sum(map(len, constants))
            spec.last_constant = spec.constants + len(own)
            constants.append(own)
            self.labels.append(repr((row.name, state.shape, setup.windows * int(spec.windowed))))
        shares = np.array([row.share for row in self.table], float)
        rows["share"] = shares / max(shares @ rows["on"], shares.max())
        self.pool, self.constants = np.concatenate(states), np.concatenate(constants)

    def thresholds(self, config: Config, part: Part) -> np.ndarray:
        """Infinite for a statistic that training could not calibrate."""
        trained = array(part, "thresholds", np.float64, len(self.table))
        if part.get("tracing"):
            return trained
        wanted = np.maximum(trained * budget_factor(config, part), self.rows["lowest"] + 1e-9)
        highest = self.rows["highest"]
        return np.where(trained <= highest, np.minimum(wanted, highest), np.inf)


def _covariance(part: Part | None, row: Statistic, columns: int) -> np.ndarray | None:
    if part is None:
        return None
    known = part.get("covariances", {})
    return (
        array(known, row.name, np.float64, columns, columns)
        if row.name in known
        else np.eye(columns)
    )
