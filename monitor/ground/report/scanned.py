"""A report's findings, gathered while logs are scanned."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from monitor.config import Config
from monitor.detect.second_stage import Assessment
from monitor.events import Event
from monitor.ground.maintenance import Maintenance
from monitor.ground.report.alert_charts import AFTER, BEFORE, alert_charts
from monitor.ground.report.findings import MOST_CHARTED, Findings, most_urgent
from monitor.ground.scan.job import Outcome
from monitor.ground.trend import find_trends
from monitor.ground.trend.sources import FlightTap, from_logs
from monitor.service.store.journal import Frames
from monitor.trend.summary import Summary

HISTORY_FRAMES, HISTORY_CELLS = 4000, 8_000_000  # the second is shared among a log's assets


@dataclass
class _Track:
    history: deque[Frames] = field(default_factory=deque)
    count: int = 0  # of frames so far
    # Alerts that have no chart yet: the count when each was raised, and its events.
    waiting: dict[str, tuple[int, list[Event]]] = field(default_factory=dict)


class ReportTap:
    """Summarises a log's flights, and charts each alert once enough frames have followed it."""

    def __init__(self, config: Config) -> None:
        self._config, self._flights = config, FlightTap(config)
        self._tracks: dict[str, _Track] = {}
        self._charts: dict[str, Any] = {}

    def add(self, sheet: list[tuple[Assessment, np.ndarray]]) -> None:
        self._flights.add(sheet)
        for assessed, _ in sheet:
            s = assessed.scored
            track = self._tracks.setdefault(s.asset, _Track())
            frames = Frames(s.t, s.status, s.values, s.expected, s.spread, assessed.scores)
            track.history.append(frames)
            for event in assessed.events:
                if event["state"] == "raised":
                    frame = int(np.searchsorted(s.row, event["evidence"]["sample"] - s.first))
                    track.waiting[event["id"]] = track.count + frame, []
                if event["id"] in track.waiting:
                    track.waiting[event["id"]][1].append(event)
            track.count += len(s.t)
            ripe = [a for a, (raised, _) in track.waiting.items() if track.count > raised + AFTER]
            self._chart(track, ripe)
            self._trim(track)

    def finish(self) -> tuple[list[Summary], dict[str, Any]]:
        for track in self._tracks.values():
            self._chart(track, list(track.waiting))
        return self._flights.finish(), self._charts

    def _chart(self, track: _Track, alerts: list[str]) -> None:
        if alerts:
            config = self._config
            frames = Frames(*map(np.concatenate, zip(*track.history, strict=True)))
            for alert in alerts:
                raised, events = track.waiting.pop(alert)
                decided = raised - track.count + len(frames.t)
                self._charts[alert] = alert_charts(config, config.names, frames, events, decided)

    def _trim(self, track: _Track) -> None:
        fair = HISTORY_CELLS // (len(self._tracks) * len(self._config.names))
        wanted = max(min(HISTORY_FRAMES, fair), BEFORE)
        if track.waiting:
            wanted += track.count - min(raised for raised, _ in track.waiting.values())
        spare = sum(len(frames.t) for frames in track.history) - wanted
        while spare >= len(track.history[0].t):
            spare -= len(track.history.popleft().t)
        if spare > 0:  # a copy, so that the rest of a large block is freed
            track.history[0] = Frames(*(array[spare:].copy() for array in track.history[0]))


def scanned_findings(
    config: Config,
    source: str,
    outcomes: Iterable[Outcome],
    maintenance: Sequence[Maintenance] = (),
) -> Findings:
    """The findings of a scan that had a `ReportTap`."""
    events: list[Event] = []
    charts: dict[str, Any] = {}
    tapped, problems, remarks = [], [], []
    for outcome in outcomes:
        events += outcome.events
        remarks += outcome.remarks
        problems += [outcome.error] if outcome.error else []
        for flights, drawn in outcome.kept:
            tapped.append((outcome.path, flights))
            charts |= drawn
        if len(charts) > 5 * MOST_CHARTED:
            urgent = (alert.first["id"] for alert in most_urgent(events)[: 2 * MOST_CHARTED])
            charts = {alert: charts.get(alert) for alert in urgent}
    alerts = most_urgent(events)
    for alert in alerts[:MOST_CHARTED]:
        alert.chart = charts.get(alert.first["id"])
    trends = find_trends(config, from_logs(tapped), maintenance)
    return Findings(source, trends, alerts, problems, remarks)
