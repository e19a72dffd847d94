"""Sheets as blocks of samples, one for each asset."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kernels.tuning import LONG_TIME
from monitor.config import Config
from monitor.config.log import Log
from monitor.errors import UserError
from monitor.ground.logs.cells import Numbers, distinct, whole
from monitor.ground.logs.clock import Clock, early, usual_time_columns
from monitor.ground.logs.header import NO_READING, NoRows
from monitor.ground.logs.sheets import Remarks, Sheet, Source
from monitor.ground.logs.timeline import Timeline
from monitor.samples import Block, category_number
from monitor.units import units_differ

BETWEEN_CODES = re.compile(r"\s+/\s+|[;,|\n]")
REPEAT_SECONDS = 10  # on rows further apart, the same code has occurred again


class Piece(NamedTuple):
    block: Block
    lines: np.ndarray  # where its rows stand in the log


def wanted_columns(config: Config, label: str | None = None) -> list[str]:
    log = config.log
    others = log.cycles, log.timer, log.asset, log.codes, label
    return [*config.names, *log.time_columns, *filter(None, others)]


class Reader:
    """Reads one log. `asset` owns its rows, unless the configuration names a column for that."""

    def __init__(
        self, source: Source, config: Config, name: str, asset: str, label: str | None = None
    ) -> None:
        self.source, self._config, self._label = source, config, label
        self._name, self._asset = name, asset
        self.remarks = Remarks()
        log = config.log
        self._times = [log.cycles] if log.cycles else log.time_columns
        if not self._times and not log.period:
            self._times = usual_time_columns(source.header, config.names)
        if not self._times and not log.period:
            self.remarks.add("took the rows as 1 s apart: set time or period under [log]")
        self._absent = [name for name in log.optional if not source.header.find(name)]
        wanted = [name for name in wanted_columns(config, label) if name not in self._absent]
        self._places = source.header.locate([*wanted, *self._times])
        for name, channel in config.channels.items():
            found = "" if name in self._absent else source.header.units[self._places[name]]
            if channel.unit and units_differ(channel.unit, found):
                raise UserError(f"{name!r} is in {found} here, but configured in {channel.unit}")
        self._numbers = Numbers(log.decimal, self.remarks, source.semicolons)
        if self._numbers.expects_points:
            source.numeric = {*config.monitored, *config.conditions} - {log.asset, log.codes, label}
        self._clock = Clock(self._times, source, log, self._numbers)
        self._timer = Clock([log.timer], source, Log(), self._numbers) if log.timer else None
        self._counts: dict[str, int] = {}
        self._timelines: dict[str, Timeline] = {}
        self._standing: dict[str, tuple[float, set[str]]] = {}

    def pieces(self) -> Iterator[list[Piece]]:
        """For each sheet, the rows of each asset in it."""
        config = self._config
        heard = np.zeros(len(config.names), bool)
        for sheet, times in self._timed(self._places):
            values, texts = self._values(sheet)
            if not heard.all():
                heard |= ~np.isnan(values).all(axis=0)
            codes = self._texts(sheet, config.log.codes) if config.log.codes else None
            labels = self._texts(sheet, self._label) if self._label else None
            pieces = []
            for asset, rows, t, new in self._runs(sheet, times):
                block = Block(asset, t, values[rows], texts=texts, new_log=new, source=self._name)
                if codes:
                    block.codes = self._codes(block, codes[0], codes[1][rows])
                if labels:
                    block.labels = np.array([whole(text) for text in labels[0]])[labels[1][rows]]
                pieces.append(Piece(block, sheet.lines[rows]))
            yield pieces
        if not self._counts:
            raise NoRows("no rows with a time" if heard.any() else "no rows below the header")
        if silent := [name for name, ok in zip(config.names, heard, strict=True) if not ok]:
            self.remarks.add(f"no readings at all of {', '.join(map(repr, silent))}")

    def starts(self) -> Iterator[tuple[str, float]]:
        """Each asset with an early time of its own, without reading the channels."""
        asset, timer = self._config.log.asset, self._config.log.timer
        places = {n: self._places[n] for n in [*self._times, *filter(None, [asset, timer])]}
        if not places:
            yield self._asset, 0.0
            return
        for sheet, times in self._timed(places, small=not asset and not timer):
            yield from ((name, early(t)) for name, _, t, new in self._runs(sheet, times) if new)
            if self._counts and not asset:
                return

    def _timed(
        self, places: dict[str, int], small: bool = False
    ) -> Iterator[tuple[Sheet, np.ndarray | None]]:
        """Sheets with their times, less the rows whose time is unreadable, such as a total."""
        for sheet in filter(None, self.source.sheets(places, self.remarks, small)):
            times = self._clock.read(sheet) if self._times else None
            if times is not None and (lost := np.isinf(times)).any():
                self.remarks.add(
                    "skipped what has no readable time", sheet.lines[lost][0], lost.sum()
                )
                sheet, times = sheet.take(np.flatnonzero(~lost)), times[~lost]
            if len(sheet):
                yield sheet, times

    def _values(self, sheet: Sheet) -> tuple[np.ndarray, dict[float, str]]:
        config = self._config
        blank = {name: pa.nulls(len(sheet), pa.float64()) for name in self._absent}
        sheet = Sheet(sheet.columns | blank, sheet.lines)
        columns = [self._numbers.read(sheet, config.monitored + config.conditions)]
        known: dict[float, str] = {}
        for name in config.categories:
            texts, places = self._texts(sheet, name)
            # NONE is a real state of many a switch
            texts = ["" if t.lower() in NO_READING - {"none"} else whole(t) for t in texts]
            known |= {category_number(text): text for text in texts if text}
            columns.append(np.array([category_number(t) if t else np.nan for t in texts])[places])
        return np.column_stack(columns) if config.categories else columns[0], known

    def _texts(self, sheet: Sheet, name: str) -> tuple[list[str], np.ndarray]:
        texts, places = distinct(sheet.columns[name])
        for index, text in enumerate(texts):
            if "\ufffd" in text:
                line = sheet.lines[np.argmax(places == index)]
                raise UserError(f"line {line}: {name!r} is not UTF-8 text; save the log as UTF-8")
        return texts, places

    def _assets(self, sheet: Sheet) -> Iterator[tuple[str, slice | np.ndarray]]:
        column = self._config.log.asset
        texts, places = self._texts(sheet, column) if column else ([self._asset], np.zeros(0, int))
        names = list(dict.fromkeys(texts))
        if "" in names:
            line = sheet.lines[np.argmax(places == texts.index(""))]
            raise UserError(f"line {line}: {column!r} is empty, so the row belongs to no asset")
        if len(names) == 1:
            yield names[0], slice(None)
            return
        numbers = {name: number for number, name in enumerate(names)}
        owners = np.array([numbers[text] for text in texts])[places]
        ends = np.cumsum(np.bincount(owners))[:-1]
        yield from zip(names, np.split(np.argsort(owners, kind="stable"), ends), strict=True)

    def _runs(
        self, sheet: Sheet, times: np.ndarray | None
    ) -> Iterator[tuple[str, slice | np.ndarray, np.ndarray, bool]]:
        """Each asset with its rows, their times, and whether they are its first."""
        timer = self._timer.read(sheet) if self._timer else None
        for asset, rows in self._assets(sheet):
            lines, count = sheet.lines[rows], self._counts.get(asset, 0)
            if times is None:
                t = np.arange(count, count + len(lines)) * (self._config.log.period or 1.0)
            elif not count and timer is None and np.isnan(times[rows]).all():
                self.remarks.add("skipped rows long before the clock was set", lines[0], len(lines))
                continue
            else:
                if not count:
                    self._timelines[asset] = Timeline(self.remarks, not self._config.log.cycles)
                ticks = None if timer is None else timer[rows]
                t = self._timelines[asset].mend(
                    np.array(times[rows]), ticks, lines, self._clock.wraps
                )
            self._counts[asset] = count + len(t)
            yield asset, rows, t, not count

    def _codes(self, block: Block, texts: list[str], places: np.ndarray) -> list[tuple[int, str]]:
        """Avionics repeat a code while it stands. It occurs on the row where it appears, and then
        just often enough for its alert to stay open."""
        sets = {place: _code_set(texts[place]) for place in np.unique(places).tolist()}
        last, standing = self._standing.get(block.asset, (-np.inf, set()))
        times = np.r_[last, block.t]
        apart = (np.diff(times) > REPEAT_SECONDS) | (np.diff(np.floor(times / LONG_TIME)) > 0)
        occurred = []
        for row in np.flatnonzero(apart | (np.diff(places, prepend=-1) != 0)).tolist():
            codes = sets[places[row]]
            occurred += [(row, code) for code in sorted(codes if apart[row] else codes - standing)]
            standing = codes
        self._standing[block.asset] = block.t[-1], standing
        return occurred


def _code_set(text: str) -> set[str]:
    codes = (whole(code.strip()) for code in BETWEEN_CODES.split(text))
    return {code for code in codes if code.lower() not in NO_READING and code != "0"}


def join(blocks: list[Block]) -> Block:
    """Consecutive blocks of one asset, as one."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    starts = np.cumsum([0, *map(len, blocks)]).tolist()
    labels = [block.labels for block in blocks if block.labels is not None]
    return Block(
        first.asset,
        np.concatenate([block.t for block in blocks]),
        np.concatenate([block.values for block in blocks]),
        codes=[(s + row, c) for s, b in zip(starts, blocks, strict=False) for row, c in b.codes],
        texts={number: text for block in blocks for number, text in block.texts.items()},
        new_log=first.new_log,
        source=first.source,
        labels=np.concatenate(labels) if labels else None,
    )
