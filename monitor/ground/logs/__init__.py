"""Recorded logs, as the avionics or a spreadsheet wrote them, read into blocks of samples."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monitor.config import Config
from monitor.errors import printable
from monitor.ground.logs.blocks import Reader, join, wanted_columns
from monitor.ground.logs.clock import early, is_dated
from monitor.ground.logs.files import find_logs, log_name
from monitor.ground.logs.sheets import blaming
from monitor.ground.logs.sources import ColumnSource, open_source
from monitor.samples import Block


def tell(remark: str) -> None:
    print(printable(remark), file=sys.stderr)


@contextmanager
def open_log(
    path: Path, config: Config, label: str | None = None, note: Callable[[str], None] = tell
) -> Iterator[Reader]:
    """On leaving, `note` is told what was skipped or assumed."""
    with open_source(path, wanted_columns(config, label)) as source:
        name = log_name(path)
        asset = (
            Path(os.path.abspath(path)).parent.name if config.log.asset_from == "folder" else name
        )
        reader = Reader(source, config, name, asset, label)
        yield reader
    for remark in reader.remarks:
        note(f"{path}: {remark}")


@contextmanager
def open_table(table: Any, config: Config, name: str) -> Iterator[Reader]:
    """A data frame, an Arrow table or a dict of columns, read as a log is."""
    with blaming(name):
        reader = Reader(ColumnSource(table), config, name, name)
        yield reader
    for remark in reader.remarks:
        tell(f"{name}: {remark}")


def read_log(path: Path | str, config: Config, label: str | None = None) -> Iterator[Block]:
    """One log in bounded memory. Each asset's first block has `new_log` set."""
    with open_log(Path(path), config, label) as reader:
        for pieces in reader.pieces():
            yield from (piece.block for piece in pieces)


def whole_blocks(blocks: Iterable[Block]) -> list[Block]:
    """The blocks of one log, joined into one for each asset."""
    by_asset: dict[str, list[Block]] = {}
    for block in blocks:
        by_asset.setdefault(block.asset, []).append(block)
    return [join(parts) for parts in by_asset.values()]


def in_sequence(times: Sequence[float]) -> list[int]:
    """The order of an asset's logs, given a time from each: by date if all have one."""
    order = range(len(times))
    return sorted(order, key=lambda i: times[i]) if all(map(is_dated, times)) else list(order)


def flown_order(logs: Sequence[Block]) -> list[int]:
    """Places that put each asset's logs in sequence, and otherwise leave them as they are."""
    places: dict[str, list[int]] = {}
    for place, log in enumerate(logs):
        places.setdefault(log.asset, []).append(place)
    moved = {
        place: own[index]
        for own in places.values()
        for place, index in zip(own, in_sequence([early(logs[p].t) for p in own]), strict=True)
    }
    return [moved[place] for place in range(len(logs))]


def read_whole(
    paths: Iterable[Path | str], config: Config, label: str | None = None
) -> list[Block]:
    """One block for each log and asset, with each asset's in the order they were flown."""
    blocks = [b for path in find_logs(paths) for b in whole_blocks(read_log(path, config, label))]
    return [blocks[place] for place in flown_order(blocks)]
