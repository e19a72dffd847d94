"""One HTML page, complete in itself, about a fleet's alerts and trends."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jinja2
import numpy as np

from monitor.config import Config
from monitor.ground.logs.clock import is_dated
from monitor.ground.logs.files import natural
from monitor.ground.report.findings import MOST_CHARTED, Alert, Findings, Flight
from monitor.ground.report.traces import compact

MOST_LISTED = 2000  # alerts
MOST_POINTS = 200  # in a trend; past this, neighbouring flights are averaged
MOST_COLUMNS = 32  # channels in the fleet's table, and trends of one asset


def render(config: Config, findings: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"moment": moment, "span": span, "figure": figure, "signed": signed}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    alerts = findings.most_urgent()
    assets = _assets(config, findings, alerts)
    latest = [asset["latest"] for asset in assets if asset["latest"]]
    columns = _furthest(latest)
    return environment.get_template("page.html").render(
        findings=findings,
        alerts=alerts,
        listed=alerts[:MOST_LISTED],
        charted=MOST_CHARTED,
        assets=assets,
        anchors={asset["name"]: f"asset-{n}" for n, asset in enumerate(assets, 1)},
        columns=columns,
        decimals={name: _decimals(latest, name) for name in columns},
        units={name: channel.unit for name, channel in config.channels.items()},
    )


def moment(t: float) -> str:
    """A date and time, or the time since the log's start."""
    if is_dated(t) and t < 1e10:
        return str(np.datetime64(int(t), "s")).replace("T", " ").removesuffix(" 00:00:00")
    days, seconds = divmod(round(abs(t)), 86400)
    clock = f"{seconds // 3600}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    return "-" * (t < 0) + (f"{days} d {clock}" if days else clock)


def span(seconds: float) -> str:
    for unit, size, most in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 72)):
        if seconds < most * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"


def figure(value: object) -> str:
    """A number to four significant digits, and at least to units."""
    if not isinstance(value, int | float):
        return "–" if value is None else str(value)
    return (f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}").replace("-", "−")


def signed(value: float, decimals: int) -> str:
    text = f"{value:+,.{decimals}f}" if abs(value) < 1e9 else f"{value:+.2g}"
    return text.replace("-", "−") if round(value, decimals) else text[1:]


def _decimals(flights: Sequence[Flight], name: str) -> int:
    """Enough to show a fraction of the channel's spread."""
    deviation = sum(abs(flight.deviation.get(name, 0)) for flight in flights)
    residual = sum(abs(flight.residual.get(name, 0)) for flight in flights)
    spread = deviation / residual if deviation and residual else 1
    return min(max(-math.floor(math.log10(spread / 10)), 0), 9)


def _furthest(flights: Iterable[Flight]) -> list[str]:
    """The channels that were judged; of too many, those furthest from expected."""
    worst: dict[str, float] = {}
    for flight in flights:
        for name, residual in flight.residual.items():
            worst[name] = max(abs(residual), worst.get(name, 0))
    return sorted(sorted(worst, key=lambda name: -worst[name])[:MOST_COLUMNS], key=natural)


def _assets(config: Config, findings: Findings, alerts: list[Alert]) -> list[dict[str, Any]]:
    """Each asset's part of the page, those with the most urgent alerts first."""
    flights: dict[str, list[Flight]] = {}
    raised: dict[str, list[Alert]] = {}
    for flight in findings.flights:
        flights.setdefault(flight.asset, []).append(flight)
    for alert in alerts:
        raised.setdefault(alert.first["asset"], []).append(alert)
    assets = []
    for name in dict.fromkeys([*raised, *sorted(flights, key=natural)]):
        own = flights.get(name, [])
        resets = [(t, reason) for asset, t, reason in findings.resets if asset == name]
        assets.append(
            {
                "name": name,
                "alerts": raised.get(name, []),
                "open": [alert for alert in raised.get(name, []) if alert.state != "cleared"],
                "flights": len(own),
                "latest": next((flight for flight in reversed(own) if flight.residual), None),
                "blind": not own or not own[-1].samples,
                "resets": resets,
                "trend": _trend(config, findings, own) if len(own) > 1 else None,
            }
        )
    return assets


def _trend(config: Config, findings: Findings, flights: list[Flight]) -> dict[str, Any] | None:
    each = -(-len(flights) // MOST_POINTS)
    groups = [flights[start : start + each] for start in range(0, len(flights), each)]
    alerts = [
        [findings.alerts[a] for flight in group for a in flight.alerts if a in findings.alerts]
        for group in groups
    ]

    def means(figure: str, name: str) -> list[float | None]:
        values = [[v for f in g if (v := getattr(f, figure).get(name)) is not None] for g in groups]
        return compact(np.array([sum(own) / len(own) if own else np.nan for own in values]))

    channels = [
        {
            "name": name,
            "unit": config.channels[name].unit if name in config.channels else "",
            "deviation": means("deviation", name),
            "residual": means("residual", name),
            "alerted": [any(name in a.worst["channels"] for a in own) for own in alerts],
        }
        for name in _furthest(flights)
    ]
    trend = {
        "flight": list(range(1, len(flights) + 1, each)),
        "labels": [_label(group) for group in groups],
        "resets": [[n, f.reset] for n, f in enumerate(flights, 1) if f.reset is not None],
        "channels": channels,
    }
    return trend if channels else None


def _label(group: list[Flight]) -> str:
    first = group[0]
    parts = [first.name, moment(first.start) if is_dated(first.start) or not first.name else ""]
    more = f" and the next {len(group) - 1}" if len(group) > 1 else ""
    return ", ".join(filter(None, parts)) + more
