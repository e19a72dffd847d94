"""Learn a model from healthy logs, and set its thresholds on frames that it was not fitted to."""

from collections.abc import Iterable

import numpy as np
from scipy import stats

from kernels.detectors.statistic import LOW_FLIGHT, PAST
from kernels.detectors.table import FOREST_SHARE
from kernels.scoring import state as at
from kernels.scoring.evidence import is_energy
from kernels.scoring.loop import LEARN
from kernels.tuning import (
    CALM,
    FLIGHT_GAP,
    FOLDS,
    LEAST_FRAMES,
    ONE_FRAME,
    RELEASE,
    TAIL,
    TICK,
    WANDER_TAILS,
    WORTH,
)
from monitor.config import Config
from monitor.detect.library import ENERGIES, SHIFTS
from monitor.detect.rfad import Rfad
from monitor.detect.scorer import Scorer
from monitor.detect.statistics import Statistics
from monitor.events import Event, clock_text
from monitor.ground.progress import progress
from monitor.ground.rfad import fit_rfad
from monitor.ground.training.calibration import Series, set_thresholds
from monitor.ground.training.fitting import PROVISIONAL, Fitting
from monitor.ground.training.healthy import prepare
from monitor.ground.training.library import teach_library
from monitor.ground.training.summary import TrainingReport
from monitor.ground.training.trials import in_order, raised_alerts, run_fold
from monitor.model import Model, Part, describe_channels
from monitor.samples import Block

FOREST_WINDOWS = ("shift.mid", "drift.level", "drift.baseline", "oscillation", "noise")
MOST_RAISES = 8


def train(
    config: Config, logs: Iterable[Block], show_progress: bool = False
) -> tuple[Model, TrainingReport]:
    """`logs` has one block for each log and asset, an asset's in the order flown."""
    training = _Training(config, logs)
    fitting = training.fitting
    steps = [training.clean, fitting.fit_spreads, fitting.measure]
    steps += [training.grow_forests, training.calibrate, training.verify, training.finish]
    with progress(len(steps), "Training", show_progress) as advance:
        for step in steps:
            step()
            advance(1)
    return training.model, training.report


def _freedom(spec: np.record, unnamed: bool) -> float:
    """Of the Student's t that a statistic's tail is taken to follow, where residuals wander."""
    if unnamed:
        precise = spec.windowed or (spec.source == PAST and spec.smooths)
        return WANDER_TAILS[not precise]
    if is_energy(spec.source):  # noise comes in bursts
        return 2 * WANDER_TAILS[1]
    return WANDER_TAILS[0] if spec.smooths else np.inf


