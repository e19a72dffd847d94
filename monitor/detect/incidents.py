"""An asset's open alerts, and the rule for which of them a finding belongs to."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from kernels import findings as of
from kernels.tuning import FLIGHT_GAP, LEAST_FRAMES, LONG_TIME, TOGETHER, WARM_UP
from monitor.config import Config
from monitor.detect.alert import Alert
from monitor.detect.finding import Finding
from monitor.events import Event

LETTERS = {"limit": "l", "anomaly": "a", "sensor": "s", "code": "c", "shutdown": "d"}
PLAIN = ("step", "flight", "silent", "sample", "raised")
Diagnose = Callable[[Alert, bool], bool]  # see `Naming.name`


@dataclass
class Incidents:
    asset: str
    config: Config
    open: list[Alert] = field(default_factory=list)
    waiting: dict[str, Finding] = field(default_factory=dict)  # anomalies with no alert, by key
    step: float = 1.0  # the seconds between frames
    flight: int = -1
    silent: bool = False
    sample: int = -1  # the latest at which alerts were raised
    raised: str = ""  # their letters

    def to_plain(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PLAIN} | {
            "alerts": [alert.to_plain() for alert in self.open],
            "waiting": list(self.waiting.values()),
        }

    def take_back(self, plain: Mapping[str, Any]) -> None:
        self.open = [Alert.from_plain(alert) for alert in plain["alerts"]]
        self.waiting = {f.key: f for f in map(Finding.from_plain, plain.get("waiting", ()))}
        self.silent = any(alert.stale for alert in self.open)
        for name in plain.keys() & PLAIN:
            setattr(self, name, type(getattr(self, name))(plain[name]))

    def findings(self) -> Iterator[Finding]:
        for alert in self.open:
            yield from alert.findings.values()
        yield from self.waiting.values()

    def _began_with(self, finding: Finding, alert: Alert, t: float) -> bool:
        """A change that took long to show is dated too roughly to say so."""
        scale, window = self.config.time_scale, max(TOGETHER, LEAST_FRAMES * self.step)
        if alert.flight != self.flight and self.step < FLIGHT_GAP:  # logs may share their times
            return False
        late = (t - alert.onset) * scale > max(LONG_TIME, WARM_UP * self.step)
        if late and finding.kind == "anomaly":
            return False
        return abs(finding.onset - alert.onset) * scale <= window

    def _alike(self, finding: Finding, others: list[Finding]) -> bool:
        channels = self.config.channels
        own = channels.get(finding.channels[0])
        known = (channels[other.channels[0]] for other in others if other.channels[0] in channels)
        return bool(own and own.quantity and any(c.quantity == own.quantity for c in known))

    def _cylinder(self, finding: Finding) -> int | None:
        channel = self.config.channels.get(finding.subject)
        return channel.cylinder or None if channel else None

    def _explains(self, alert: Alert, finding: Finding, others: list[Finding]) -> bool:
        """Whether the alert's likeliest fault moves this channel in this way."""
        fault = self.config.faults.get(alert.diagnosis[0]["fault"]) if alert.diagnosis else None
        channels = self.config.channels
        if not fault or finding.channels[0] not in channels:
            return False
        own = channels[finding.channels[0]]
        cylinders = set(map(self._cylinder, others)) - {None}
        cylinder = self._cylinder(finding)
        in_place = cylinder in cylinders if fault.cylinders else cylinder is None
        in_place |= cylinder is not None and max(fault.cylinders, default=0) > len(cylinders)
        return in_place and any(
            own.quantity in effect.quantity and finding.size * sum(effect.size) >= 0
            for effect in fault.effects
        )

    def _belongs(self, finding: Finding, alert: Alert, t: float) -> bool:
        """It is about the same thing, began with it on its engine, or is explained by its fault."""
        others, together = list(alert.findings.values()), self._began_with(finding, alert, t)
        if finding.kind == "code":
            return together
        if any(other.channels == finding.channels for other in others):
            return True
        if finding.kind == "sensor" and finding.cause != of.UNWATCHED:
            return together  # one bus serves all engines
        others = [other for other in others if other.engine == finding.engine]
        if not others or finding.kind == "shutdown":
            return False
        if finding.cause == of.UNWATCHED:
            return True
        if finding.kind == "limit":
            return together and self._alike(finding, others)
        same_flight = alert.flight == self.flight
        since_start = same_flight and all(f.carried for f in (finding, *others))
        if together or (since_start and self._alike(finding, others)):
            return True
        apart = abs(finding.onset - alert.onset) * self.config.time_scale
        soon = since_start or (same_flight and apart <= 2 * LONG_TIME)
        beside = self._cylinder(finding) in set(map(self._cylinder, others)) - {None}
        if soon and beside:
            return True
        return (soon or alert.sure) and self._explains(alert, finding, others)

    def _home(self, finding: Finding, t: float, sample: int) -> Alert | None:
        """Passing its limit says more of a channel, so an anomaly is raised if it outlasts that."""
        for alert in self.open:
            if finding.key in alert.findings:
                return alert
        self.waiting.pop(finding.key, None)
        if finding.phase == of.ENDED:
            return None
        limited = (f.channels for f in self.findings() if f.kind == "limit")
        if finding.phase == of.FADING or (
            finding.kind == "anomaly" and finding.channels in limited
        ):
            self.waiting[finding.key] = finding
            return None
        for alert in self.open:
            if alert.kind == finding.kind and alert.findings and self._belongs(finding, alert, t):
                return alert
        letter = LETTERS[finding.kind]
        self.raised = self.raised + letter if sample == self.sample else letter
        self.sample = sample
        again = f".{count}" if (count := self.raised.count(letter)) > 1 else ""
        name = f"{self.asset}-{letter}{sample}{again}"
        self.open.append(Alert(name, finding.kind, finding.onset, self.flight))
        return self.open[-1]

    def decide(
        self, findings: list[Finding], t: float, sample: int, diagnose: Diagnose | None = None,
        closing: bool = False, note: str = "Over: ",
    ) -> list[Event]:  # fmt: skip
        """Take one moment's findings. When `closing`, no more are expected soon."""
        touched = set()
        for finding in sorted(findings, key=lambda finding: finding.phase == of.ENDED):
            if alert := self._home(finding, t, sample):
                alert.take(finding)
                touched.add(alert.id)
        events = []
        for alert in [alert for alert in self.open if alert.id in touched]:
            if not alert.findings:
                self.open.remove(alert)
                if not alert.last:  # it came and went within one row
                    events.append(self._tell(alert, "raised", t, sample))
                events.append(self._tell(alert, "cleared", t, sample, note))
                continue
            news = alert.has_news(t, self.config.time_scale, closing)
            if diagnose is not None:
                news |= diagnose(alert, news)
            if news:
                events.append(self._tell(alert, "updated" if alert.last else "raised", t, sample))
        if any(finding.kind == "sensor" for finding in findings):
            events += self.mark(self.silent, t, sample)
        return events

    def _tell(self, alert: Alert, state: str, t: float, sample: int, note: str = "") -> Event:
        alert.last = alert.event(state, self.asset, t, sample, note)
        return alert.last

    def mark(self, silent: bool, t: float, sample: int) -> list[Event]:
        """An alert is stale while its asset is silent, or all its channels' sensors have failed."""
        self.silent, events = silent, []
        failed = {f.subject for f in self.findings() if f.kind == "sensor"}
        for alert in self.open:
            channels = {name for f in alert.findings.values() for name in f.channels}
            stale = silent or (alert.kind in ("anomaly", "limit") and channels <= failed)
            if stale != alert.stale:
                alert.stale = stale
                note = "Data has stopped; last seen: " if stale else "Data is back: "
                events.append(self._tell(alert, "updated", t, sample, note))
        return events

    def reset(self, channels: Collection[str], t: float, sample: int) -> list[Event]:
        """End what was found of these channels, or of all."""
        ended = [
            finding._replace(phase=of.ENDED)
            for finding in self.findings()
            if not channels or set(finding.channels) <= set(channels)
        ]
        return self.decide(ended, t, sample, note="Reset for maintenance: ")
