"""Each fold's model, run on the rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernels.screen import layout as at
from monitor.config import Config
from monitor.detect.pipeline import Pipeline
from monitor.detect.screen import Screen
from monitor.detect.screened import Screened
from monitor.events import Event
from monitor.ground.training.healthy import Healthy, held_out
from monitor.model import Model


@dataclass
class Trial:
    log: int
    fold: int
    screened: Screened  # the held-out rows
    trace: np.ndarray  # the watched ones among them


def _cut(screened: Screened, rows: slice) -> Screened:
    arrays = {
        name: getattr(screened, name)[rows]
        for name in ("t", "status", "values", "expected", "spread", "offset", "scores")
    }
    codes = [
        (row - rows.start, code) for row, code in screened.codes if rows.start <= row < rows.stop
    ]
    return replace(screened, **arrays, codes=codes)


def trace_folds(config: Config, models: Sequence[Model], logs: Sequence[Healthy]) -> list[Trial]:
    """In the order of the logs, and of time within each."""
    trials = []
    for fold, model in enumerate(models):
        screen = Screen(config, model)
        for i, rows in held_out(logs, fold):
            screened, trace = screen.trace(logs[i].block)
            if rows:
                kept = _cut(screened, rows)
                trials.append(Trial(i, fold, kept, trace[rows][kept.status == at.WATCHING]))
    return sorted(trials, key=lambda trial: (trial.log, trial.fold))


def raised_alerts(
    config: Config, models: Sequence[Model], logs: Sequence[Healthy]
) -> list[tuple[int, Event]]:
    """Each alert that held-out rows raise through both stages, with its log."""
    raised = []
    for fold, model in enumerate(models):
        pipeline = Pipeline(config, model)
        for i, rows in held_out(logs, fold):
            judged = pipeline.process(logs[i].block)
            for event in judged.events:
                row = event["evidence"]["sample"] - judged.screened.first
                if rows and rows.start <= row < rows.stop and event["state"] == "raised":
                    raised.append((i, event))
    return raised
