"""What a report is made from, whether it comes from logs or from a journal."""

from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from monitor.events import Event, Severity

MOST_CHARTED = 200  # alerts; the others are listed without charts


@dataclass
class Flight:
    asset: str
    start: float
    end: float
    samples: int  # those that were judged
    deviation: dict[str, float]  # mean of observed less expected, in the channel's units
    residual: dict[str, float]  # the same, in spreads
    name: str = ""
    alerts: list[str] = field(default_factory=list)  # the ids of those raised in it
    reset: str | None = None  # the reason for a maintenance reset just before it


@dataclass
class Rows:
    """Consecutive samples of one asset, with what the monitor made of them."""

    t: np.ndarray
    status: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    spread: np.ndarray
    scores: np.ndarray


@dataclass
class Alert:
    events: list[Event]
    chart: dict[str, Any] | None = None
    flight: str = ""

    @property
    def first(self) -> Event:
        return self.events[0]

    @property
    def worst(self) -> Event:
        """The latest event of the highest severity among those that bring news."""
        news = [event for event in self.events if event["state"] in ("raised", "updated")]
        return max(reversed(news or self.events), key=_severity)

    @property
    def state(self) -> str:
        states = [event["state"] for event in self.events]
        if "cleared" in states:
            return "cleared"
        return next((s for s in reversed(states) if s in ("acknowledged", "shelved")), "open")

    @property
    def urgency(self) -> tuple[bool, int, float]:
        return self.state != "cleared", _severity(self.worst), self.first["t"]


def _severity(event: Event) -> int:
    return get_args(Severity).index(event["severity"])


@dataclass
class Findings:
    source: str
    alerts: dict[str, Alert] = field(default_factory=dict)  # by id
    flights: list[Flight] = field(default_factory=list)  # each asset's are oldest first
    resets: list[tuple[str, float | None, str]] = field(default_factory=list)  # asset, t, reason
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def add(self, event: Event) -> None:
        self.alerts.setdefault(event["id"], Alert([])).events.append(event)

    def most_urgent(self) -> list[Alert]:
        """Open before cleared, then by severity, then the latest first."""
        return sorted(self.alerts.values(), key=lambda alert: alert.urgency, reverse=True)
