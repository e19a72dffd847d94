"""Time columns as seconds: Unix time where they carry a date."""

import re
from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from monitor.config.base import SECONDS
from monitor.config.log import Log
from monitor.errors import UserError
from monitor.ground.logs.cells import Numbers, distinct, floats, is_text, matches, plain
from monitor.ground.logs.header import NO_READING, Header
from monitor.ground.logs.layouts import KNOWN, habits, title_dates
from monitor.ground.logs.sheets import Sheet, Source, is_stray

DAY = 86400.0
SERIAL_1970 = 25569  # the day number of 1970-01-01 in a spreadsheet
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
STAMP = (
    r"(?i)^(?P<date>.*?)(?:(?:^|[T\s,_]+)(?P<hour>\d+):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d))?(?P<fraction>[.,]\d+)?\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?P<named>[a-z]{1,4})?\s*(?P<zone>[-+]\d\d?(?::?\d\d)?)?)?$"
)
ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(Z|[-+]\d\d:\d\d)?"
DAY_AND_MONTH = re.compile(r"(\d\d?)([-/. ])(\d\d?)\2(?:\d\d|\d{4})")
UNIT_IN_NAME = re.compile(
    r"(?i)(?:^|time|stamp|[_ ])(?:(?P<ms>ms(?:ec)?s?|milli\w+)|(?P<us>[uµ]s(?:ec)?s?|micro\w+)"
    r"|(?P<ns>ns(?:ec)?s?|nano\w+))$"
)
PARTS = ("year", "month", "day", "hour", "min", "sec")
ZONES = {name: float(hours) * 3600 for hours, names in KNOWN["zones"].items() for name in names}


class AmbiguousDate(UserError):
    """Such as 01/02/2024, in a log with nothing to show which is the month."""


def usual_time_columns(header: Header, channels: Iterable[str] = ()) -> list[str]:
    """A channel is never the clock: T may be a temperature."""
    taken = [header.find(name) for name in channels]
    for names in KNOWN["clocks"]:
        if all(len(found) == 1 and found not in taken for found in map(header.find, names)):
            return list(names)
    return []


def is_dated(t: float) -> bool:
    """Whether a time is on the calendar (1980 or later), and not a count from some start."""
    return t > 315e6


