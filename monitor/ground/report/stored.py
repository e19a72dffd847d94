"""A report's findings, from what the daemon stored."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, Protocol

from monitor.config import Config
from monitor.errors import UserError
from monitor.events import Event
from monitor.ground.report.findings import MOST_CHARTED, Findings, Flight, Rows
from monitor.ground.report.traces import chart


class Stored(Protocol):
    """The service's journal, as far as a report reads it."""

    @property
    def damaged(self) -> int: ...
    def events(self) -> Iterator[Event]: ...
    def flights(self) -> list[dict[str, Any]]: ...
    def resets(self) -> list[dict[str, Any]]: ...
    def kept(self, alert: str) -> Any: ...


def from_journal(config: Config, journal: Stored) -> Findings:
    findings = Findings("the journal")
    for event in journal.events():
        findings.add(event)
    _add_flights(findings, journal)
    for alert in findings.most_urgent()[:MOST_CHARTED]:
        try:
            kept = journal.kept(alert.first["id"])
        except UserError as error:
            findings.problems.append(f"The samples of {alert.first['id']}: {error}")
            continue
        if kept:
            rows = Rows(kept.t, kept.status, kept.values, kept.expected, kept.spread, kept.scores)
            alert.chart = chart(config, kept.names, rows, alert)
    if journal.damaged:
        findings.problems.append(f"{journal.damaged} damaged records of the journal are left out.")
    return findings


def _add_flights(findings: Findings, journal: Stored) -> None:
    """Alerts and resets find their flight by the sample counter, since clocks may restart."""
    flights: dict[str, list[tuple[int, Flight]]] = {}
    for record in journal.flights():
        keys = ("asset", "start", "end", "samples", "deviation", "residual")
        findings.flights.append(Flight(*(record[key] for key in keys)))
        flights.setdefault(record["asset"], []).append((record["sample"], findings.flights[-1]))

    def begun(asset: str, sample: int) -> int:
        return bisect_right(flights.setdefault(asset, []), sample, key=lambda pair: pair[0])

    for name, alert in findings.alerts.items():
        asset = alert.first["asset"]
        if count := begun(asset, alert.first["evidence"].get("sample", -1)):
            flights[asset][count - 1][1].alerts.append(name)
    for reset in journal.resets():
        asset, reason = reset["asset"], reset["reason"] or ""
        findings.resets.append((asset, reset["t"], reason))
        count = begun(asset, reset["sample"])
        for _, flight in flights[asset][count : count + 1]:
            flight.reset = reason
