"""Sensor messages, checked and gathered into one block for each asset."""

import math
import operator
import struct
from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor import wire
from monitor.config import Config
from monitor.names import fold
from monitor.samples import NO_SEQ, Block, category_number
from monitor.service.ingest.decoding import (
    MAX_LAYOUTS,
    UNREADABLE,
    Refused,
    decode,
    plain_packed,
    plain_sample,
)
from monitor.service.ingest.merge import Merge
from monitor.service.ingest.stamps import Stamps

Reject = Callable[[str, str], None]  # takes a reason and a line of detail
Confirm = Callable[[], None]  # tells a publisher that all it sent before its sync is safe
NO_COLUMN = -1
MAX_UNMATCHED = 1024  # names, for each asset
MAX_REMEMBERED = 2**14  # names in all. Past it they are forgotten, and learned again as they come


class _Columns(dict[str, int]):
    """The column of each name on the bus. A spelling that fits two channels matches neither."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: column for column, name in enumerate(names)}
        fits = Counter(map(fold, names))
        self._folded = {
            fold(n): c for n, c in self._exact.items() if fold(n) and fits[fold(n)] == 1
        }

    def __missing__(self, name: str) -> int:
        if len(self) >= MAX_REMEMBERED:
            self.clear()
        column = self._exact.get(name, self._folded.get(fold(name), NO_COLUMN))
        if len(name) <= wire.MAX_TEXT:
            self[name] = column
        return column


class _Layout(NamedTuple):
    """How the names in a packed message fit the channels."""

    sources: np.ndarray | None  # each channel's place among the names; None if it is its column
    absent: np.ndarray  # the columns that have none
    unmatched: frozenset[str]


class _Rows:
    """A block in the making."""

    __slots__ = ("asset", "codes", "feed", "new_log", "seq", "t", "texts", "unmatched", "values")

    def __init__(self, asset: str, feed: int, new_log: bool) -> None:
        self.asset, self.feed, self.new_log = asset, feed, new_log
        self.t, self.seq, self.values = array("d"), array("q"), array("d")
        self.codes: list[tuple[int, str]] = []
        self.texts: dict[float, str] = {}
        self.unmatched: set[str] = set()

    def block(self) -> Block:
        values = np.frombuffer(self.values).reshape(len(self.t), -1)
        t, seq = np.frombuffer(self.t), np.frombuffer(self.seq, np.int64)
        return Block(self.asset, t, values, seq, self.codes, self.texts, self.new_log)


class Reader:
    """The loop drains its feeds into this, then calls `take(syncs)`; and again within `wait`."""

    def __init__(self, config: Config, reject: Reject) -> None:
        self._reject = reject
        self._names, self._categories = config.names, config.categories
        numbers = (*config.monitored, *config.conditions)
        self._first_category, self._width = len(numbers), len(config.names)
        self._columns = _Columns(config.names)
        self._layout = lru_cache(MAX_LAYOUTS)(self._lay_out)
        self._last: tuple[list[str], _Layout] = [], self._layout()
        self._packing: set[int] = set()  # the publishers whose last message was packed
        self._pick, self._pick_categories = _picker(numbers), _picker(config.categories)
        self._pack = struct.Struct(f"{len(numbers)}d").pack
        self._blank = array("d", [math.nan] * self._width)
        self._feeds = config.bus.sensors
        self._open: list[dict[bytes, _Rows]] = [{} for _ in self._feeds]
        self._started: list[_Rows] = []
        self._unmatched: dict[str, set[str]] = {}
        self._remembered = 0
        self._stamps = Stamps(2 * config.service.max_assets * len(self._feeds))
        self._merge = Merge(config.bus.silence, config.service.max_assets)
        self._asked: dict[Confirm, int] = {}  # since the last take, each with its publisher
        self._deferred: list[tuple[Confirm, int, float]] = []
        self.unresolved: set[str] = set()  # the feeds' host names that have no address

    @property
    def wait(self) -> float:
        """Seconds within which to call `take` though nothing arrives. Infinite if none is held."""
        return self._merge.wait

    def is_full(self, feed: int) -> bool:
        """Whether a publisher is so far ahead of another that it should not be read for now."""
        return len(self._feeds) > 1 and self._merge.is_full(feed)

    def unmatched(self, asset: str) -> set[str]:
        """Names that arrived and match no channel. Those beside a whole row may be left out."""
        return set(self._unmatched.get(asset, ()))

    def problems(self) -> dict[str, str]:
        """What is wrong now, by kind."""
        problems = {"coarse time": self._stamps.problem}
        if self.unresolved:
            problems["host name"] = f"no address is known for {', '.join(sorted(self.unresolved))}"
        return {kind: text for kind, text in problems.items() if text}

    def read(self, topic: bytes, payload: Any, feed: int = 0) -> int:
        """Take in one message, which may be any buffer. Returns how many rows it gave."""
        if feed in self._packing:
            if packed := plain_packed(payload):
                return self._add_packed(topic, packed, feed)
            self._packing.remove(feed)
        try:
            sample: wire.Sample[Any] = plain_sample(payload)
        except UNREADABLE:
            return self._read_unusual(topic, payload, feed)
        return self._add(topic, sample, feed, True)

    def sync(self, confirm: Confirm, feed: int) -> None:
        """Note whose confirmation this is, so that `take` can keep it behind that feed's rows."""
        self._asked[confirm] = feed

    def take(self, syncs: list[Confirm] | None = None) -> list[Block]:
        """The rows that were read, with those of an asset's publishers merged in order of `t`.

        Given the list that the feeds' `drain` filled, it may hold back rows that are ahead of
        another publisher's. It then takes their confirmations out of the list, and puts them in
        that of the call that gives the rows. Without a list, it gives every row.
        """
        arrived = []
        for rows in self._started:
            if rows.t:
                arrived.append((rows.feed, block := rows.block()))
                self._stamps.note(block, rows.feed)
            if rows.unmatched:
                self._remember(rows)
        self._started.clear()
        for opened in self._open:
            opened.clear()
        asked, self._asked = self._asked, {}
        if len(self._feeds) == 1:
            return [block for _, block in arrived]
        blocks = self._merge.exchange(arrived, hold=syncs is not None)
        if syncs is not None and (asked or self._deferred):
            self._deferred += [(call, feed, self._merge.waited) for call, feed in asked.items()]
            waiting, self._deferred = self._deferred, []
            syncs[:] = [call for call in syncs if call not in asked]
            for call, feed, when in waiting:
                if self._merge.holds(feed, when):
                    self._deferred.append((call, feed, when))
                else:
                    syncs.append(call)
        return blocks

    def _add(self, topic: bytes, sample: wire.Sample[Any], feed: int, checked: bool) -> int:
        """`checked` says that each reading is a float, text or None."""
        rows = self._open[feed].get(topic)
        if (rows is None or sample.new_log) and not (rows := self._start(topic, sample, feed)):
            return 0
        values = sample.values
        if checked and len(values) >= self._width:
            try:
                row = self._pack(*self._pick(values))
                if self._categories:
                    row += self._category_cells(rows, self._pick_categories(values))
                rows.values.frombytes(row)
            except (KeyError, struct.error):
                return self._add(topic, replace(sample, new_log=False), feed, False)
        elif not self._gather(rows, values):
            return 0
        if sample.codes:
            rows.codes += [(len(rows.t), str(code)) for code in sample.codes]
        rows.t.append(sample.t)
        rows.seq.append(NO_SEQ if sample.seq is None else sample.seq)
        return 1

    def _gather(self, rows: _Rows, values: Mapping[str, Any]) -> bool:
        """A row with holes or retyped names. One mistyped reading must not blind the others."""
        table, start, wrong, numbers = rows.values, len(rows.values), None, 0
        table.extend(self._blank)
        for name, value in values.items():
            column = self._columns[name]
            if column == NO_COLUMN:
                rows.unmatched.add(name)
            elif value is None or (name != (own := self._names[column]) and own in values):
                continue
            elif column >= self._first_category:
                table[start + column] = self._category(rows, name, value)
            elif type(value) is float or type(value) is int:
                table[start + column] = value
                numbers += 1
            else:
                wrong = own
        if wrong:
            self._reject("mistyped_value", f"{rows.asset}: {wrong} is not a number")
            if not numbers:
                del table[start:]
                return False
        return True

    def _category_cells(self, rows: _Rows, values: Sequence[object]) -> bytes:
        pairs = zip(self._categories, values, strict=True)
        return array("d", [self._category(rows, name, value) for name, value in pairs]).tobytes()

    def _category(self, rows: _Rows, name: str, value: object) -> float:
        if type(value) is int or (type(value) is float and value.is_integer()):
            value = str(int(value)) if abs(value) <= 2**53 else value
        if isinstance(value, str) and len(value) <= wire.MAX_TEXT:
            number = category_number(value)
            rows.texts[number] = value
            return number
        if value is not None and value == value:
            self._reject("mistyped_value", f"{rows.asset}: {name} is not short text or whole")
        return math.nan

    def _start(
        self, topic: bytes, first: wire.Sample[Any] | wire.Packed, feed: int
    ) -> _Rows | None:
        asset = wire.asset_of(topic)
        if asset is None:
            self._reject("bad_topic", f"{_name(topic)} is not sensors/<asset>/")
            return None
        rows = self._open[feed][topic] = _Rows(asset, feed, bool(first.new_log))
        self._started.append(rows)
        return rows

    def _read_unusual(self, topic: bytes, payload: Any, feed: int) -> int:
        try:
            message = decode(payload)
        except Refused as refused:
            reason, detail = refused.args
            self._reject(reason, f"{_name(topic)}: {detail}")
            return 0
        if isinstance(message, wire.Packed):
            self._packing.add(feed)
            return self._add_packed(topic, message, feed)
        return self._add(topic, message, feed, False)

    def _add_packed(self, topic: bytes, packed: wire.Packed, feed: int) -> int:
        count = len(packed.t) // 8
        rows = self._open[feed].get(topic)
        if (rows is None or packed.new_log) and not (rows := self._start(topic, packed, feed)):
            return 0
        rows.values.frombytes(self._cells(rows, packed, count))
        if packed.codes:
            codes = sorted(packed.codes, key=operator.itemgetter(0))
            rows.codes += [(len(rows.t) + row, str(code)) for row, code in codes]
        rows.t.frombytes(packed.t)
        if packed.seq is None:
            rows.seq += array("q", [NO_SEQ]) * count
        else:
            rows.seq.frombytes(np.arange(packed.seq, packed.seq + count).tobytes())
        return count

    def _cells(self, rows: _Rows, packed: wire.Packed, count: int) -> bytes:
        """A packed message's readings as float64[rows, channels]."""
        if packed.channels is not self._last[0]:  # decoding gives the same list for the same names
            self._last = packed.channels, self._layout(*packed.channels)
        sources, absent, unmatched = self._last[1]
        rows.unmatched |= unmatched
        if packed.categories:
            rows.unmatched |= self._layout(*packed.categories).unmatched
        if sources is None and packed.dtype == "f8" and not self._categories:
            return packed.values
        table = np.frombuffer(packed.values, "<" + packed.dtype).reshape(count, -1)
        if sources is not None:
            table = table.take(sources, 1) if table.size else np.empty((count, self._width))
            table[:, absent] = math.nan
        with np.errstate(invalid="ignore"):  # widening a signalling NaN
            table = table.astype(float)
        places = self._locate(list(packed.categories))
        texts = dict(zip(places, packed.categories.values(), strict=True))
        for column, name in enumerate(self._categories, self._first_category):
            entries = texts.get(column) or table[:, column].tolist()
            table[:, column] = [self._category(rows, name, entry) for entry in entries]
        return table.tobytes()

    def _lay_out(self, *names: str) -> _Layout:
        places = {column: place for place, column in enumerate(self._locate(names))}
        sources = np.array([places.get(column, NO_COLUMN) for column in range(self._width)])
        return _Layout(
            None if np.array_equal(sources, range(len(names))) else sources,
            np.flatnonzero(sources == NO_COLUMN),
            frozenset(name for name in names if self._columns[name] == NO_COLUMN),
        )

    def _locate(self, names: Sequence[str]) -> list[int]:
        """Each name's column. A channel's own spelling wins over any other beside it."""
        given = set(names)
        return [
            NO_COLUMN if name != self._names[column] and self._names[column] in given else column
            for name, column in zip(names, map(self._columns.__getitem__, names), strict=True)
        ]

    def _remember(self, rows: _Rows) -> None:
        if self._remembered >= MAX_REMEMBERED:
            self._unmatched, self._remembered = {}, 0
        known = self._unmatched.get(rows.asset, set())
        fresh = [name for name in rows.unmatched - known if len(name) <= wire.MAX_TEXT]
        if fresh := fresh[: MAX_UNMATCHED - len(known)]:
            self._unmatched[rows.asset] = known.union(fresh)
            self._remembered += len(fresh)


def _picker(names: Sequence[str]) -> Callable[[Any], Any]:
    if len(names) > 1:
        return operator.itemgetter(*names)
    return lambda values: [values[name] for name in names]


def _name(topic: bytes) -> str:
    return topic[: 2 * wire.MAX_NAME_BYTES].decode(errors="backslashreplace")
