"""Names a fault from the library, by what the statistics show of the engine's quantities."""

import math
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

import numpy as np

from kernels.findings import NOISE
from kernels.tuning import CALM
from monitor.config import Config
from monitor.detect.alert import Alert
from monitor.detect.columns import Column
from monitor.detect.diagnosis.fuser import Fuser
from monitor.detect.diagnosis.members import Member
from monitor.detect.diagnosis.parts import indices, require, scales, section
from monitor.detect.finding import change_words
from monitor.events import clock_text
from monitor.model import Part

# The means that symptoms are made of: shifts, and then energies.
SHIFTS = ("shift.level", "drift.level", "drift.baseline", "drift.low", "drift.high", "shift.mid")
ENERGIES = ("oscillation", "noise")


class Symptoms:
    """Features that do not depend on which engine or cylinder is at fault.

    For each quantity: the engine as a whole, the cylinder that is blamed or else stands out most,
    the one that stands out most after it, and the other engines.
    """

    def __init__(self, config: Config, part: Part, columns: list[Column]) -> None:
        self._columns = columns
        self.windows = indices(part, "windows", 64, len(SHIFTS) + len(ENERGIES))
        self._sizes = scales(part, "sizes", len(columns))
        self.whole: dict[tuple[int, str], int] = {}  # columns, by engine and quantity
        self.members: dict[int, dict[int, dict[str, int]]] = defaultdict(dict)  # and by cylinder
        for c, column in reversed(list(enumerate(columns))):
            channel = config.channels[column.channels[0]]
            if len(column.channels) == 1 and channel.cylinder:
                cylinders = self.members[column.engine]
                cylinders.setdefault(channel.cylinder, {})[channel.quantity] = c
            self.whole.setdefault((column.engine, channel.quantity), c)
        self._quantities = sorted({quantity for _, quantity in self.whole} - {""})
        self._divided = sorted(
            {q for e in self.members.values() for own in e.values() for q in own}
        )
        self.width = (2 * len(self._quantities) + 2 * len(self._divided)) * len(self.windows) + 1
        self._places = {engine: self._lay_out(engine) for engine in range(len(config.engines))}

    def _lay_out(self, engine: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns of the whole, of other engines and of each cylinder. The last is a zero."""
        none, cylinders = len(self._columns), [*self.members[engine].values()] or [dict[str, int]()]
        engines = {e for e, _ in self.whole if e != engine} or {-1}
        return (
            np.array([self.whole.get((engine, q), none) for q in self._quantities], int),
            np.array(
                [[self.whole.get((e, q), none) for e in engines] for q in self._quantities], int
            ),
            np.array([[own.get(q, none) for q in self._divided] for own in cylinders], int),
        )

    def __call__(
        self, windows: np.ndarray, engine: int, high: np.ndarray, blamed: int,
        hidden: Collection[int] = (),
    ) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
        """For `windows[ticks]` and a `blamed` column: the features, and the cylinder's place."""
        ticks, every = len(windows), np.arange(len(windows))
        shown = np.zeros((ticks, len(self._columns) + 1, len(self.windows)), np.float32)
        shown[:, :-1] = windows[:, self.windows, : len(self._columns)].swapaxes(1, 2)
        shown[np.isnan(shown)] = 0
        shown[:, :-1, : len(SHIFTS)] /= self._sizes[:, None]
        shown[:, :, len(SHIFTS) :] = 4 * np.maximum(shown[:, :, len(SHIFTS) :], 0)
        shown[:, list(hidden)] = 0
        whole, others, members = self._places[engine]
        cylinders = shown[:, members]  # [ticks, cylinders, quantities, windows]
        sizes = np.where((members == blamed).any(axis=1), np.inf, (cylinders**2).sum(axis=(2, 3)))
        order = np.argsort(-sizes, axis=1)
        first, second = (cylinders[every, order[:, min(k, len(members) - 1)]] for k in (0, 1))
        parts = [shown[:, whole], shown[:, others].mean(axis=2), first, second]
        features = np.hstack([*(part.reshape(ticks, -1) for part in parts), high[:, None]])
        return np.arcsinh(features, dtype=np.float32), order[:, 0]


class Library:
    """The classifiers that training taught the library's signatures."""

    def __init__(self, config: Config, part: Part, columns: list[Column]) -> None:
        self._config, self._columns = config, columns
        self._symptoms = symptoms = Symptoms(config, part, columns)
        require(isinstance(part.get("labels"), list), "labels")
        self.labels, members = [str(label) for label in part["labels"]], section(part, "members")
        count = len(self.labels)
        self._members = [Member(section(members, name), symptoms.width, count) for name in members]
        self._fuser = Fuser(section(part, "fuser"), len(members), count)
        self._places = {column.name: c for c, column in enumerate(columns)}
        self._moves = {
            name: {quantity for effect in fault.effects for quantity in effect.quantity}
            for name, fault in config.faults.items()
        }

    def name(
        self, alert: Alert, others: Collection[str], window: np.ndarray, high: int
    ) -> tuple[dict[str, float], int]:
        """Each fault's probability, and the cylinder. The columns of `others` are left out."""
        lead = alert.lasting()[0]
        engine, blamed = lead.engine, self._places.get(lead.subject, -1)
        hidden = [self._places[name] for name in others if name in self._places]
        features, first = self._symptoms(
            window[None], engine, np.array([high >> engine & 1]), blamed, hidden
        )
        opinions = np.stack([member(features) for member in self._members], axis=1)
        cylinders = list(self._symptoms.members[engine]) or [0]
        odds = dict(zip(self.labels, self._fuser(opinions)[0].tolist(), strict=True))
        channels = self._config.channels
        named = (f.channels[0] for f in alert.findings.values() if f.channels[0] in channels)
        seen = {channels[name].quantity for name in named}
        for name in odds.keys() & self._moves.keys():
            partial = self._config.faults[name].cylinders and len(lead.channels) > 1
            if partial or seen.isdisjoint(self._moves[name]):  # it would not have raised this alert
                odds["unknown"] = odds.pop(name) + odds.get("unknown", 0)
        return odds, cylinders[first[0]]

    def story(self, alert: Alert, name: str, odds: float, cylinder: int, window: np.ndarray) -> str:
        """What a mechanic needs: where, what has moved by how much, since when, and what to do."""
        fault, lead = self._config.faults.get(name), alert.lasting()[0]
        if fault is None:
            return ""
        moved = {f.subject: f.size for f in alert.lasting()}
        changes, noisy = [], {f.subject: f.cause == NOISE for f in alert.lasting()}
        for effect in fault.effects:
            own = self._symptoms.members[lead.engine].get(cylinder, {})
            for quantity in effect.quantity:
                c = (
                    own.get(quantity)
                    if fault.cylinders
                    else self._symptoms.whole.get((lead.engine, quantity))
                )
                if c is not None and self._columns[c].name not in moved:
                    views = window[self._symptoms.windows[[2, 1]], c] * self._columns[c].unit
                    size = next(filter(math.isfinite, views.tolist()), 0.0)
                    steady = effect.form in ("step", "ramp")
                    if steady and size * sum(effect.size) > 0:
                        moved[self._columns[c].name] = size
        for subject, size in moved.items():
            column, noise = self._columns[self._places.get(subject, 0)], noisy.get(subject, False)
            slight = abs(size) < CALM * column.least_change and not noise
            if subject in self._places and size and not slight:
                unit = self._config.channels[column.channels[0]].unit
                changes.append(change_words(column.channels, size, unit, noise))
        engine = self._config.engines[lead.engine]
        led = self._config.channels.get(lead.subject)
        place = [f"engine {engine}"] * (len(self._config.engines) > 2 and bool(engine))
        place += (
            [f"cylinder {led.cylinder}"] if led and led.cylinder and fault.cylinders == (1,) else []
        )
        where = ", ".join(place)
        where = where and f"{where[0].upper()}{where[1:]}: "
        since = clock_text(alert.onset, bool(self._config.log.cycles))
        if 1e9 < alert.onset < 1e10:
            since = f"{datetime.fromtimestamp(alert.onset, UTC):%d %b %H:%M} UTC"
        what = ", ".join(changes[:3]) or lead.words()
        text = f"{where}{what} since {since}; likely {name} ({odds:.0%})"
        return f"{text}; {fault.check}" if fault.check else text
