"""One alert: the findings of one fault, what has been told of it, and its events."""

from dataclasses import dataclass, field
from typing import Any, get_args

from kernels import findings as of
from kernels.tuning import SETTLE, SURE, TOGETHER, WORSE
from monitor.detect.finding import FOREST, Finding
from monitor.errors import printable
from monitor.events import SUMMARY_LENGTH, Event, Kind, Severity

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
MOST_CHANNELS, MOST_NAMED = 32, 3  # in one event, and in its summary after the first

Diagnosis = list[dict[str, Any]]


def _band(finding: Finding) -> int:
    """Limits are ranked by their severities, and anything else by its weight alone."""
    return SEVERITIES.index(finding.severity) if finding.kind == "limit" else 0


@dataclass
class Alert:
    id: str
    kind: Kind
    onset: float
    flight: int = -1  # in which it was raised
    findings: dict[str, Finding] = field(default_factory=dict)  # those that last, by key
    ended: dict[str, Finding] = field(default_factory=dict)  # the last word of the others
    told: dict[str, list[float]] = field(default_factory=dict)  # each one's state and magnitude
    severity: int = 0
    escalation: int = 0  # how often it has grown much worse, or spread
    peak: tuple[float, float] = (0.0, 0.0)  # a limit's magnitude if it is untold, and since when
    diagnosis: Diagnosis = field(default_factory=list)
    story: str = ""  # the summary, if the fault library has words for it
    challenger: tuple[str, int] = ("", 0)  # another diagnosis, and the reports that it has led
    changes: int = 0  # of the diagnosis
    diagnosed: float = 0.0  # when
    stale: bool = False
    last: Event | None = None

    @property
    def sure(self) -> bool:
        return bool(self.diagnosis) and self.diagnosis[0]["probability"] >= SURE

    def lasting(self) -> list[Finding]:
        """Most to blame first."""
        return sorted(
            self.findings.values(),
            key=lambda f: (-_band(f), -f.weight, f.onset),
        )

    def take(self, finding: Finding) -> None:
        if finding.phase != of.ENDED:
            before = self.findings.get(finding.key, finding)
            if finding.kind == "anomaly" and finding.onset > before.onset:
                self.told.pop(finding.key, None)  # it has begun anew
            self.findings[finding.key] = finding
            self.ended.pop(finding.key, None)
        elif last := self.findings.pop(finding.key, None):
            self.ended[finding.key] = finding if finding.cause == of.LIMIT else last
            self.told.pop(finding.key, None)  # so that its return is news

    def weigh(self, diagnosis: Diagnosis, story: str, urgent: bool) -> bool:
        """Returns whether that is news. Each change of the diagnosis makes the next one harder."""
        fault, held = diagnosis[0]["fault"], self.diagnosis[0]["fault"] if self.diagnosis else ""
        if held and fault != held:
            odds = diagnosis[0]["probability"]
            rival = next((one["probability"] for one in diagnosis if one["fault"] == held), 0)
            leads = self.challenger[1] + 1 if fault == self.challenger[0] else 1
            self.challenger = fault, leads if odds >= SURE * (odds + rival) else 0
            if self.challenger[1] <= self.changes:
                return False
            self.changes += 1
        self.diagnosis, self.story, self.challenger = diagnosis, story, ("", 0)
        graver = urgent and self.sure and not self.severity
        self.severity += graver
        self.escalation += graver and self.last is not None
        return graver or (bool(held) and fault != held)

    def has_news(self, t: float, scale: float, closing: bool) -> bool:
        """New evidence, a higher severity or a much worse size; or a limit's settled peak."""
        news = worse = False
        for key, finding in self.findings.items():
            state = finding.cause * (finding.score if finding.cause == of.LIMIT else 1)
            told = self.told.get(key)
            known = self.last and finding.channels[0] in self.last["channels"]
            if told is None and known and finding.cause == FOREST:
                continue  # the forest adds nothing to what is known of a channel
            if told is None or told[0] != state or finding.magnitude > WORSE * told[1] > 0:
                news, worse = True, worse or not 0 <= (t - self.onset) * scale <= TOGETHER
                self.told[key] = [state, finding.magnitude]
        severity = max(SEVERITIES.index(finding.severity) for finding in self.findings.values())
        if severity > self.severity:
            news, worse, self.severity = True, True, severity
        if worse and self.last:
            self.escalation += 1
        return news or (self.kind == "limit" and self._has_peaked(t, scale, closing))

    def _has_peaked(self, t: float, scale: float, closing: bool) -> bool:
        """Whether a peak beyond the one last told has stopped rising."""
        shown = self.last["evidence"]["channels"] if self.last else {}
        leading = {f.channels[0]: f for f in reversed(self.lasting()) if f.channels[0] in shown}
        untold = sum(max(f.score * (f.observed - shown[n]["peak"]), 0) for n, f in leading.items())
        if untold != self.peak[0]:
            self.peak = untold, t
        return untold > 0 and (closing or abs(t - self.peak[1]) * scale >= SETTLE)

    def event(self, state: Any, asset: str, t: float, sample: int, note: str = "") -> Event:
        """The alert as it stands."""
        order = self.last["channels"] if self.last else []
        findings = self.lasting() or sorted(
            self.ended.values(),
            key=lambda f: (
                order.index(f.channels[0]) if f.channels[0] in order else len(order),
                -SEVERITIES.index(f.severity),
            ),
        )
        blamed: dict[str, Finding] = {}
        for finding in findings:
            for channel in finding.channels[: MOST_CHANNELS - len(blamed)]:
                blamed.setdefault(channel, finding)
        evidence = {
            "sample": sample,
            "detectors": {f.detector: round(abs(f.score), 2) for f in reversed(findings)},
            "channels": {name: finding.figures() for name, finding in blamed.items()},
            "stale": self.stale,
            "escalation": self.escalation,
        }
        if self.diagnosis:
            evidence["diagnosis"] = self.diagnosis
        if self.kind == "code":
            evidence["codes"] = [finding.text for finding in findings[:MOST_CHANNELS]]
        return Event(
            id=self.id,
            state=state,
            asset=asset,
            t=t,
            onset=self.onset,
            kind=self.kind,
            severity=SEVERITIES[self.severity],
            channels=list(blamed),
            summary=self._summary(findings, note),
            evidence=evidence,
        )

    def _summary(self, findings: list[Finding], note: str) -> str:
        parts = [note + (self.story or findings[0].words())]
        if self.diagnosis and not self.story:
            fault, probability = self.diagnosis[0]["fault"], self.diagnosis[0]["probability"]
            parts.append(
                "fault unknown" if fault == "unknown" else f"likely {fault} ({probability:.0%})"
            )
        names = [repr(f.text) if self.kind == "code" else f.channels[0] for f in findings]
        if others := [name for name in dict.fromkeys(names[1:]) if name not in parts[0].split()]:
            more = f" and {len(others) - MOST_NAMED} more" if len(others) > MOST_NAMED else ""
            parts.append(f"also {', '.join(others[:MOST_NAMED])}{more}")
        text = printable("; ".join(parts))
        return text if len(text) <= SUMMARY_LENGTH else text[: SUMMARY_LENGTH - 3] + "..."

    def to_plain(self) -> dict[str, Any]:
        copies = {name: dict(getattr(self, name)) for name in ("findings", "ended", "told")}
        return vars(self) | copies

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Alert":
        alert = cls(**plain)
        for table in ("findings", "ended"):
            read = map(Finding.from_plain, plain[table].values())
            setattr(alert, table, {finding.key: finding for finding in read})
        alert.told = dict(alert.told)
        return alert
