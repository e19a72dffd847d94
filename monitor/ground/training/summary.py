"""What training tells its user."""

from dataclasses import dataclass

from scipy import stats

from monitor.errors import printable


@dataclass
class TrainingReport:
    logs: int
    rows: int
    judged: int
    period: float
    in_samples: bool  # the budget was stated in samples, so stretches are too
    budget: float  # rows between false alerts
    checked: int  # held-out rows run through the alert path
    alerts: int  # that they raised, suspect logs apart
    suspects: list[tuple[str, str]]  # a log that looks unhealthy, and why

    @property
    def verified(self) -> float:
        """The rows between false alerts that the check supports, 19 times in 20."""
        return self.checked / (stats.chi2.ppf(0.95, 2 * self.alerts + 2) / 2)

    def _stretch(self, rows: float) -> str:
        seconds = rows * self.period
        if self.in_samples:
            return f"{rows:,.0f} samples"
        size, unit = next(
            u for u in ((3600, "h"), (60, "min"), (1, "s")) if seconds >= u[0] or u[0] == 1
        )
        return f"{seconds / size:,.1f} {unit}"

    def __str__(self) -> str:
        lines = [
            f"Learned from {self.logs} log{'s' * (self.logs != 1)}: {self.rows:,} rows, "
            f"{self.judged:,} of them inside the gates.",
            f"Held out and run through the alert path: {self._stretch(self.checked)}"
            f"{' (gated time included)' * (self.judged < 0.9 * self.rows)}, "
            f"with {self.alerts} alert{'s' * (self.alerts != 1)}.",
            f"Verified, at 95%: no more than one false alert in {self._stretch(self.verified)}.",
        ]
        if self.verified < self.budget:
            lines.append(
                f"Extrapolated from there to the budget of one in {self._stretch(self.budget)}. "
                "More healthy logs would confirm it."
            )
        if self.suspects:
            lines.append("These logs look unhealthy. If they are, train again without them:")
            lines += [f"  {name}: {why}" for name, why in self.suspects]
        else:
            lines.append("No training log looks unhealthy.")
        return "\n".join(map(printable, lines))
