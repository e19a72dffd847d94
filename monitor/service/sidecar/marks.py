"""What people have done about open alerts: acknowledged them, or shelved them for a time."""

import time
from typing import Any

from monitor.alert_state import Acknowledgement, Marks, Shelf
from monitor.events import Event


class OpenMarks:
    """Marks ride in the evidence of an alert's later events, for as long as they are in force."""

    def __init__(self) -> None:
        self._by_asset: dict[str, dict[str, Marks]] = {}  # by asset, then by alert

    def of(self, event: Event) -> Marks:
        return self._by_asset.get(event["asset"], {}).get(event["id"], Marks())

    def mark(self, last: Event, t: float, note: str, shelf_seconds: float | None) -> Event:
        """Acknowledge an alert, or shelve it, and return the event that says so."""
        event = self.show(last)
        event["t"] = t
        if shelf_seconds is None:
            event["state"], event["evidence"]["acknowledged"] = "acknowledged", time.time()
        else:
            event["state"] = "shelved"
            event["evidence"]["shelved_until"] = time.time() + shelf_seconds
        if note:
            event["evidence"]["note"] = note
        self._take(event)
        return event

    def review(self, event: Event) -> Event | None:
        """An event from the second stage as it is to be published; None while it is shelved."""
        if event["id"] not in self._by_asset.get(event["asset"], ()):
            return event
        return None if self._take(event).shelf else self.show(event)

    def show(self, event: Event) -> Event:
        """A copy of an event with its alert's marks."""
        shown = event.copy()
        shown["evidence"] = event["evidence"] | _evidence(self.of(event))
        return shown

    def expire(self) -> list[str]:
        """Take alerts whose time is up off the shelf, and return their ids."""
        now, expired = time.time(), []
        for alerts in self._by_asset.values():
            for alert, marks in alerts.items():
                if marks.at(now) != marks:
                    alerts[alert] = marks.at(now)
                    expired.append(alert)
        return expired

    def forget(self, asset: str) -> None:
        self._by_asset.pop(asset, None)

    def snapshot(self, asset: str) -> dict[str, Any]:
        return {
            alert: {
                "rank": marks.rank,
                "escalation": marks.escalation,
                "shown": _evidence(marks),
                "notes": [
                    mark.note if mark else "" for mark in (marks.acknowledgement, marks.shelf)
                ],
            }
            for alert, marks in self._by_asset.get(asset, {}).items()
        }

    def restore(self, asset: str, snapshot: dict[str, Any]) -> None:
        alerts = self._by_asset[asset] = {}
        for alert, saved in snapshot.items():
            shown, notes = saved["shown"], saved.get("notes", ("", ""))
            seen, until = shown.get("acknowledged"), shown.get("shelved_until")
            alerts[alert] = Marks(
                None if seen is None else Acknowledgement(seen, notes[0]),
                None if until is None else Shelf(until, notes[1]),
                saved["rank"],
                saved.get("escalation", 0),
            )

    def _take(self, event: Event) -> Marks:
        marks, alerts = self.of(event).after(event), self._by_asset.setdefault(event["asset"], {})
        if marks.acknowledgement or marks.shelf:
            alerts[event["id"]] = marks
        else:
            alerts.pop(event["id"], None)
        return marks


def _evidence(marks: Marks) -> dict[str, float]:
    times = {"acknowledged": marks.acknowledgement, "shelved_until": marks.shelf}
    return {key: mark[0] for key, mark in times.items() if mark}
