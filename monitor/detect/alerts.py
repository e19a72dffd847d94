"""The alert lifecycle: one incident is one alert, and only news makes an event."""

from dataclasses import dataclass, field
from typing import Any

from kernels.screen import layout as at
from monitor.detect.finding import Finding
from monitor.errors import printable
from monitor.events import SUMMARY_LENGTH, Event, Kind, Severity

SEVERITIES: tuple[Severity, ...] = ("advisory", "caution", "warning")
NEWS_SCORE, CAUTION_SCORE = 1.5, 3.0
LEADERS = 3  # an anomaly's new channel is news once it is strong, and among this many
MOST_CHANNELS = 32  # named in one event
SURE_DIAGNOSIS, DIAGNOSIS_REPORTS = 0.6, 2  # what it takes to change a diagnosis
ORPHAN_ROWS = 256  # after a restart, the first stage has this long to confirm a finding

Diagnosis = list[dict[str, Any]]


@dataclass
class Alert:
    id: str
    kind: Kind
    onset: float
    findings: dict[str, list[Finding]] = field(default_factory=dict)  # those that last, by key
    ended: dict[str, Finding] = field(default_factory=dict)  # each channel's last word
    told: list[str] = field(default_factory=list)  # what events have announced
    severity: int = 0
    diagnosis: Diagnosis = field(default_factory=list)
    challenger: tuple[str, int] = ("", 0)  # another diagnosis, and the reports that it has led
    reports_needed: int = DIAGNOSIS_REPORTS
    stale: bool = False
    last: Event | None = None

    def lasting(self) -> list[Finding]:
        """Most to blame first: the alert's own kind, then a channel's own evidence."""
        return sorted(
            (finding for group in self.findings.values() for finding in group),
            key=lambda f: (
                f.kind != self.kind,
                f.shared and not f.text,
                -f.strength if f.kind == "anomaly" else f.onset,
            ),
        )

    def take(self, group: list[Finding]) -> None:
        if group[0].phase != at.ENDED:
            self.findings[group[0].key] = group
            return
        last = self.findings.pop(group[0].key, [])
        for finding in group if group[0].kind == "limit" else last:
            if finding.kind == self.kind:
                self.ended[finding.channel] = finding

    def _weigh(self, diagnosis: Diagnosis) -> bool:
        """Whether the diagnosis has changed."""
        fault = diagnosis[0]["fault"]
        if not self.diagnosis or fault == self.diagnosis[0]["fault"]:
            self.diagnosis, self.challenger = diagnosis, ("", 0)
            return False
        sure = diagnosis[0]["probability"] >= SURE_DIAGNOSIS
        self.challenger = fault, sure * (1 + self.challenger[1] * (fault == self.challenger[0]))
        if self.challenger[1] < self.reports_needed:
            return False
        self.reports_needed *= DIAGNOSIS_REPORTS  # so that a close call cannot go on flapping
        self.diagnosis = diagnosis
        return True

    def has_news(self, diagnosis: Diagnosis | None) -> bool:
        lasting = [finding for finding in self.lasting() if finding.kind == self.kind]
        if not lasting:
            return False
        if self.kind == "anomaly":
            topics = [
                finding.channel
                for finding in lasting[:LEADERS]
                if not self.told
                or (not finding.shared and finding.strength >= NEWS_SCORE)
                or finding.text
            ]
            severity = int(max(finding.strength for finding in lasting) >= CAUTION_SCORE)
        else:
            topics = [f"{f.channel} {f.source} {f.strength}" for f in lasting]
            severity = 2 if self.kind == "limit" else 0
        fresh = [topic for topic in dict.fromkeys(topics) if topic not in self.told]
        news = bool(fresh) or severity > self.severity
        self.told += fresh
        self.severity = max(severity, self.severity)
        firm = any(abs(finding.strength) >= 1 for finding in lasting)
        if diagnosis and firm and self.kind != "sensor":
            news |= self._weigh(diagnosis)
        return news

    def event(self, state: Any, asset: str, t: float, sample: int, note: str = "") -> Event:
        lasting = self.lasting()
        earlier = (
            [self.ended[name] for name in self.last["channels"] if name in self.ended]
            if self.last
            else []
        )
        blamed: dict[str, Finding] = {}
        for finding in lasting or earlier or self.ended.values():
            if len(blamed) < MOST_CHANNELS:
                blamed.setdefault(finding.channel, finding)
        detectors = {
            f.detector: round(abs(f.strength), 2) for f in reversed(lasting or [*blamed.values()])
        }
        evidence = {
            "sample": sample,
            "detectors": detectors,
            "channels": {name: finding.figures() for name, finding in blamed.items()},
            "stale": self.stale,
        }
        if self.diagnosis:
            evidence["diagnosis"] = self.diagnosis
        self.last = Event(
            id=self.id,
            state=state,
            asset=asset,
            t=t,
            onset=self.onset,
            kind=self.kind,
            severity=SEVERITIES[self.severity],
            channels=list(blamed),
            summary=self._summary(list(blamed.values()), note),
            evidence=evidence,
        )
        return self.last

    def _summary(self, blamed: list[Finding], note: str) -> str:
        parts = [note + blamed[0].words()]
        if self.diagnosis:
            fault, probability = self.diagnosis[0]["fault"], self.diagnosis[0]["probability"]
            parts.append(
                "fault unknown" if fault == "unknown" else f"likely {fault} ({probability:.0%})"
            )
        if others := [finding.channel for finding in blamed[1:]]:
            more = f" and {len(others) - LEADERS} more" if len(others) > LEADERS else ""
            parts.append(f"also {', '.join(others[:LEADERS])}{more}")
        text = printable("; ".join(parts))
        return text if len(text) <= SUMMARY_LENGTH else text[: SUMMARY_LENGTH - 3] + "..."


