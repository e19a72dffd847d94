"""The section that describes recorded logs."""

from typing import Literal, Self

from pydantic import model_validator

from monitor.config.base import Duration, Section


class Log(Section):
    time: str | list[str] | None = None  # several columns are joined: date, time, UTC offset
    period: Duration | None = None  # between rows, for logs with no clock
    asset: str | None = None
    codes: str | None = None  # a text column of fault codes
    dates: Literal["day-first", "month-first"] | None = None  # needed only for the like of 01/02
    decimal: Literal[".", ","] | None = None  # needed only where 1,234 could be either

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.time and self.period:
            raise ValueError("give time or period, not both")
        return self

    @property
    def time_columns(self) -> list[str]:
        return [self.time] if isinstance(self.time, str) else list(self.time or ())
