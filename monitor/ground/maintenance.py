"""The shop's record of work done: read from a CSV file, and applied to logs as resets."""

import csv
import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitor.config import Config
from monitor.errors import UserError, suggestion
from monitor.events import clock_text
from monitor.ground.logs.cells import BLANKS, Numbers
from monitor.ground.logs.clock import DAY, Clock, is_dated
from monitor.ground.logs.header import NO_READING, SEPARATORS, split, split_unit
from monitor.ground.logs.sheets import HEAD_LINES, Remarks, Sheet, blaming, tell
from monitor.ground.logs.sources import ColumnSource, as_text
from monitor.names import fold
from monitor.samples import Block

MAX_CHARACTERS = 1 << 25
DATES = ("date", "datetime", "timestamp", "when", "day", "maintenancedate", "time")
COUNTS = ("cycle", "cycles", "t")  # these hold plain numbers, as the logs count them
HEADINGS = {
    "asset": ("asset", "engine", "esn", "aircraft", "tail", "tailnumber", "registration", "unit"),
    "channels": ("channels", "channel", "channel(s)", "sensors", "sensor"),
    "note": ("note", "notes", "description", "work", "workdone", "reason", "comment", "comments"),
    "time": ("time",),
}


class Maintenance(NamedTuple):
    asset: str
    t: float  # on the logs' clock: Unix time, or a cycle number
    channels: tuple[str, ...] = ()  # those that the work affects; none means all
    note: str = ""
    sample: int | None = None  # the asset's sample counter, for a reset that a daemon took

    def touches(self, channel: str) -> bool:
        return not self.channels or channel in self.channels


class Reset(NamedTuple):
    asset: str
    channels: tuple[str, ...]


