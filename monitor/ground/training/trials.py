"""Each fold's model, run on the frames that it was not fitted to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernels.scoring import state as at
from kernels.scoring.loop import DECIDE, END, LEARN, TRACE
from monitor.config import Config
from monitor.detect.scored import Scored
from monitor.detect.scorer import NO_SIGNALS, Scorer, State
from monitor.detect.second_stage import SecondStage
from monitor.events import Event
from monitor.ground.training.healthy import Healthy
from monitor.model import Model, Part


@dataclass
class Trial:
    """One log's held-out frames, and the ticks among them."""

    log: int
    fold: int
    scored: Scored  # its scores are by row of the table
    signals: np.ndarray
    frames: slice

    def for_spreads(self) -> "Trial":
        """Only its ticks, with their signals, the variance of the peers' one, and the regime."""
        scored = replace(self.scored, described=NO_SIGNALS, scores=NO_SIGNALS)
        kept = [*at.SIGNALS, len(at.SIGNALS) + at.PEERS, -1]
        return replace(self, scored=scored, signals=self.signals[:, kept])

    def for_thresholds(self) -> "Trial":
        """Without its signals, and with the values alone of what is described."""
        scored = replace(self.scored, described=self.scored.described[:1].copy())
        return replace(self, scored=scored, signals=NO_SIGNALS)


def as_scored(config: Config, log: Healthy, out: at.Scores, first: int = 0) -> Scored:
    return Scored(
        log.asset, first, len(log), len(log), 0, log.frames, out.status, out.described,
        len(config.monitored), out.scores, out.ticks, out.windows, out.findings, log.codes,
    )  # fmt: skip


def run_fold(
    scorer: Scorer, logs: Sequence[Healthy], fold: int | None, flags: int
) -> Iterator[tuple[int, at.Scores, np.ndarray]]:
    """Each log that the fold must run, what it gave, and its asset's baseline after it."""
    last = {log.asset: i for i, log in enumerate(logs) if fold is None or fold in log.fold}
    states: dict[str, State] = {}
    for i, log in enumerate(logs):
        if i <= last.get(log.asset, -1):
            state = states[log.asset] = states.get(log.asset) or scorer.new_state()
            yield i, scorer.score(state, log.framed, flags | END), scorer.baseline(state.asset)
            if i == last[log.asset]:
                del states[log.asset]


def _held_out(log: Healthy, fold: int) -> slice | None:
    frames = np.flatnonzero(log.fold == fold)
    return slice(int(frames[0]), int(frames[-1]) + 1) if len(frames) else None


def trace_folds(config: Config, parts: Sequence[Part], logs: Sequence[Healthy]) -> Iterator[Trial]:
    """Fold by fold. Together they are many times the size of the logs, so keep little of each."""
    for fold, part in enumerate(parts):
        scorer = Scorer(config, part, part["period"][0])
        for i, out, _ in run_fold(scorer, logs, fold, LEARN | TRACE):
            if frames := _held_out(logs[i], fold):
                kept = (out.ticks[:, 0] >= frames.start) & (out.ticks[:, 0] < frames.stop)
                out = out._replace(ticks=out.ticks[kept], windows=out.windows[kept])
                yield Trial(i, fold, as_scored(config, logs[i], out), out.signals[kept], frames)


def in_order(trials: Iterable[Trial]) -> list[Trial]:
    """That of the logs, and of time within each."""
    return sorted(trials, key=lambda trial: (trial.log, trial.fold))


def raised_alerts(
    config: Config, models: Sequence[Model], logs: Sequence[Healthy]
) -> list[tuple[int, int, Event]]:
    """Each alert that held-out frames raise through both stages, with its log and frame."""
    raised = []
    for fold, model in enumerate(models):
        part, second = model.parts["detection"], SecondStage(config, model)
        for i, out, _ in run_fold(
            Scorer(config, part, part["period"][0]), logs, fold, LEARN | DECIDE
        ):
            first, frames = second.counter(logs[i].asset), _held_out(logs[i], fold)
            for event in second.process(as_scored(config, logs[i], out, first)).events:
                row = event["evidence"]["sample"] - first
                if frames and frames.start <= row < frames.stop and event["state"] == "raised":
                    raised.append((i, row, event))
    return raised
