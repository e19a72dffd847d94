"""The section that describes recorded logs."""

from typing import Literal, Self

from pydantic import model_validator

from monitor.config.base import Duration, Section


class Log(Section):
    time: str | list[str] | None = None  # several columns are joined: date, time, UTC offset
    period: Duration | None = None  # between rows, for logs with no clock
    asset: str | None = None
    asset_from: Literal["file", "folder"] = "file"  # what names the asset, with no such column
    codes: str | None = None  # a text column of fault codes
    dates: Literal["day-first", "month-first"] | None = None  # needed only for the like of 01/02
    decimal: Literal[".", ","] | None = None  # needed only where 1,234 could be either

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if self.time and self.period:
            raise ValueError("give time or period, not both")
        if self.asset and self.asset_from == "folder":
            raise ValueError("give asset or asset_from, not both")
        return self

    @property
    def time_columns(self) -> list[str]:
        return [self.time] if isinstance(self.time, str) else list(self.time or ())