def asset_key(asset: str) -> str:
    """A shop writes N123AB, n123ab or N-123AB; but 1-11 is not 11-1."""
    return fold(re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", asset))


class Schedule:
    """Puts maintenance among an asset's blocks. Each piece of work is given out once."""

    def __init__(self, maintenance: Iterable[Maintenance]) -> None:
        self._work: dict[str, list[Maintenance]] = {}
        for work in sorted(maintenance, key=lambda work: work.t):
            self._work.setdefault(asset_key(work.asset), []).append(work)
        self._done: dict[str, int] = {}

    def cut(self, block: Block) -> Iterator[Block | Reset]:
        """The block's rows in order, with a reset before the first row that follows each work.

        A row whose time leaps ahead of the later ones brings no work forward.
        """
        work, start = self._work.get(asset_key(block.asset), []), 0
        if work and len(block):
            reached = np.minimum.accumulate(block.t[::-1])[::-1]
            done = self._done.get(block.asset, 0)
            due = max(bisect_right(work, reached[-1], key=lambda one: one.t), done)
            self._done[block.asset] = due
            for one in work[done:due]:
                if (row := int(np.searchsorted(reached, one.t))) > start:
                    yield block.cut(start, row)
                    start = row
                yield Reset(block.asset, one.channels)
        yield block.cut(start, len(block)) if start else block


def untimed_work(
    maintenance: Iterable[Maintenance], starts: Iterable[tuple[str, float]]
) -> Iterator[str]:
    """A remark for each work that has only a date, on which one of these flights began."""
    days = {(asset_key(work.asset), work.t) for work in maintenance if is_dated(work.t)}
    for asset, t in starts if days else ():
        if (day := (asset_key(asset), t // DAY * DAY)) in days and t != day[1]:
            days.remove(day)
            yield (
                f"{asset} flew on {clock_text(t)[:10]}, and that day's maintenance is taken to "
                "come first: if it came after a flight, give its time"
            )


def read_maintenance(path: Path | str, config: Config) -> list[Maintenance]:
    """Oldest first. A row that cannot be read is an error, since none may be missed."""
    path = Path(path)
    with blaming(path), path.open("rb") as raw, as_text(raw, path) as file:
        text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"a maintenance file may have {MAX_CHARACTERS:,} characters at most")
        if "\0" in text[:1000]:
            raise UserError("not a table in UTF-8 text; save it as CSV UTF-8")
        rows = dict(_rows(text.split("\n"), config))
        found = (
            Maintenance(row["asset"], t, _channels(row["channels"], line, config), row["note"])
            for (line, row), t in zip(rows.items(), _times(rows, config), strict=True)
        )
        return sorted(dict.fromkeys(found), key=lambda work: work.t)


def _header(lines: Sequence[str], config: Config) -> tuple[int, str, dict[str, int]]:
    """Its place, its separator, and the place of each column that is used."""
    log = config.log
    counts = (*filter(None, [log.cycles]), *COUNTS)
    headings = HEADINGS | {"asset": ("asset", *filter(None, [log.asset]), *HEADINGS["asset"])}
    for at, line in enumerate(lines[:HEAD_LINES]):
        for separator in SEPARATORS:
            names = [fold(split_unit(cell)[0]) for cell in split(line, separator)]
            wanted = headings | {"date": (*counts, *DATES) if log.cycles else (*DATES, *counts)}
            places = {
                column: names.index(known[0])
                for column, spellings in wanted.items()
                if (known := [name for name in map(fold, spellings) if name in names])
            }
            if {"date", "asset"} <= places.keys() and (
                separator != " " or len(names) == len(places)
            ):
                if log.cycles or places.get("time") == places["date"]:
                    places.pop("time", None)
                if names[places["date"]] in map(fold, counts):
                    places["count"] = places["date"]
                return at, separator, places
    when = "cycle" if log.cycles else "date"
    raise UserError(f"found no header: one line must name the columns {when},asset,channels,note")


def _rows(lines: list[str], config: Config) -> Iterator[tuple[int, dict[str, str]]]:
    """By line. Cells may be left off the end of a row, and a closing note may hold separators."""
    at, separator, places = _header(lines, config)
    titles = split(lines[at], separator)
    width = max(place for place, title in enumerate(titles) if title) + 1
    reader = csv.reader(
        (line.strip(" ") + "\n" for line in lines[at + 1 :]),
        delimiter=separator,
        skipinitialspace=True,
    )
    line = at + 2
    for cells in reader:
        here, line = line, at + 2 + reader.line_num
        if line > len(lines) and line - here > 1 and "".join(lines[here - 1 :]).count('"') % 2:
            raise UserError(f"line {here} opens a quotation that is not closed")
        cells = [cell.translate(BLANKS).strip() for cell in cells]
        if not any(cells) or cells == titles or _is_comment(cells):
            continue
        if any(cells[width:]):
            slipped = "channels" in places and fold(cells[width - 1]) in map(fold, config.names)
            if places.get("note") != width - 1 or slipped:
                raise UserError(
                    f"line {here} has more cells than the header: put quotes around a cell "
                    f"that holds {separator!r}"
                )
            cells[width - 1] = f"{separator.strip()} ".join(filter(None, cells[width - 1 :]))
        row = {column: "".join(cells[place : place + 1]) for column, place in places.items()}
        row = dict.fromkeys(HEADINGS, "") | row
        if "\ufffd" in "".join(row.values()):
            raise UserError(f"line {here} is not UTF-8 text; save the file as CSV UTF-8")
        for column in ("date", "asset"):
            if not row[column]:
                raise UserError(f"line {here}: {titles[places[column]]!r} is empty")
        yield here, row


def _is_comment(cells: list[str]) -> bool:
    """An asset may be called #2."""
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _times(rows: dict[int, dict[str, str]], config: Config) -> list[float]:
    if not rows:
        return []
    log, lines = config.log, np.array(list(rows))
    texts = [row["date"] for row in rows.values()]
    numbers, counted = Numbers(log.decimal, Remarks()), "count" in rows[lines[0]]
    if log.cycles:
        for line, text in zip(rows, texts, strict=True):
            if not re.fullmatch(r"\d+([.,]0{1,2})?|\d{1,3}([ ,.']\d{3})+", text):
                raise UserError(f"line {line}: the logs count cycles, so {text!r} must be a cycle")
        return [float(re.sub(r"[.,]0{1,2}$|\D", "", text)) for text in texts]
    if not counted and not all(re.fullmatch(r"\d{9,}([.,]\d*)?", text) for text in texts):
        texts = [_with_time(row["date"], row["time"]) for row in rows.values()]
    clock = Clock(
        ["t"], ColumnSource({"t": []}), log.model_copy(update={"time_unit": None}), numbers
    )
    times = clock.read(Sheet({"t": pa.array(texts)}, lines)).tolist()
    for remark in numbers.remarks:
        tell(f"maintenance: {remark}")
    for (line, row), t in zip(rows.items(), times, strict=True):
        if not math.isfinite(t) or not (counted or is_dated(t)):
            raise UserError(f"line {line}: {row['date']!r} is not a date with its year")
    return times


def _with_time(date: str, time: str) -> str:
    """A date alone is the start of that day."""
    if time:
        return f"{re.sub(r'[ T]0?0:00(:00)?$', '', date)} {time}"
    return date if ":" in date else f"{date} 00:00:00"


def _channels(cell: str, line: int, config: Config) -> tuple[str, ...]:
    known = {fold(name): name for name in config.names}
    if fold(cell) in known:
        return (cell if cell in config.names else known[fold(cell)],)
    if cell.lower() in (*NO_READING, "all", "*"):
        return ()
    named = []
    for part in filter(None, map(str.strip, re.split(r"[;,|\n&]| and | / | \+ ", cell))):
        words = [part] if fold(part) in known else re.split(r"[\s/+]+", part)
        if not all(fold(word) in known for word in words):
            hint = suggestion(part, config.names)
            raise UserError(f"line {line}: {part!r} is not a channel{hint}")
        named += [word if word in config.names else known[fold(word)] for word in words]
    return tuple(dict.fromkeys(named))
