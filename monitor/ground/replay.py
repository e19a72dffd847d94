"""Recorded logs, published as if they were live."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from monitor.client import NoAnswer, Publisher
from monitor.config import Config
from monitor.errors import UserError
from monitor.ground.logs import read_log, whole_blocks
from monitor.ground.progress import progress
from monitor.ground.scan.plan import as_given, in_order, survey
from monitor.samples import Block

LONGEST_PAUSE = 10  # in a log's usual steps: nobody wants to wait out a night between flights


def replay(
    publisher: Publisher, config: Config, paths: Sequence[Path], speed: float | None
) -> tuple[int, list[str]]:
    """Sends logs in `scan`'s order. Returns the rows sent, and why any log could not be read."""
    ordered = len(paths) > 1 and all(path.is_file() for path in paths)
    steps = in_order(paths, survey(config, paths)) if ordered else as_given(paths)
    rows, failures = 0, {}
    with progress(len(steps), "Replaying") as advance:
        for step in steps:
            blocks = (block for block in read_log(step.path, config) if step.takes(block.asset))
            try:
                for block in _paced(publisher, blocks, speed) if speed else blocks:
                    publisher.send_rows(block, config)
                    rows += len(block)
                if step.error:
                    raise UserError(step.error)
            except NoAnswer:
                raise
            except UserError as error:
                failures[step.path] = str(error)
            advance()
    return rows, list(failures.values())


def _paced(publisher: Publisher, log: Iterable[Block], speed: float) -> Iterator[Block]:
    """A log's rows as they fall due. Its assets start together."""
    waiting = [(block, _offsets(block.t) / speed, 0) for block in whole_blocks(log)]
    publisher.wait()
    started = time.monotonic()
    while waiting := [(block, due, sent) for block, due, sent in waiting if sent < len(block)]:
        soonest = min(due[sent] for _, due, sent in waiting)
        time.sleep(max(0.0, started + soonest - time.monotonic()))
        for place, (block, due, sent) in enumerate(waiting):
            reached = int(np.searchsorted(due, time.monotonic() - started, "right"))
            if reached > sent:
                yield block.cut(sent, reached)
                waiting[place] = (block, due, reached)


def _offsets(t: np.ndarray) -> np.ndarray:
    steps = np.nan_to_num(np.diff(t, prepend=t[:1]))
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    return np.cumsum(np.clip(steps, 0, LONGEST_PAUSE * usual))
