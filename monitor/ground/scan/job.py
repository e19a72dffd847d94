"""The monitor run over some logs, in one process."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from monitor.config import Config
from monitor.detect.pipeline import Pipeline
from monitor.detect.scored import GATED, LEARNING, WATCHING
from monitor.detect.second_stage import Assessment
from monitor.errors import UserError
from monitor.events import Event
from monitor.ground.logs import open_log
from monitor.ground.logs.blocks import Piece, Reader
from monitor.ground.maintenance import Maintenance, Reset, Schedule, asset_key
from monitor.ground.scan.plan import Step
from monitor.model import Model
from monitor.samples import Block

NO_LINES = np.zeros(0, np.int64)

# What the monitor made of some rows, with the lines of the log that they stand on.
Judged = list[tuple[Assessment, np.ndarray]]
Opener = Callable[[Step, Callable[[str], None]], AbstractContextManager[Reader]]


class Tap(Protocol):
    """Sees all that the monitor makes of one step."""

    def add(self, sheet: Judged) -> None:
        """One sheet of the log. The last has no lines, and ends the assets that have no more."""

    def finish(self) -> Any:
        """What is to be kept, which may have to travel between machines."""


@dataclass(frozen=True)
class Work:
    config: Config
    model: Model | None
    tap: Callable[[], Tap] | None = None
    explain: bool = False  # diagnose every frame, and not only those in alert
    maintenance: Sequence[Maintenance] = ()

    def open(self, step: Step, note: Callable[[str], None]) -> AbstractContextManager[Reader]:
        return open_log(step.path, self.config, note=note)


@dataclass
class Outcome:
    """What one step came to. A log that fails half way keeps the events up to there."""

    number: int
    path: Path
    events: list[Event] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    error: str | None = None
    assets: dict[str, float] = field(default_factory=dict)  # each with the time of its first row
    rows: int = 0
    rejected: int = 0  # of those
    frames: Counter[int] = field(default_factory=Counter)  # by status
    kept: list[Any] = field(default_factory=list)  # from the taps of the jobs that shared it

    def count(self, sheet: Judged) -> None:
        for judged, _ in sheet:
            self.events += judged.events
            if judged.scored.rows:
                self.assets.setdefault(judged.scored.asset, float(judged.scored.times[0]))
            self.rows += judged.scored.rows
            self.rejected += judged.scored.rejected
            self.frames.update(dict(enumerate(np.bincount(judged.scored.status).tolist())))

    def merge(self, other: "Outcome") -> None:
        """Take in what another job made of the same step."""
        self.events += other.events
        self.error = self.error or other.error
        self.assets |= other.assets
        self.rows += other.rows
        self.rejected += other.rejected
        self.frames += other.frames
        self.kept += other.kept

    def unjudged(self) -> Iterator[str]:
        """Remarks on rows that were read in vain, lest no alerts be taken for good health."""
        if self.rejected:
            yield (
                f"{self.path}: rejected {self.rejected:,} of {self.rows:,} rows, "
                "whose time runs backwards or leaps ahead"
            )
        reasons = {GATED: "outside the gates", LEARNING: "spent on learning"}
        spent = [f"{self.frames[k]:,} {why}" for k, why in reasons.items() if self.frames[k]]
        if spent and not self.frames[WATCHING]:
            yield f"{self.path}: the statistical detectors judged no frame ({', '.join(spent)})"


class Job:
    """Holds the state of the assets whose steps it runs."""

    def __init__(self, work: Work, opener: Opener | None = None) -> None:
        self._work, self._open = work, opener or work.open
        self._pipeline = Pipeline(work.config, work.model)
        self._schedules: dict[str, Schedule] = {}
        self._maintenance: dict[str, list[Maintenance]] = {}
        for done in work.maintenance:
            self._maintenance.setdefault(asset_key(done.asset), []).append(done)

    def run(
        self, steps: Sequence[Step], advance: Callable[[float], None] = lambda _: None
    ) -> Iterator[Outcome]:
        last_step = {asset: step for step in steps for asset in step.assets or ()}
        for step in steps:
            outcome = Outcome(step.number, step.path, error=step.error)
            tap = self._work.tap() if self._work.tap else None
            for sheet in self._sheets(step, outcome, advance):
                _record(sheet, outcome, tap)
            held = self._pipeline.first.assets
            due = held if step is steps[-1] else step.assets or ()
            ended = [a for a in due if a in held and last_step.get(a, step) is step]
            _record([self._end(asset) for asset in sorted(ended)], outcome, tap)
            if tap is not None:
                outcome.kept.append(tap.finish())
            yield outcome

    def _sheets(
        self, step: Step, outcome: Outcome, advance: Callable[[float], None]
    ) -> Iterator[Judged]:
        done = 0.0
        try:
            with self._open(step, outcome.remarks.append) as reader:
                for pieces in reader.pieces():
                    taken = (piece for piece in pieces if step.takes(piece.block.asset))
                    yield [judged for piece in taken for judged in self._judge(piece)]
                    read = min(reader.source.bytes_read(), step.weight)
                    advance(read - done)
                    done = read
        except UserError as error:
            outcome.error = str(error)
        advance(step.weight - done)

    def _judge(self, piece: Piece) -> Iterator[tuple[Assessment, np.ndarray]]:
        pipeline, explain, start = self._pipeline, self._work.explain, 0
        for part in self._schedule(piece.block).cut(piece.block):
            if isinstance(part, Reset):  # the flight before the work is over, and gets its verdict
                yield pipeline.finish(part.asset, explain), NO_LINES
                yield pipeline.reset(part.asset, part.channels), NO_LINES
            else:
                yield pipeline.process(part, explain), piece.lines[start : start + len(part)]
                start += len(part)

    def _schedule(self, block: Block) -> Schedule:
        """Work from before the logs is left out if the model has seen the asset fly since."""
        if block.asset not in self._schedules:
            part = self._work.model.parts["detection"] if self._work.model else {}
            known = min(part.get("learned until", {}).get(block.asset, -math.inf), block.t[0])
            own = self._maintenance.get(asset_key(block.asset), [])
            self._schedules[block.asset] = Schedule(done for done in own if done.t > known)
        return self._schedules[block.asset]

    def _end(self, asset: str) -> tuple[Assessment, np.ndarray]:
        judged = self._pipeline.finish(asset, self._work.explain)
        self._pipeline.forget(asset)
        return judged, NO_LINES


def _record(sheet: Judged, outcome: Outcome, tap: Tap | None) -> None:
    outcome.count(sheet)
    if tap is not None:
        tap.add(sheet)


def run_job(work: Work, steps: Sequence[Step]) -> list[Outcome]:
    return list(Job(work).run(steps))


def by_time(events: Iterable[Event]) -> list[Event]:
    """Assets' events merged by time. Each asset's own keep their order, whatever its clock did."""
    latest: dict[str, float] = {}

    def place(event: Event) -> tuple[float, str]:
        asset = event["asset"]
        latest[asset] = max(event["t"], latest.get(asset, event["t"]))
        return latest[asset], asset

    return [event for _, event in sorted(((place(e), e) for e in events), key=lambda p: p[0])]