def early(t: np.ndarray) -> float:
    """A time by which to order a log. The very first may be from a clock not yet set."""
    return float(t[min(len(t) // 2, 600)])


class Clock:
    """Reads the times of one log: NaN for a row with none, infinity for an unreadable one."""

    def __init__(self, columns: list[str], source: Source, log: Log, numbers: Numbers) -> None:
        self._columns, self._numbers, self._title = columns, numbers, source.title
        self.order: str | None = log.dates  # of day and month, once that is known
        self._habits = habits(source.title, source.header.names)
        unit = source.header.units[source.header.find(columns[0])[0]].lower() if columns else ""
        if spelled := re.match(r"(mm\W?dd)|dd\W?mm", unit):
            self._habits["dates"] = "month-first" if spelled[1] else "day-first"
        named = UNIT_IN_NAME.search(unit) or UNIT_IN_NAME.search("".join(columns[:1]))
        unit = log.time_unit or (named and named.lastgroup) or self._habits.get("time_unit", unit)
        # how many of the column's units make a second, once that is known
        self.scale = 1.0 if log.cycles else PER_SECOND.get(unit, 1 / SECONDS.get(unit, np.inf))
        self._in_parts = len(columns) in (3, 6) and all(
            part in name.lower() for part, name in zip(PARTS[-len(columns) :], columns, strict=True)
        )
        self._has_dates = self._serial = False
        self._start: float | None = None  # what is added to times of day, from the title's date
        self.wraps = False  # times of day with no date, which start again at midnight
        self.title_unsure = False

    def read(self, sheet: Sheet) -> np.ndarray:
        t = self._parts(sheet) if self._in_parts else self._read(sheet)
        if not self.wraps or not np.isfinite(t).any():
            return t
        if self._start is None:
            self._start = self._title_start(t[np.isfinite(t)][0])
        return t + self._start

    def _title_start(self, first: float) -> float:
        """By the title's time that is nearest the first row's; in UTC, if the title has both."""
        dates = title_dates(self._title)
        if not dates:
            return 0.0
        lines = np.zeros(len(dates), np.int64)
        try:
            stamps = self._stamps([pa.array([text for text, _ in dates])], lines)
        except UserError as error:
            self.title_unsure = isinstance(error, AmbiguousDate)
            why = error if self.title_unsure else "it is no date"
            self._numbers.remarks.add(f"did not use the title's {dates[0][0]!r}: {why}")
            return 0.0
        finally:
            self._has_dates, self.wraps = False, True
        timed = [":" in text for text, _ in dates]
        days = np.where(timed, np.round((stamps - first) / DAY) * DAY, stamps)
        nearest = int(np.argmin(np.where(timed, abs(days + first - stamps), DAY)))
        utc = next((at for at, (_, said) in enumerate(dates) if said and timed[at]), nearest)
        zone = round((stamps[utc] - stamps[nearest]) / 900) * 900 * timed[nearest]
        return float(days[nearest] + (zone if abs(zone) < DAY else 0))

    def _parts(self, sheet: Sheet) -> np.ndarray:
        """Hours, minutes and seconds in columns of their own, and perhaps the date's parts too."""
        *date, hour, minute, second = self._numbers.read(sheet, self._columns).T
        t = np.where((hour < 24) & (minute < 60), hour * 3600 + minute * 60 + second, np.nan)
        self.wraps = not date
        if date:
            year, month, day = date
            year = np.where(year < 100, year + 2000, year)
            valid = (abs(year - 2050) < 80) & (abs(month - 6.5) < 6) & (abs(day - 16) < 16)
            months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype("datetime64[M]")
            days = months.astype("datetime64[D]").astype(float) + day - 1
            t += np.where(valid, days * DAY, np.nan)
        return t

    def _read(self, sheet: Sheet) -> np.ndarray:
        columns = [plain(sheet.columns[name]) for name in self._columns]
        first = columns[0]
        if len(columns) == 1 and (
            pa.types.is_timestamp(first.type) or pa.types.is_duration(first.type)
        ):
            return floats(first.cast(pa.int64())) / PER_SECOND[first.type.unit]
        if len(columns) == 1 and not pa.types.is_temporal(first.type) and not _spells_time(first):
            t = self._numbers.read(sheet, self._columns)[:, 0]
            if is_text(first) and np.isnan(t).any():
                texts, places = distinct(first)
                written = np.array([not _is_blank(text) for text in texts])[places]
                t[np.isnan(t) & written] = np.inf
            return self._seconds(t)
        return self._stamps(
            [pc.utf8_trim_whitespace(c.cast(pa.string())) for c in columns], sheet.lines
        )

    def _seconds(self, t: np.ndarray) -> np.ndarray:
        known = t[np.isfinite(t)]
        if not self.scale and len(known):
            middle, steps = known[len(known) // 2], np.diff(known)
            # Unix time in milliseconds or finer is told by its size: it would lie past year 5000
            self.scale = next((s for s in PER_SECOND.values() if middle < 1e11 * s), 1.0)
            tiny = (steps > 0).any() and np.median(steps[steps > 0]) < 65 / DAY
            if tiny and SERIAL_1970 < middle < 3 * SERIAL_1970:
                self._serial = True
                self._numbers.remarks.add("took the times as a spreadsheet's day numbers")
        if self._serial:
            return np.round((t - SERIAL_1970) * DAY, 3)
        return t / (self.scale or 1.0)

    def _stamps(self, columns: list[pa.Array], lines: np.ndarray) -> np.ndarray:
        if (plainly := _iso_seconds(columns)) is not None:
            self._has_dates, self.wraps = True, False
            return plainly
        text = columns[0]
        if len(columns) > 1:  # a spreadsheet gives a date a time of its own
            text = pc.replace_substring_regex(text, r"[ T]0?0:00(:00(\.0*)?)?$", "")
            text = pc.binary_join_element_wise(text, *columns[1:], " ", null_handling="replace")
        parts = pc.extract_regex(pc.utf8_trim_whitespace(text), STAMP).flatten()
        days, hour, minute, second, fraction, half, named, zone = parts
        dates, places = distinct(days)
        hours, minutes, seconds = map(_digits, (hour, minute, second))
        fractions = np.nan_to_num(_digits(pc.replace_substring(fraction, ",", ".")))
        timed = ~np.isnan(hours)

        def fault(rows: np.ndarray, why: str) -> UserError:
            row = int(np.argmax(rows))
            return UserError(f"line {lines[row]}: the time {text[row].as_py()[:60]!r} {why}")

        self.order = self.order or _date_order(dates) or self._habit(dates)
        midnights, why = np.empty(len(dates)), {}
        for index, day in enumerate(dates):
            try:
                midnights[index] = self._midnight(day)
            except ValueError as error:
                midnights[index], why[index] = np.inf, str(error)
                if len(why) > len(lines) // 100 + 1:
                    raise fault(places == min(why), why[min(why)]) from None
        midnights = midnights[places]
        if not is_stray(unreadable := np.isinf(midnights)):
            raise fault(places == min(why), why[min(why)])
        self._has_dates |= bool(np.isfinite(midnights).any())
        self.wraps = not self._has_dates
        if self.wraps and (short := timed & np.isnan(seconds)).any():
            raise fault(short, "may be hours and minutes, or minutes and seconds: give h:mm:ss")

        halves, places = distinct(half)
        noon = np.array([{"a": 0, "p": 12}.get(h[:1].lower(), np.nan) for h in halves])[places]
        hours = np.where(np.isnan(noon), hours, hours % 12 + noon)
        zones, places = distinct(pc.if_else(pc.equal(zone, ""), named, zone))
        clock = hours * 3600 + minutes * 60 + np.nan_to_num(seconds)
        clock -= np.array([self._offset(z) for z in zones])[places]
        if not self.wraps:  # a date alone is its midnight, unless a time column is left blank
            clock = midnights + (clock if len(columns) > 1 else np.nan_to_num(clock))
        return np.where(unreadable, np.inf, clock + fractions)

    def _offset(self, zone: str) -> float:
        if zone.isalpha():
            if zone.upper() not in ZONES:
                self._numbers.remarks.add(f"took the time zone {zone!r} as UTC: give its offset")
            return ZONES.get(zone.upper(), 0.0)
        digits = zone[1:].replace(":", "")
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "")
        return (int(hours or 0) * 3600 + int(minutes or 0) * 60) * (-1 if zone[:1] == "-" else 1)

    def _habit(self, dates: list[str]) -> str | None:
        return self._habits.get("dates") if any(map(DAY_AND_MONTH.fullmatch, dates)) else None

    def _midnight(self, text: str) -> float:
        """The Unix time at which a date starts; NaN if the clock had not been set."""
        if _is_blank(text) or re.fullmatch(r"[-0_/.: ]*([-+]\d\d:\d\d)?", text):
            return np.nan
        if days := re.fullmatch(r"(\d{1,6}) days?", text):  # as a data frame writes a duration
            return int(days[1]) * DAY
        if ":" in text:
            raise ValueError("is not a time of day that can be read")
        if re.fullmatch(r"[3-6]\d{4}", text):  # a spreadsheet's day number, from 1982 to 2091
            return (int(text) - SERIAL_1970) * DAY
        day_first = False
        if found := DAY_AND_MONTH.fullmatch(text):
            if not self.order and int(found[1]) != int(found[3]):
                raise AmbiguousDate(
                    f"the date {text!r} could be read two ways: "
                    'set dates = "day-first" or dates = "month-first" under [log]'
                )
            day_first = self.order == "day-first"
        try:  # two defaults show up a text that lacks its year, month or day
            day, again = (
                parser.parse(text, default=datetime(year, n, n), dayfirst=day_first, ignoretz=True)
                for year, n in ((2000, 1), (2004, 3))
            )
        except (ValueError, OverflowError):
            raise ValueError("is neither seconds nor a date and time") from None
        if day != again:
            raise ValueError("lacks its year, month or day")
        if found and day.day != int(found[1 if day_first else 3]):
            raise ValueError(f"is not {self.order}, as the log's other dates or [log] say")
        return (day - datetime(1970, 1, 1)).total_seconds()


def _iso_seconds(columns: list[pa.Array]) -> np.ndarray | None:
    """The quick way, for columns that join into ISO 8601 on every row that has them all."""
    date, *rest = columns
    if len(rest) > 1:
        rest = [pc.binary_join_element_wise(*rest, "")]
    text = pc.binary_join_element_wise(date, *rest, " ")
    found = re.fullmatch(ISO, text[-1].as_py() or "")
    if not found or text.null_count != min(column.null_count for column in columns):
        return None
    try:
        return floats(text.cast(pa.timestamp("us", found[1] and "UTC")).cast(pa.int64())) / 1e6
    except pa.ArrowInvalid:
        return None


def _is_blank(text: str) -> bool:
    return text.lower() in NO_READING or bool(re.fullmatch(KNOWN["no_time"], text, re.IGNORECASE))


def _spells_time(column: pa.Array) -> bool:
    if not is_text(column):
        return False
    start = column.drop_null()[:1000]
    if matches(start[:1], rf"(?i)^\s*({KNOWN['no_time']})$").any():
        return True
    spelled = matches(start, r":|\d[-/T]\w|\..*\.|[a-zA-Z]{3}.*\d")
    return bool(2 * spelled.sum() > matches(start, r"\d").sum())


def _digits(column: pa.Array) -> np.ndarray:
    texts, places = distinct(column)
    return np.array([float(text or "nan") for text in texts])[places]


def _date_order(dates: list[str]) -> str | None:
    for found in filter(None, map(DAY_AND_MONTH.fullmatch, dates)):
        if found[2] == "-" and len(found[0]) <= 8:
            continue  # 24-03-05 may even start with its year
        if int(found[3]) > 12:
            return "month-first"
        if int(found[1]) > 12 or found[2] == ".":
            return "day-first"
    return None
