"""Logs as sheets: a bounded run of rows at a time, with the wanted columns alone."""

import csv
import io
import itertools
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from monitor.errors import UserError
from monitor.ground.logs.files import STDIN
from monitor.ground.logs.header import Header, find_layout, split

SHEET_CHARACTERS = 1 << 21
SHEET_CELLS = 1 << 18
HEAD_LINES = 200
LONGEST_LINE = 1 << 20
COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, pa.Array]
    lines: np.ndarray  # int64[rows]: each row's line in a text file, or its place in a table

    def __len__(self) -> int:
        return len(self.lines)


class Remarks:
    """What was skipped or assumed in one log: each kind once, with a count and its first line."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def add(self, what: str, line: int = 0, count: int = 1) -> None:
        self._counts[what] += count
        self._first.setdefault(what, line)

    def __iter__(self) -> Iterator[str]:
        for what, count in self._counts.items():
            line = self._first[what]
            where = f" (line {line})" if count == 1 else f" ({count} rows, from line {line})"
            yield what + (where if line else "")


class Source(ABC):
    header: Header
    bytes_read: Callable[[], int] = int  # of the file as stored, for progress bars

    @abstractmethod
    def sheets(self, places: Mapping[str, int], remarks: Remarks) -> Iterator[Sheet]:
        """The columns at `places`, under the names given there. Call it once."""


@contextmanager
def open_source(path: Path, wanted: Sequence[str] = ()) -> Iterator[Source]:
    """Whatever goes wrong while the log is open becomes an error that names it."""
    try:
        with sys.stdin.buffer if path == STDIN else path.open("rb") as file:
            if path.suffix.lower() in (".parquet", ".pq"):
                source: Source = ParquetSource(file)
            else:
                codec = COMPRESSION.get(path.suffix.lower())
                raw = pa.input_stream(file, compression=codec) if codec else file
                source = TextSource(io.TextIOWrapper(raw, "utf-8-sig", errors="replace"), wanted)
            if file.seekable():
                source.bytes_read = file.tell
            yield source
    except (UserError, OSError, csv.Error, pa.ArrowException) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


class TableSource(Source):
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.header = Header([name.strip() for name in table.schema.names])

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        return self._table.select(names).to_batches(SHEET_CELLS // len(names))

    def sheets(self, places: Mapping[str, int], remarks: Remarks) -> Iterator[Sheet]:
        stored = {name: self._table.schema.names[place] for name, place in places.items()}
        row = 1
        for batch in self._batches(list(set(stored.values()))):
            columns = {name: batch.column(column) for name, column in stored.items()}
            yield Sheet(columns, np.arange(row, row + len(batch)))
            row += len(batch)


class ParquetSource(TableSource):
    def __init__(self, file: object) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        super().__init__(self._file.schema_arrow.empty_table())

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        return self._file.iter_batches(SHEET_CELLS // len(names), columns=names, use_threads=False)


class TextSource(Source):
    """Cells come as text. Regular stretches go through Arrow; the rest is sifted row by row."""

    def __init__(self, file: TextIO, wanted: Sequence[str]) -> None:
        self._file = file
        head = list(itertools.islice(iter(self._line, ""), HEAD_LINES))
        layout = find_layout(head, wanted)
        self.header, self._separator, self._start = layout.header, layout.separator, layout.start
        self._head = "".join(head[layout.start :])
        self._titles = {tuple(split(line, self._separator)) for line in head[: layout.start]}
        again = [re.escape(line[:40]) for line in head[: layout.start] if line.strip()]
        self._irregular = re.compile("\n(?:" + "|".join([r'[ \t,;|"]*\n', "#", *again]) + ")")

    def _line(self) -> str:
        line = self._file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise UserError(f"not a table: a line is longer than {LONGEST_LINE} characters")
        return line

    def _stretches(self) -> Iterator[str]:
        text = self._head
        while text := text + self._file.read(SHEET_CHARACTERS) + self._line():
            if '"' in text and text.count('"') % 2:  # a quoted cell may run over several lines
                for line in itertools.islice(iter(self._line, ""), HEAD_LINES):
                    text += line
                    if line.count('"') % 2:
                        break
            yield text
            text = ""

    def sheets(self, places: Mapping[str, int], remarks: Remarks) -> Iterator[Sheet]:
        line = self._start + 1
        for text in self._stretches():
            if not text.endswith("\n"):
                text = self._finish(text, line, remarks)
            count = text.count("\n")
            if count:
                sheet = self._regular(text, places, np.arange(line, line + count))
                yield sheet or self._sifted(text, places, line, remarks)
            line += count

    def _finish(self, text: str, line: int, remarks: Remarks) -> str:
        """Ends the last line, or drops it if the recorder lost power while writing it."""
        end = text.rfind("\n") + 1
        last = split(text[end:].rstrip("\0\x1a"), self._separator)
        before = split(text[text.rfind("\n", 0, max(end - 1, 0)) + 1 : end], self._separator)
        if not any(last):
            return text[:end]
        whole = re.match(r"-?\d*", before[-1] if before else "")
        digits_lost = whole and last[-1].lstrip("-").isdigit() and len(last[-1]) < whole.end()
        if text.count('"', end) % 2 == 0 and (
            len(last) < len(before) or (len(last) == len(before) and digits_lost)
        ):
            remarks.add("skipped the last line, which is cut short", line + text.count("\n"))
            return text[:end]
        return text.rstrip("\0\x1a") + "\n"

    def _regular(self, text: str, places: Mapping[str, int], lines: np.ndarray) -> Sheet | None:
        if self._separator == " " or self._irregular.search("\n" + text):
            return None
        names = [str(place) for place in range(len(self.header.names))]
        types = {str(place): pa.string() for place in places.values()}
        data = text.encode()
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(data),
                pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pa.csv.ParseOptions(delimiter=self._separator),
                pa.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    include_columns=list(types),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(lines) or ('"' in text and f'{self._separator} "' in text):
            return None
        return Sheet({name: table[str(at)].chunk(0) for name, at in places.items()}, lines)

    def _sifted(self, text: str, places: Mapping[str, int], first: int, remarks: Remarks) -> Sheet:
        width, needed = len(self.header.names), max(places.values()) + 1
        reader = csv.reader(
            (line.strip(" ") + "\n" for line in text.split("\n")),
            delimiter=self._separator,
            skipinitialspace=True,
        )
        rows, lines, misfits, read = [], [], [], 0
        for cells in reader:
            line, span, read = first + read, reader.line_num - read, reader.line_num
            joined = "".join(cells).strip("\0 \t")
            if span > 20:
                raise UserError(f"line {line} opens a quotation that is not closed")
            if not joined or tuple(map(str.strip, cells)) in self._titles:
                continue
            if joined.startswith("#") and (len(cells) != width or joined.startswith("# ")):
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                misfits.append((line, len(cells)))
            elif len(cells) == needed < width and any(self.header.names[needed:]):
                misfits.append((line, len(cells)))  # its last cell may be cut
            else:
                rows.append(cells)
                lines.append(line)
        if len(misfits) > max(len(rows) // 20, 5 if rows else 0):
            line, count = misfits[0]
            raise UserError(
                f"line {line} has {count} cells but the header has {width}, "
                f"and {len(misfits) - 1} more lines do not fit either"
            )
        for line, _ in misfits:
            remarks.add(f"skipped what does not have the header's {width} cells", line)
        columns = {
            name: pa.array([row[place] or None for row in rows], pa.string())
            for name, place in places.items()
        }
        return Sheet(columns, np.array(lines, np.int64))
