"""The section that describes recorded logs."""

from monitor.config.base import Duration, Section


class Log(Section):
    time: str | list[str] | None = None
    period: Duration | None = None
    asset: str | None = None
    codes: str | None = None
