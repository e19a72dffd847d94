"""What the columns of some logs hold."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.errors import UserError
from monitor.ground.init.vocabulary import sense_of, unit_ending
from monitor.ground.logs.cells import AmbiguousNumber, Numbers, decimal_mark, distinct, is_text
from monitor.ground.logs.header import NO_READING, Header, Hints, NoHeader, NoRows, fold, split_unit
from monitor.ground.logs.sheets import Remarks, Sheet, Source
from monitor.ground.logs.sources import open_source
from monitor.samples import category_number
from monitor.units import units_differ

LOGS_READ = 16  # of the others, the first rows alone
SHEETS_READ = 32  # among them all
RARE = "in too few logs"


@dataclass
class Sample:
    """The start of one log. The columns of its sheets are named by their places."""

    path: Path
    source: Source  # closed, but it keeps its header and title
    sheets: list[Sheet]

    @property
    def header(self) -> Header:
        return self.source.header

    @cached_property
    def decimal(self) -> str | None:
        cells = [c[:500] for sheet in self.sheets for c in sheet.columns.values() if is_text(c)]
        return decimal_mark(pc.utf8_trim_whitespace(pa.concat_arrays(cells))) if cells else None

    def part(self, names: Sequence[str]) -> list[Sheet]:
        places = self.header.locate(names)
        return [
            Sheet({name: sheet.columns[str(at)] for name, at in places.items()}, sheet.lines)
            for sheet in self.sheets
        ]

    def blank(self, name: str) -> list[Sheet]:
        """In place of a column that it lacks."""
        return [Sheet({name: pa.nulls(len(s), pa.float64())}, s.lines) for s in self.sheets]


@dataclass
class Column:
    name: str
    unit: str = ""
    # One for each row sampled, with NaN for no reading. A text stands as its category's number.
    values: np.ndarray = field(default_factory=lambda: np.zeros(0))
    texts: set[str] = field(default_factory=set)  # if it is not all numbers
    unusable: str = ""  # why it cannot be configured
    optional: bool = False  # some logs lack it, so it can be a channel and nothing else

    @property
    def everywhere(self) -> bool:
        """Whether it can be read in every log, as a time, an asset or the codes must be."""
        return not (self.unusable or self.optional)

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.values[np.isfinite(self.values) & (not self.texts)]

    @cached_property
    def steps(self) -> np.ndarray:
        return np.diff(self.numbers)


def take_samples(
    paths: Sequence[Path],
    columns: Sequence[str] | None,
    advance: Callable[[], None],
    complain: Callable[[str], None],
) -> list[Sample]:
    """A log with the commonest header comes first. Bad files are left out, if that leaves any."""
    samples: list[Sample] = []
    errors, count = [], SHEETS_READ // min(len(paths), LOGS_READ)
    for index, path in enumerate(paths):
        try:
            with open_source(path, Hints(columns or (), columns, sense_of)) as source:
                places = {str(at): at for at, name in enumerate(source.header.names) if name}
                wanted = index % -(-len(paths) // LOGS_READ) == 0 or not samples
                sheets = filter(None, source.sheets(places, Remarks(), small=not wanted))
                if not (first := list(itertools.islice(sheets, count if wanted else 1))):
                    raise NoRows("no rows below the header")
                samples.append(Sample(path, source, first if wanted else []))
        except UserError as error:
            errors.append(error)
        advance()
    if not samples:
        unnamed = next((error for error in errors if isinstance(error, NoHeader)), None)
        raise unnamed or UserError("\n".join(map(str, errors[:10])))
    samples, strangers = _alike(samples)
    for fault in errors:
        complain(f"left out {fault}")
    for stranger in strangers:
        complain(f"left out {stranger.path}: it has none of the columns of {samples[0].path}")
    if errors or strangers:
        complain("Move away each file that was left out, since `train` stops at it.")
    return samples


def _alike(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The logs, led by a typical one, and the files that share no column with it, such as notes."""
    counts = Counter(tuple(sample.header.names) for sample in samples)
    typical = max(samples, key=lambda s: (counts[tuple(s.header.names)], len(s.header.names)))
    header = typical.header
    names = [split_unit(name)[0] for name in (*header.names, *header.aliases) if name]
    alike = [typical]
    strangers: list[Sample] = []
    for sample in samples:
        if sample is not typical:
            (alike if any(map(sample.header.find, names)) else strangers).append(sample)
    return alike, strangers


def profile_columns(samples: Sequence[Sample]) -> list[Column]:
    """The first log's columns, each under the shortest name that finds it in the most logs.

    Those that only other logs have come last.
    """
    first = samples[0].header
    columns = []
    for place, (name, alias) in enumerate(zip(first.names, first.aliases, strict=True)):
        spellings = [split_unit(alias)[0], split_unit(name)[0], name]
        own = [s for s in spellings if fold(s) and first.find(s) == [place]]
        found = {s: [len(sample.header.find(s)) for sample in samples] for s in own}
        logs = {s: sum(counts) for s, counts in found.items() if max(counts) == 1}
        best = max(logs, key=logs.__getitem__, default=name)
        if 2 * logs.get(best, 0) > len(samples):
            columns.append(_profile(best, samples))
        elif name:
            columns.append(Column(best, unusable=RARE if logs else "named twice"))
    others = dict.fromkeys(split_unit(name)[0] for s in samples for name in s.header.names if name)
    return columns + [Column(name, unusable=RARE) for name in others if not first.find(name)]


def _profile(name: str, samples: Sequence[Sample]) -> Column:
    units = [sample.header.units[at] for sample in samples for at in sample.header.find(name)]
    unit = next(filter(None, units), unit_ending(name)[1]).replace("\ufffd", "")
    column = Column(name, "" if unit.isdigit() else unit, optional=len(units) < len(samples))
    if any(units_differ(column.unit, unit) for unit in units):
        column.unusable = "in different units in different logs"
    parts = [
        sample.part([name]) if sample.header.find(name) else sample.blank(name)
        for sample in samples
    ]
    try:
        readers = [Numbers(sample.decimal, Remarks()) for sample in samples]
        read = [n.read(s, [name]) for n, part in zip(readers, parts, strict=True) for s in part]
        column.values = np.concatenate([np.zeros(0), *(values[:, 0] for values in read)])
    except AmbiguousNumber:
        column.unusable = "a mark that may be of decimals or thousands (set decimal under [log])"
    except pa.ArrowException:
        column.unusable = "neither numbers nor text"
    except UserError:
        for sheet in itertools.chain(*parts):
            if sheet.columns[name].type.num_fields == 0:
                texts, places = distinct(sheet.columns[name])
                column.texts.update(texts)
                numbers = np.array([category_number(text) for text in texts])[places]
                column.values = np.append(column.values, numbers)
        column.texts = {text for text in column.texts if text.lower() not in NO_READING}
    return column