class _Training:
    """Keeps a model for each fold, and last the one that is fitted to every frame."""

    def __init__(self, config: Config, blocks: Iterable[Block]) -> None:
        self.config, self.record = config, prepare(config, blocks)
        self.fitting, self.forests = Fitting(config, self.record), list[Part]()
        frames = np.concatenate([log.frames for log in self.record.logs])
        self.per_flight = len(frames) / len(np.unique(frames["flight"]))
        self.budget = config.alerts.false_alert_every.frames(self.record.period, self.per_flight)

    def models(self) -> list[Model]:
        channels = describe_channels(self.config)
        models = [Model(channels, {"detection": part}) for part in self.fitting.parts]
        if not self.forests:
            return models
        forests = [self.forests[1 - fold % 2] for fold in range(FOLDS)] + self.forests[-1:]
        return [m.with_part("rfad", forest) for m, forest in zip(models, forests, strict=True)]

    def clean(self) -> None:
        """Fit the expected values; and again without any readings that are far from all others."""
        self.fitting.fit_means()
        self.glitches = self.fitting.remove_glitches()
        if self.glitches:
            self.fitting.fit_means()

    def grow_forests(self) -> None:
        """One on each half of the folds, which judges the other half, and one from both."""
        fitting, names = self.fitting, [row.name for row in self.fitting.table]
        windows = [(names.index(name), at.TEMPERED) for name in FOREST_WINDOWS]
        self.trials = in_order(trial.for_thresholds() for trial in fitting.trace(*windows))
        self.votes = None
        fitting.show(*windows, *((names.index(name), at.MEAN) for name in (*SHIFTS, *ENERGIES)))
        if "rfad" in self.config.detectors.off:
            return
        everything = [trial.scored for trial in self.trials if len(trial.scored.ticks)]
        halves = [
            [t.scored for t in self.trials if t.fold % 2 == half and len(t.scored.ticks)]
            or everything
            for half in (0, 1)
        ]
        self.forests = fit_rfad(self.config, fitting.columns, [*range(len(FOREST_WINDOWS))], halves)
        judges, votes = [Rfad(self.config, forest, fitting.columns) for forest in self.forests], []
        for trial in self.trials:
            rfad, frames = judges[1 - trial.fold % 2], np.arange(len(trial.scored))
            own = rfad.score(rfad.features(rfad.new_state(), trial.scored))
            lasted = np.min(
                [np.r_[np.zeros(k + 1), own][: len(own) + 1] for k in range(LEAST_FRAMES)], axis=0
            )
            votes.append(lasted[np.searchsorted(trial.scored.ticks[:, 0], frames, "right")])
        self.votes = self._watched(votes)

    def _watched(self, arrays: list[np.ndarray]) -> np.ndarray:
        own = zip(self.trials, arrays, strict=True)
        return np.concatenate(
            [a[t.frames][t.scored.status[t.frames] == at.WATCHING] for t, a in own]
        )

    def calibrate(self) -> None:
        part, period = self.fitting.parts[-1], self.record.period
        rows = Statistics(self.config, part, len(self.fitting.columns)).rows
        scores = PROVISIONAL * self._watched([trial.scored.scores for trial in self.trials])
        places = self._watched(
            [np.c_[np.full(len(t.scored), t.log), np.arange(len(t.scored))] for t in self.trials]
        )
        del self.trials
        shares = np.array([row.share for row in self.fitting.table], float)
        whole = rows["source"] >= LOW_FLIGHT
        able = np.where(whole, period < FLIGHT_GAP, (part["scales"][:, 0] < 1e5).any(axis=1))
        total = max(
            shares @ (able & (rows["on"] > 0)) + FOREST_SHARE * bool(self.forests), shares.max()
        )
        series, wandering = [], np.median(part["column noise"][at.MEMORY]) > TAIL
        unnamed = not all(column.least_change > 0 for column in self.fitting.columns)
        for k, spec in enumerate(rows):
            span = max(spec.span / period, spec.frames)
            each = self.per_flight if whole[k] else max(span / 2, TICK / period, 8.0)
            own = Series(scores[:, k], shares[k] / total, bool(spec.on), span, spec.tests / each)
            own.values = own.values * (not spec.wear)  # healthy logs hold some wear
            own.lowest, own.highest, own.normal = spec.lowest, spec.highest, bool(spec.smooths)
            if whole[k] and not spec.windowed:
                own.freedom = 2 * len(self.fitting.flights)
            elif wandering and not spec.wear and not whole[k]:
                own.freedom = _freedom(spec, unnamed)
            series.append(own)
        if self.votes is not None:
            self.usual = float(np.median(self.votes))
            above, room = np.maximum(self.votes - self.usual, 0), 1 - self.usual
            # Like the others' floors, it falls as its share rises. A least change steadies it.
            share, floors = FOREST_SHARE / total, [RELEASE if unnamed else ONE_FRAME, CALM]
            lowest = float(np.interp(share, [0, 1], floors))
            series.append(Series(above, share, True, 1, 0, lowest * room, room))
        frames = sum(map(len, self.record.logs))
        self.thresholds = set_thresholds(series, self.budget * len(scores) / frames)
        self.able, self.gross = able, places[self.thresholds.gross]

    def _apply(self, factor: np.ndarray) -> None:
        levels, count = self.thresholds.at(factor), len(self.able)
        levels[:count][~self.able] = np.inf
        levels[self.thresholds.out_of_reach()] = np.inf
        budget = [self.budget, self.record.period, self.per_flight, self.thresholds.growth]
        self.fitting.share(
            {"thresholds": levels[:count], "budget": np.array(budget), "tracing": False}
        )
        for forest in self.forests:
            forest["threshold"] = np.array([self.usual, min(levels[-1], 2.0)])

    def _is_gross(self, log: int, frame: int, event: Event) -> bool:
        return event["kind"] != "anomaly" or bool((self.gross == (log, frame)).all(axis=1).any())

    def verify(self) -> None:
        """Count alerts through the real path, and raise the thresholds while they are too many."""
        logs = self.record.logs
        detectors = np.array([*(row.detector for row in self.fitting.table), "rfad"])
        frames = sum(map(len, logs))
        allowed = max(stats.poisson.ppf(0.75, frames / self.budget), 1)  # one may be a real fault
        factors, tried = np.ones(len(self.thresholds.series)), []
        for _ in range(MOST_RAISES + 1):
            self._apply(factors)
            raised = raised_alerts(self.config, self.models()[:FOLDS], logs)
            gross = [self._is_gross(*one) for one in raised]
            false = [event for (_, _, event), out in zip(raised, gross, strict=True) if not out]
            tried.append((false, raised, gross, factors))
            if len(false) <= allowed:
                break
            fired = [name for event in false for name in event["evidence"]["detectors"]]
            factors = factors / np.where(np.isin(detectors[: len(factors)], fired), WORTH**2, 1)
        # A rise that silenced nothing only blinds: what outlasts them all is likely to be real.
        false, raised, gross, factors = min(tried, key=lambda one: len(one[0]))
        self._apply(factors)
        suspects = dict(self.glitches)
        for (log, _, event), out in zip(raised, gross, strict=True):
            if out:
                when = clock_text(event["t"], bool(self.config.log.cycles))
                suspects.setdefault(log, f"{when}, {event['summary']}")
        names = [*(row.name for row in self.fitting.table), "rfad"]
        beyond = self.thresholds.out_of_reach() & [one.on for one in self.thresholds.series]
        self.report = TrainingReport(
            self.record.count,
            self.record.rows,
            self.record.judged,
            self.record.period,
            self.config.alerts.false_alert_every.unit,
            self.per_flight,
            self.budget,
            frames,
            len(false),
            [(logs[i].name, why) for i, why in sorted(suspects.items())],
            [
                name
                for name, out, able in zip(names, beyond, [*self.able, True], strict=False)
                if out and able
            ],
        )

    def finish(self) -> None:
        """Teach the fault library, and remember each asset's baseline."""
        *folds, model = self.models()
        part, logs = model.parts["detection"], self.record.logs
        windows = np.arange(len(SHIFTS) + len(ENERGIES), dtype=np.int32) + len(FOREST_WINDOWS)
        library, reaches = teach_library(self.config, folds, logs, self.fitting.columns, windows)
        self.report.reaches = reaches
        scorer = Scorer(self.config, part, self.record.period)
        known = {logs[i].asset: baseline for i, _, baseline in run_fold(scorer, logs, None, LEARN)}
        part["baselines"] = {name: own for name, own in known.items() if own[-1].any()}
        part["learned until"] = {log.asset: float(log.frames["t"][-1]) for log in logs}
        del part["tracing"]
        model = model.with_part("library", library) if library else model
        self.model = model.trained_under(self.config)
