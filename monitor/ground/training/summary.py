"""What training tells its user."""

from dataclasses import dataclass, field
from typing import NamedTuple

from scipy import stats

from monitor.errors import printable


class Reach(NamedTuple):
    """How small a fault of the library this installation catches."""

    fault: str
    quantity: str  # of its plainest sign
    size: float | None  # from which three trials in four were caught; None if at none
    unit: str
    caught: float  # the share of all trials

    def __str__(self) -> str:
        if self.size is None:
            return f"{self.fault}: not reliably at any size tried ({self.caught:.0%} of trials)"
        return f"{self.fault}: from {f'{self.size:.3g} {self.unit}'.strip()} of {self.quantity}"


def reach_lines(reaches: list[Reach]) -> list[str]:
    title = "Library faults, added to held-out flights, are caught three times in four:"
    return [title, *(f"  {reach}" for reach in reaches)] if reaches else []


@dataclass
class TrainingReport:
    logs: int
    rows: int
    judged: int  # frames
    period: float
    unit: str  # the budget's, in which stretches are told too
    per_flight: float  # frames
    budget: float  # frames between false alerts
    checked: int  # held-out frames run through the alert path
    alerts: int  # that they raised, suspect logs apart
    suspects: list[tuple[str, str]]  # a log that looks unhealthy, and why
    unreachable: list[str]  # statistics that cannot keep the budget and still fire
    reaches: list[Reach] = field(default_factory=list)

    @property
    def verified(self) -> float:
        """The frames between false alerts that the check supports, 19 times in 20."""
        return self.checked / (stats.chi2.ppf(0.95, 2 * self.alerts + 2) / 2)

    def _stretch(self, frames: float) -> str:
        seconds = frames * self.period
        if self.unit != "seconds":
            return f"{frames / (self.per_flight if self.unit == 'flights' else 1):,.0f} {self.unit}"
        size, unit = next(
            u for u in ((3600, "h"), (60, "min"), (1, "s")) if seconds >= u[0] or u[0] == 1
        )
        return f"{seconds / size:,.1f} {unit}"

    def __str__(self) -> str:
        lines = [
            f"Learned from {self.logs} log{'s' * (self.logs != 1)}: {self.rows:,} rows, "
            f"which make {self.judged:,} frames inside the gates.",
            f"Held out and run through the alert path: {self._stretch(self.checked)}, "
            f"with {self.alerts} alert{'s' * (self.alerts != 1)}.",
            f"Verified, at 95%: no more than one false alert in {self._stretch(self.verified)}.",
        ]
        if self.checked < self.judged:
            lines.insert(1, "To keep memory flat, it was fitted to an even share of them.")
        if self.verified < self.budget:
            lines.append(
                f"Extrapolated from there to the budget of one in {self._stretch(self.budget)}. "
                "More healthy logs would confirm it."
            )
        if self.unreachable:
            lines.append(
                "These statistics cannot reach a threshold that keeps the budget, so they are off: "
                + ", ".join(self.unreachable)
            )
        lines += reach_lines(self.reaches)
        if self.suspects:
            lines.append("These logs look unhealthy. If they are, train again without them:")
            lines += [f"  {name}: {why}" for name, why in self.suspects]
        else:
            lines.append("No training log looks unhealthy.")
        return "\n".join(map(printable, lines))
