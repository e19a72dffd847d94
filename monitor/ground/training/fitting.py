"""The models of expected values and spreads, for each fold and last for all the frames."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d

from kernels.detectors import rank
from kernels.detectors.statistic import CAUTION, NULL, PHI, SOURCES, Statistic
from kernels.detectors.statistic import HIGH_FLIGHT as WHOLE_FLIGHT
from kernels.intake.state import READINGS, VALUE
from kernels.scoring import state as at
from kernels.scoring.inputs import PEER_LAGS
from kernels.tuning import (
    COUNT_NOISE,
    FOLDS,
    LAGS,
    LEAP,
    LEAST_FRAMES,
    MOST_WHITENING,
    QUIET_TIME,
    RUN_FACTOR,
    TICK,
)
from monitor.config import Config
from monitor.detect.columns import blamable_columns, counterparts
from monitor.detect.statistics import default_table, table_to_plain
from monitor.events import clock_text
from monitor.ground.training import networks, noise, structure
from monitor.ground.training.design import describe, less_slow_mean, make_design
from monitor.ground.training.healthy import Record
from monitor.ground.training.regression import Regression
from monitor.ground.training.sensors import describe_sensors, share_scales
from monitor.ground.training.trials import Trial, in_order, trace_folds
from monitor.model import Part

PROVISIONAL = 8.0  # the threshold while tracing, which says what a lone outlier is
FAVOUR = 0.9  # of a threshold, along a known fault's direction: that is likelier than any other
SIGNALS = len(at.SIGNALS)
MOST_WINDOWS = 10  # that are traced at a time: more take more memory, and fewer more time


class Fitting:
    """Call the steps in order. Each leaves `parts` fit to run."""

    def __init__(self, config: Config, record: Record) -> None:
        self.config, self.record, self.table = config, record, default_table(True)
        self.parts: list[Part] = []

    def share(self, arrays: Part) -> None:
        for part in self.parts:
            part |= arrays

    def show(self, *windows: tuple[int, int]) -> None:
        self.share({"windows": np.array(windows, np.int64).reshape(-1, 2)})

    def trace(self, *windows: tuple[int, int]) -> Iterator[Trial]:
        self.show(*windows)
        return trace_folds(self.config, self.parts[:FOLDS], self.record.logs)

    def _windows(self, *windows: tuple[int, int]) -> Iterator[np.ndarray]:
        """float32[ticks, columns] for each. Leave the model as it is until the last has come."""
        ticks = self.ticks
        for start in range(0, len(windows), MOST_WINDOWS):
            batch = windows[start : start + MOST_WINDOWS]
            found = [np.empty(ticks.high.shape, np.float32) for _ in batch]
            for trial in self.trace(*batch):
                own = np.flatnonzero((ticks.log == trial.log) & (ticks.fold == trial.fold))
                for k in range(len(batch)):
                    found[k][own] = trial.scored.windows[:, k]
            while found:
                yield found.pop(0)

    def fit_means(self) -> None:
        config, record, windows = self.config, self.record, self.config.detectors.rank
        shared = describe_sensors(config, record)
        for name in ("usual gap", "absent limit", "same limit") if self.parts else ():
            shared[name] = self.parts[-1][name]  # a glitch that was blanked is no healthy gap
        shared["groups"] = structure.find_groups(
            config, np.concatenate([log.fresh(config)[::4].copy() for log in record.logs])
        )
        share_scales(shared, shared["groups"] + counterparts(config))
        design = make_design(config, record, shared)
        engines = np.array([*map(config.engine_of, config.names)])
        peers = [*map(Regression(design, engines, shared["groups"]).fit, (*range(FOLDS), None))]
        means = networks.fit_means(config, design, record.period)
        self.slopes = structure.find_reliance(design, means[-1])
        effect = np.sqrt((self.slopes[design.monitored : design.numbers] ** 2).mean(axis=(1, 2)))
        familiar = networks.fit_familiar(design, effect)
        self.parts = [
            shared | peer | mean | known
            for peer, mean, known in zip(peers, means, familiar, strict=True)
        ]
        self.columns = blamable_columns(config, shared)
        self.context_size = design.context.shape[1]
        self.share(
            {
                "power": structure.find_regimes(config, design, self.columns, record.period),
                "table": table_to_plain(self.table),
                "rank windows": [windows.past, windows.now, windows.offset],
                "budget": np.array([1.0, record.period, 1.0, 0.0]),
                "thresholds": np.full(len(self.table), np.inf),
            }
        )
        self._set_directions([])

    def _set_directions(self, directions: list[np.ndarray]) -> None:
        """Lay out everything that has an entry for each column, as it is before it is measured."""
        count = len(self.columns)
        stacked = np.array(directions, np.float32).reshape(-1, 2, count)
        self.projection = np.c_[np.eye(count), stacked[:, 0].T]
        width = self.projection.shape[1]
        split = structure.split_matrix(len(self.config.monitored), self.parts[0]["groups"])
        column_noise = np.ones((at.NOISE_FIELDS, width))
        column_noise[[at.MEMORY, at.PEER_MEMORY]] = max(QUIET_TIME / self.record.period, 1)
        column_noise[[at.VARIANCE, at.ERRATIC]] = 0
        column_noise[at.FLEET : at.WANDER] = at.UNKNOWN
        self.share(
            {
                "directions": stacked,
                "reliance": ((self.slopes @ (split @ self.projection)) ** 2)
                .mean(axis=1)
                .astype("f4"),
                "spread hidden": np.zeros((self.context_size + 1, 0), np.float32),
                "spread output": np.zeros((1, SIGNALS * width), np.float32),
                "spread bounds": np.zeros((2, SIGNALS * width), np.float32),
                "scales": np.ones((len(self.table), 3, width), np.float32),
                "column noise": column_noise,
            }
        )

    def remove_glitches(self) -> dict[int, str]:
        """Blank the readings that lie many times farther out than nearly all others, and say of
        each log that had any what they were."""
        found, monitored = dict[int, str](), len(self.config.monitored)
        errors = sorted(
            (t.log, t.fold, t.frames, abs(t.scored.values[:, :monitored] - t.scored.expected))
            for t in self.trace()
        )
        tails = [np.quantile(np.nan_to_num(error), 0.98, axis=0) for *_, error in errors]
        usual = np.quantile(tails, 0.75, axis=0, method="lower") + self.parts[0]["count"]
        for i, _, held_out, error in errors:
            far, log = error > RUN_FACTOR * usual, self.record.logs[i]
            for c in np.flatnonzero(far[held_out].any(axis=0)):
                frames, name = np.flatnonzero(far[:, c]), self.config.monitored[c]
                if len(frames) >= LEAST_FRAMES:
                    reading = f"{name} reads {log.values[frames[0], c]:.6g}"
                    when = clock_text(log.frames["t"][frames[0]], bool(self.config.log.cycles))
                    found.setdefault(i, f"{when}, {reading}")
                    near = maximum_filter1d(far[:, c], 2 * round(LEAP / self.record.period) + 1)
                    log.framed.data[near, VALUE, c], log.framed.data[near, READINGS, c] = np.nan, 0
        return found

    def fit_spreads(self) -> None:
        """Also the directions to watch, and how assets and flights differ."""
        period, monitored = self.record.period, len(self.config.monitored)
        trials = in_order(trial.for_spreads() for trial in self.trace())
        ticks, part = noise.label_ticks(trials, self.record.logs, period), self.parts[-1]
        context = np.concatenate([self._context(trial) for trial in trials])
        self._find_directions(ticks, np.concatenate([t.signals[:, at.SPLIT] for t in trials]))
        leaders = abs(part["directions"][:, 1]).argmax(axis=1)
        ticks = ticks._replace(high=np.c_[ticks.high, ticks.high[:, leaders]])
        peer_variance = np.concatenate([trial.signals[:, SIGNALS, :monitored] for trial in trials])
        targets = np.empty((len(context), SIGNALS, self.projection.shape[1]), np.float32)
        for k in reversed(range(len(trials))):
            targets[ticks.trial == k] = self._project(trials.pop().signals[:, :SIGNALS])
        residuals = targets[:, at.SPLIT].copy()
        targets[:, at.SPLIT] = noise.centred(ticks, residuals, np.ones_like(residuals))
        targets[:, at.SCATTER, monitored:] = targets[:, at.PEERS, monitored:] = np.nan
        for k in np.unique(ticks.trial):
            rows, span = ticks.trial == k, LAGS[PEER_LAGS - 1] / max(TICK, period)
            left = less_slow_mean(targets[rows, at.PEERS, :monitored], span)
            targets[rows, at.PEERS, :monitored] = left / np.sqrt(peer_variance[rows])
        spreads = networks.fit_spreads(context, targets.reshape(len(targets), -1), ticks.fold)
        variances = np.zeros((len(targets), 2, targets.shape[2]))
        for fold, (own, spread) in enumerate(zip(self.parts, spreads, strict=True)):
            own |= spread
            layers, rows = (spread["spread hidden"], spread["spread output"]), ticks.fold == fold
            logarithms = networks.run_network(context[rows], *layers).clip(*spread["spread bounds"])
            variances[rows] = logarithms.reshape(-1, *targets.shape[1:])[:, [at.SPLIT, at.PEERS]]
        of_split, of_peers = np.exp(variances, out=variances).swapaxes(0, 1)
        usual, known = np.median(of_split, axis=0), part["column noise"]
        steady = (
            np.sqrt(usual[:monitored]) * part["scale"][:monitored] < COUNT_NOISE * part["count"]
        )
        part["flat"][steady] = 1
        self.flat = np.r_[part["flat"] > 0, np.zeros(len(usual) - monitored, bool)]
        known[at.VARIANCE] = usual
        known[at.ERRATIC] = noise.erratic(targets[:, at.SPLIT]) * ~self.is_wear
        known[at.PEER_VARIANCE, :monitored] = np.median(
            peer_variance * of_peers[:, :monitored], axis=0
        )
        known[at.FLEET :], self.flights = noise.describe_fleet(ticks, residuals, of_split, period)
        self.ticks = ticks

    def _find_directions(self, ticks: noise.Ticks, residuals: np.ndarray) -> None:
        config, part, monitored = self.config, self.parts[-1], len(self.config.monitored)
        residuals, ones = residuals.astype(float), np.ones(ticks.high.shape)
        own = residuals - noise.group_means(ticks.asset, residuals, ones)[ticks.asset]
        lively = np.r_[part["flat"] == 0, np.ones(len(self.columns) - monitored, bool)]
        directions = structure.library_directions(
            config, self.columns, part, np.where(ticks.high, own, np.nan)[ticks.high.any(axis=1)]
        )
        lives = (
            ticks.asset
            if len(np.unique(ticks.flight)) > len(np.unique(ticks.asset))
            else ticks.trial
        )
        order = np.argsort(lives, kind="stable")
        wear = structure.wear_directions(lives[order], residuals[order], lively)
        self._set_directions(directions + wear)
        self.is_wear = np.arange(self.projection.shape[1]) >= len(self.columns) + len(directions)

    def _project(self, signals: np.ndarray) -> np.ndarray:
        """From the columns to the columns and directions; NaN where one that counts is absent."""
        absent = np.isnan(signals) @ (self.projection != 0)
        return np.where(absent, np.nan, np.nan_to_num(signals) @ self.projection.astype("f4"))

    def _context(self, trial: Trial) -> np.ndarray:
        log = self.record.logs[trial.log]
        wanted = np.zeros(len(log), bool)
        wanted[trial.scored.ticks[:, 0]] = True
        return describe(self.parts[-1], len(self.config.monitored), log, wanted)[2]

    def measure(self) -> None:
        """Each statistic's null deviation, twice, the second time with outliers capped; then the
        caution that it deserves, its autocorrelation, and for T² its covariance."""
        part, names, rows = self.parts[-1], [row.name for row in self.table], range(len(self.table))
        scales, known, count = part["scales"], part["column noise"], len(self.columns)
        for threshold in (1e6, PROVISIONAL):
            self.share({"thresholds": np.full(len(rows), threshold), "tracing": True})
            windows = self._windows(*((k, shown) for k in rows for shown in (at.MEAN, at.ERROR)))
            scales[:, NULL] = noise.measure_nulls(self.table, self.ticks, windows, count, self.flat)
            for k, row in enumerate(self.table):
                scales[k, NULL, self.is_wear != row.wear] = noise.NEVER
            for field, name in ((at.MEMORY, "drift.level"), (at.PEER_MEMORY, "shift.slow")):
                null = scales[names.index(name), NULL].astype(float)
                known[field] = np.where(null < noise.NEVER, np.maximum(null, 1) ** 2, known[field])
            known[at.PEER_MEMORY] = known[at.PEER_MEMORY].clip(None, QUIET_TIME)
        cautions, phis, covariances = [], [], {}
        for row, z in zip(self.table, self._windows(*((k, at.RAW) for k in rows)), strict=True):
            cautions.append(noise.measure_caution(row, self.ticks, z, self.record.period))
            phis.append(noise.autocorrelation(self.ticks, z, 1))
            if row.detector == "t2":
                covariances[row.name] = [self._covariance(row, z, f) for f in range(FOLDS + 1)]
        scales[:, CAUTION], scales[:, PHI] = np.where(self.flat, 1, cautions), phis
        ranks = [row.kind is rank for row in self.table]
        scales[ranks, PHI] = scales[ranks, PHI].clip(None, MOST_WHITENING)
        smooths = [k for k, row in enumerate(self.table) if row.kind is not rank and not row.wear]
        peaks = self._windows(*((k, at.Z) for k in smooths))
        scales[smooths, CAUTION] *= [noise.tail_factor(self.ticks, z) for z in peaks]
        known_faults = (np.arange(len(self.is_wear)) >= count) & ~self.is_wear
        scales[:, CAUTION, known_faults] *= FAVOUR
        scales[[SOURCES.index(row.source) == WHOLE_FLIGHT for row in self.table], PHI] = 0
        for fold, own in enumerate(self.parts):
            own["covariances"] = {name: found[fold] for name, found in covariances.items()}

    def _covariance(self, row: Statistic, z: np.ndarray, fold: int) -> np.ndarray:
        """Of a T² statistic, from the ticks of the other folds."""
        period, others = self.record.period, self.ticks.fold != fold
        if SOURCES.index(row.source) == WHOLE_FLIGHT:
            wander = self.parts[-1]["column noise"][at.WANDER + 1]
            values, apart = self.flights / np.sqrt(wander + 1e-30), 1
        else:
            values = z[others] if others.any() else z
            apart = max(round(max(row.span, row.frames * period) / max(TICK, period)), 1)
        return noise.covariance(values[:, : len(self.columns)], apart)
