"""Delimited text as sheets."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from monitor.errors import UserError
from monitor.ground.logs.header import Hints, find_layout, split
from monitor.ground.logs.sheets import HEAD_LINES, Remarks, Sheet, Source

SHEET_CHARACTERS = 1 << 21
LONGEST_LINE = 1 << 20
TOTALS = re.compile(r'(?i)(?<=\n)"?((grand )?totals?|sum|average|mean):?"?[\t,;|].*\s*\Z')
FOOT_CHARACTERS = 1 << 13
BLANK_CELLS = [" " * width for width in range(24)]
FILLERS = ' \t,;|"'  # a line of these alone is blank


class TextSource(Source):
    """Regular stretches go through Arrow; the rest is sifted row by row."""

    def __init__(self, file: TextIO, hints: Hints) -> None:
        self._file = file
        head = list(itertools.islice(iter(self._line, ""), HEAD_LINES))
        layout = find_layout(head, hints)
        self.header, self._separator, self._start = layout.header, layout.separator, layout.start
        self.title = layout.title
        self.semicolons = layout.separator == ";"
        self._head = "".join(head[layout.start :])
        self._titles = {tuple(split(line, self._separator)) for line in head[: layout.start]}
        marks = ["#", *(line[:40] for line in head[: layout.start] if line.strip())]
        starts = "|".join([f"[{FILLERS}]*\n", *map(re.escape, marks)])
        self._irregular = re.compile(f"\n(?:{starts})")
        self._suspect = np.zeros(256, bool)  # the bytes with which such a line may start
        self._suspect[[start.encode()[0] for start in (*FILLERS, "\n", *marks)]] = True

    def _line(self) -> str:
        line = self._file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise UserError(f"not a table: a line is longer than {LONGEST_LINE} characters")
        return line

    def _stretches(self, size: int) -> Iterator[str]:
        text = self._head
        while text := text + self._file.read(size) + self._line():
            if '"' in text and text.count('"') % 2:  # a quoted cell may run over several lines
                for line in itertools.islice(iter(self._line, ""), HEAD_LINES):
                    text += line
                    if line.count('"') % 2:
                        break
            yield text
            text = ""

    def sheets(
        self, places: Mapping[str, int], remarks: Remarks, small: bool = False
    ) -> Iterator[Sheet]:
        line = self._start + 1
        for text in self._stretches(SHEET_CHARACTERS // 64 if small else SHEET_CHARACTERS):
            if not text.endswith("\n"):
                text = self._finish(text, max(places.values()), line, remarks)
            data = np.frombuffer(text.encode(), np.uint8)
            ends = np.flatnonzero(data == ord("\n"))
            regular = len(ends) and self._is_regular(text, data[np.append(0, ends[:-1] + 1)])
            while totals := TOTALS.search(text, max(len(text) - FOOT_CHARACTERS, 0)):
                text, regular = text[: totals.start()], False
                remarks.add("skipped a row of totals", line + text.count("\n"))
            if len(ends):
                lines = np.arange(line, line + len(ends))
                sheet = self._regular(data, '"' in text, places, lines) if regular else None
                yield sheet or self._sifted(text, places, line, remarks)
            line += len(ends)

    def _finish(self, text: str, furthest: int, line: int, remarks: Remarks) -> str:
        """Ends the last line, or drops it if the recorder lost power while writing it."""
        end = text.rfind("\n") + 1
        last = split(text[end:].rstrip("\0\x1a"), self._separator)
        before = split(text[text.rfind("\n", 0, max(end - 1, 0)) + 1 : end], self._separator)
        if not any(last):
            return text[:end]
        digits_lost = (
            len(last) == len(before) == furthest + 1
            and last[-1].isdigit()
            and re.match(rf"\d{{{len(last[-1]) + 1}}}", before[-1])
        )
        if text.count('"', end) % 2 == 0 and (len(last) < len(before) or digits_lost):
            remarks.add("skipped the last line, which is cut short", line + text.count("\n"))
            return text[:end]
        return text.rstrip("\0\x1a") + "\n"

    def _is_regular(self, text: str, initials: np.ndarray) -> bool:
        """`initials` has the first byte of each line."""
        if self._separator == " " or ('"' in text and f'{self._separator} "' in text):
            return False
        return not (self._suspect[initials].any() and self._irregular.search("\n" + text))

    def _regular(
        self, data: np.ndarray, quoted: bool, places: Mapping[str, int], lines: np.ndarray
    ) -> Sheet | None:
        table = self._parsed(data, quoted, places)
        if table is None and self.numeric:
            numeric, self.numeric = self.numeric, ()
            if (table := self._parsed(data, quoted, places)) is None:
                self.numeric = numeric  # the numbers were not at fault
        if table is None or len(table) != len(lines):
            return None
        return Sheet({name: table[str(at)].chunk(0) for name, at in places.items()}, lines)

    def _parsed(self, data: np.ndarray, quoted: bool, places: Mapping[str, int]) -> pa.Table | None:
        names = [str(place) for place in range(len(self.header.names))]
        types = {str(at): pa.float64() for at in places.values()}
        types |= {str(at): pa.string() for name, at in places.items() if name not in self.numeric}
        try:
            return pa.csv.read_csv(
                pa.py_buffer(data),
                pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pa.csv.ParseOptions(delimiter=self._separator, quote_char=quoted and '"'),
                pa.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    include_columns=list(types),
                    null_values=BLANK_CELLS,
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None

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
