"""The sections that the daemon alone reads."""

from pathlib import Path

from monitor.config.base import Section


class Bus(Section):
    sensors: tuple[str, ...] = ("tcp://127.0.0.1:5556",)
    alerts: str = "tcp://127.0.0.1:5557"
    catch_up: str | None = None


class State(Section):
    dir: Path = Path("state")
