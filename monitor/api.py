"""onwing from Python: train on tables or logs, scan others, and get events and scores."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from monitor.config import Config, load_config, parse_config
from monitor.errors import UserError
from monitor.events import Event
from monitor.ground.logs import find_logs, open_log, open_table, tell, whole_blocks
from monitor.ground.logs.blocks import Reader
from monitor.ground.maintenance import read_maintenance
from monitor.ground.scan import finished, maintenance_remarks
from monitor.ground.scan.job import Job, Work
from monitor.ground.scan.plan import Step, Survey, as_given, in_order
from monitor.ground.scan.scores import ScoreBatches, in_line_order, score_schema
from monitor.model import Model, load_model
from monitor.samples import Block

if TYPE_CHECKING:
    from monitor.ground.training import TrainingReport

__all__ = ["Config", "Event", "Model", "Scan", "UserError", "scan", "train"]

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]
Logs = Any  # a data frame, an Arrow table, a dict of columns, a path, or a list of those


@dataclass(frozen=True)
class Scan:
    events: list[Event]  # as `onwing scan --json` prints them
    scores: pa.Table  # a row for each input row, in order; `.to_pandas()` gives a data frame


def train(
    config: ConfigLike, logs: Logs, asset: str | None = None
) -> "tuple[Model, TrainingReport]":
    """Learn from healthy logs, or from packs. It reads one at a time.

    Print the report; `model.save(path)` writes the model file.
    """
    from monitor.ground import training

    config = _config(config)
    return training.train(config, _healthy(config, logs, asset))


def scan(
    config: ConfigLike,
    logs: Logs,
    model: Model | str | os.PathLike[str] | None = None,
    asset: str | None = None,
    maintenance: str | os.PathLike[str] | None = None,
) -> Scan:
    """Run the monitor over logs, from fresh state. `maintenance` is a CSV file of work done."""
    config = _config(config)
    if isinstance(model, Model):
        model.check(config)
    elif model is not None:
        model = load_model(_file(model), config)
    if model and (warning := model.outdated(config)):
        tell(warning)
    shop = None if maintenance is None else _file(maintenance)
    given = [log for log in _expanded(logs) if not (shop and _is_file(log, shop))]
    done = read_maintenance(shop, config) if shop else []
    work = Work(config, model, partial(ScoreBatches, score_schema(model)), True, done)
    inputs = _Inputs(config, given, asset)
    steps, events, starts = inputs.steps(), [], list[tuple[str, float]]()
    batches: list[list[pa.RecordBatch]] = [[] for _ in given]
    outcomes = finished(work, Job(work, inputs.open).run(steps))
    for step, outcome in zip(steps, outcomes, strict=True):
        if outcome.error:
            raise UserError(outcome.error)
        for remark in outcome.remarks:
            tell(remark)
        events += outcome.events
        starts += outcome.assets.items()
        batches[step.log] += outcome.kept[0]
    for remark in maintenance_remarks(work, starts):
        tell(remark)
    return Scan(events, pa.concat_tables(map(in_line_order, batches)))


def _config(config: ConfigLike) -> Config:
    if isinstance(config, Config):
        return config
    return parse_config(dict(config)) if isinstance(config, Mapping) else load_config(_file(config))


def _file(name: str | os.PathLike[str]) -> Path:
    if not Path(name).is_file():
        raise UserError(f"{name}: there is no such file")
    return Path(name)


def _is_file(log: Any, file: Path) -> bool:
    return isinstance(log, Path) and log.resolve() == file.resolve()


def _listed(logs: Logs) -> list[Any]:
    given = logs if isinstance(logs, list | tuple | Iterator) else [logs]
    return [Path(log) if isinstance(log, str | os.PathLike) else log for log in given]


def _expanded(logs: Logs) -> list[Any]:
    found = (find_logs([log]) if isinstance(log, Path) else [log] for log in _listed(logs))
    return [log for own in found for log in own]


def _healthy(config: Config, logs: Logs, asset: str | None) -> Iterator[Block]:
    """An iterator is not looked ahead in, so its logs come in the order given."""
    from monitor.ground.feedback import healthy_logs
    from monitor.ground.training_logs import find_training_logs

    count = 0
    for batch in ([log] for log in logs) if isinstance(logs, Iterator) else [logs]:
        given, stored = list[Any](), []
        for log in _listed(batch):
            found = find_training_logs([log]) if isinstance(log, Path) else None
            given += found.logs if found else [log]
            stored += found.stored if found else []
        if given or not stored:
            yield from _Inputs(config, given, asset, count).blocks()
        if stored:
            yield from healthy_logs(config, stored)
        count += len(given)


class _Inputs:
    """Files and tables, of which `before` came earlier."""

    def __init__(self, config: Config, logs: list[Any], asset: str | None, before: int = 0) -> None:
        if asset is not None and (column := config.log.asset):
            raise UserError(f"asset is given, but [log] takes it from the column {column!r}")
        if not logs:
            raise UserError("no logs were given")
        self._config, self._logs = config, logs
        self._asset = None if asset is None else str(asset)
        self._names = [
            log if isinstance(log, Path) else Path(f"table{number}")
            for number, log in enumerate(logs, before + 1)
        ]

    @contextmanager
    def open(self, step: Step, note: Callable[[str], None]) -> Iterator[Reader]:
        log, config = self._logs[step.log], self._config
        with (
            open_log(log, config, note=note, asset=self._asset)
            if isinstance(log, Path)
            else open_table(log, config, str(step.path), note, self._asset)
        ) as reader:
            yield reader

    def steps(self) -> list[Step]:
        """Each asset's logs in the order flown, unless one can be read only once."""
        steps = as_given(self._names)
        if len(steps) == 1 or any(isinstance(g, Path) and not g.is_file() for g in self._logs):
            return steps
        surveys = []
        for step in steps:
            with self.open(step, lambda _: None) as reader:
                surveys.append(Survey(dict(reader.starts())))
        return in_order(self._names, surveys)

    def blocks(self) -> Iterator[Block]:
        for step in self.steps():
            with self.open(step, tell) as reader:
                pieces = (piece for sheet in reader.pieces() for piece in sheet)
                blocks = whole_blocks(block for block, _ in pieces if step.takes(block.asset))
            yield from blocks