@dataclass
class Incidents:
    """One asset's open alerts: at most one of each kind."""

    asset: str
    open: dict[Kind, Alert] = field(default_factory=dict)
    orphans: dict[str, int] = field(default_factory=dict)  # key -> rows left to confirm it in

    def _home(self, finding: Finding, t: float, sample: int) -> Alert | None:
        """The alert that a finding belongs to. A limit explains an anomaly in its channel."""
        own, limit = self.open.get(finding.kind), self.open.get("limit")
        if own and finding.key in own.findings:
            return own
        if finding.kind == "anomaly" and limit:
            explained = f"limit {finding.channel}" in limit.findings
            if explained or finding.key in limit.findings:
                return limit
        if finding.phase != at.FIRM:
            return None
        name = f"{self.asset}-{finding.kind[0]}{sample}"
        return self.open.setdefault(finding.kind, Alert(name, finding.kind, min(finding.onset, t)))

    def decide(
        self, groups: list[list[Finding]], t: float, sample: int, diagnosis: Diagnosis | None = None
    ) -> list[Event]:
        """Take one row's findings, grouped by key."""
        for group in groups:
            self.orphans.pop(group[0].key, None)
            if alert := self._home(group[0], t, sample):
                alert.take(group)
        events = []
        for kind, alert in list(self.open.items()):
            if not any(group[0].kind == kind for group in alert.findings.values()):
                alert.findings.clear()
                del self.open[kind]
                events.append(alert.event("cleared", self.asset, t, sample, "Over: "))
            elif alert.has_news(diagnosis):
                events.append(
                    alert.event("updated" if alert.last else "raised", self.asset, t, sample)
                )
        return events

    def mark(self, stale: bool, t: float, sample: int) -> list[Event]:
        changed = [alert for alert in self.open.values() if alert.stale != stale]
        for alert in changed:
            alert.stale = stale
        note = "Data has stopped; last seen: " if stale else "Data is back: "
        return [alert.event("updated", self.asset, t, sample, note) for alert in changed]

    def clear(self, t: float, sample: int) -> list[Event]:
        alerts, self.open, self.orphans = self.open.values(), {}, {}
        return [
            alert.event("cleared", self.asset, t, sample, "Reset for maintenance: ")
            for alert in alerts
        ]

    def give_up(self, accepted: int, watched: int) -> list[list[Finding]]:
        """The endings of restored findings that the first stage has not confirmed in time."""
        endings = []
        for alert in self.open.values():
            for key in alert.findings.keys() & self.orphans.keys():
                group = alert.findings[key]
                self.orphans[key] -= watched if group[0].kind == "anomaly" else accepted
                if self.orphans[key] <= 0:
                    endings.append([finding._replace(phase=at.ENDED) for finding in group])
        return endings

    def snapshot(self) -> list[dict[str, Any]]:
        return [
            vars(alert)
            | {
                "findings": dict(alert.findings),
                "ended": dict(alert.ended),
                "told": list(alert.told),
            }
            for alert in self.open.values()
        ]

    def restore(self, saved: list[dict[str, Any]]) -> None:
        for fields in saved:
            alert = Alert(**fields)
            alert.findings = {
                k: [Finding(*f) for f in group] for k, group in alert.findings.items()
            }
            alert.ended = {name: Finding(*finding) for name, finding in alert.ended.items()}
            alert.told = list(alert.told)
            self.open[alert.kind] = alert
            self.orphans |= dict.fromkeys(alert.findings, ORPHAN_ROWS)
