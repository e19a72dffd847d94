"""A bus's readings, given the names and units that the configuration uses."""

from collections.abc import Mapping

from monitor import wire
from monitor.config import Config
from monitor.errors import UserError, suggestion
from monitor.names import fold
from monitor.service.problems import log
from monitor.units import known_unit, units_differ

# For each quantity, each unit's size and zero in the first.
SCALES: list[dict[str, tuple[float, float]]] = [
    {"degC": (1, 0), "degF": (5 / 9, -160 / 9), "K": (1, -273.15), "degR": (5 / 9, -273.15)},
    {"Pa": (1, 0), "hPa": (100, 0), "kPa": (1e3, 0), "bar": (1e5, 0)}
    | {"psi": (6894.757, 0), "psf": (47.88026, 0), "inHg": (3386.389, 0)},
    {"km/h": (1, 0), "kt": (1.852, 0), "mph": (1.609344, 0), "m/s": (3.6, 0), "fpm": (0.018288, 0)},
    {"m": (1, 0), "ft": (0.3048, 0)},
    {"l/h": (1, 0), "gph": (3.785411784, 0)},
    {"kg/h": (1, 0), "pph": (0.45359237, 0), "kg/s": (3600, 0)},
    {"s": (1, 0), "ms": (0.001, 0), "min": (60, 0), "h": (3600, 0)},
]


class Channels:
    def __init__(
        self, units: Mapping[str, str], renames: Mapping[str, str], config: Config | None
    ) -> None:
        """`units` has the bus's own, by its own names. It may gain entries as frames come."""
        self._units = units
        self._renames = {fold(old): new for old, new in renames.items()}
        self._wanted = {fold(n): c.unit for n, c in config.channels.items()} if config else {}
        self._plans: dict[tuple[str, str], tuple[str, float, float]] = {}
        for old in renames:
            if fold(old) not in map(fold, units):
                raise UserError(f"this bus has no {old!r} to rename{suggestion(old, units)}")
        taken: dict[str, str] = {}
        for name, unit in units.items():
            new = self._plan(name, unit)[0]
            if taken.setdefault(new, name) != name:
                raise UserError(f"{taken[new]!r} and {name!r} would both be {new!r}: rename one")

    def translate(self, values: Mapping[str, wire.Reading]) -> dict[str, wire.Reading]:
        translated = {}
        for name, value in values.items():
            key = (name, self._units[name])
            new, size, zero = self._plans.get(key) or self._adopt(*key)
            translated[new] = value * size + zero if isinstance(value, float) else value
        return translated

    def _adopt(self, name: str, unit: str) -> tuple[str, float, float]:
        """At a reading's first use, when the bus has said all that it will of its unit."""
        plan = self._plans[name, unit] = self._plan(name, unit)
        wanted = self._wanted.get(fold(plan[0]), unit)
        same = (known_unit(unit) or unit) == (known_unit(wanted) or wanted)
        if not same and not units_differ(unit, wanted):
            log.warning(
                "%s is not converted: the bus gives it in %s, and the configuration has %s",
                *(plan[0], unit or "no unit", wanted or "no unit"),
            )
        return plan

    def _plan(self, name: str, unit: str) -> tuple[str, float, float]:
        new = self._renames.get(fold(name), name)
        wanted, plan = self._wanted.get(fold(new), ""), (new, 1.0, 0.0)
        if units_differ(unit, wanted):
            source, target = str(known_unit(unit)), str(known_unit(wanted))
            scale = next((s for s in SCALES if source in s and target in s), None)
            if not scale:
                raise UserError(f"{new} is configured in {wanted}, but the bus gives it in {unit}")
            (size, zero), (new_size, new_zero) = scale[source], scale[target]
            plan = (new, size / new_size, (zero - new_zero) / new_size)
        return plan
