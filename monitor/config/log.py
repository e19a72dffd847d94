"""The section that describes recorded logs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from monitor.config.base import Duration, Section


class Log(Section):
    time: str | list[str] | None = None  # several columns are joined: date, time, UTC offset
    period: Duration | None = None  # between rows, for logs with no clock
    cycles: str | None = None  # counts flights, in a log with a row for each; `t` is then its value
    time_unit: Literal["s", "ms", "us", "ns"] | None = None  # of a time column of plain numbers
    timer: str | None = None  # counts from each power-on, and fills the blanks of `time`
    columns: list[str] | None = Field(default=None, min_length=1)  # for logs with no header
    optional: tuple[str, ...] = ()  # channels that a log may lack
    asset: str | None = None
    asset_from: Literal["file", "folder", "header"] = "file"  # with no such column
    codes: str | None = None  # a text column of fault codes
    dates: Literal["day-first", "month-first"] | None = None  # needed only for the like of 01/02
    decimal: Literal[".", ","] | None = None  # needed only where 1,234 could be either

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        clocks = [key for key in ("time", "period", "cycles") if getattr(self, key)]
        if len(clocks) > 1:
            raise ValueError(f"give {clocks[0]} or {clocks[1]}, not both")
        if (self.timer or self.time_unit) and not self.time:
            raise ValueError("timer and time_unit go with time, so give that too")
        if self.asset and self.asset_from != "file":
            raise ValueError("give asset or asset_from, not both")
        return self

    @property
    def time_columns(self) -> list[str]:
        return [self.time] if isinstance(self.time, str) else list(self.time or ())
