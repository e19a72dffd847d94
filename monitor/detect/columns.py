"""The columns that statistics watch, and the sizes of change that matter in each."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from monitor.config import Config
from monitor.config.knowledge import Quantity
from monitor.errors import UserError
from monitor.model import Part, array
from monitor.units import known_unit

LEAST_GROUP = 3  # with fewer, a median cannot say which member has moved
# Each unit's size in the first of its kind, and what it reads at the first's zero.
UNITS = (
    {"degC": (1, 0), "degF": (5 / 9, 32), "K": (1, 273.15), "degR": (5 / 9, 491.67)},
    {"psi": (1, 0), "kPa": (0.145, 0), "bar": (14.5, 0), "hPa": (0.0145, 0)},
    {"%": (1, 0)},
)


def per_unit(quantity: Quantity, unit: str, usual: float) -> float:
    """What one of the quantity's units comes to in a channel's. NaN if that cannot be told.

    A channel that states no unit is taken to have the one in which its `usual` reading is typical.
    """
    kind = next((kind for kind in UNITS if known_unit(quantity.unit) in kind), {})
    if not kind or not quantity.typical:
        return abs(usual) / quantity.typical if quantity.typical else 1.0
    size, zero = kind[str(known_unit(quantity.unit))]
    if stated := kind.get(known_unit(unit) or ""):
        return size / stated[0]
    for other, offset in kind.values():
        if 2 / 3 < usual / ((quantity.typical - zero) * size / other + offset) < 4 / 3:
            return size / other
    return abs(usual) / quantity.typical


def declared_groups(config: Config) -> list[list[int]]:
    """The cylinders of each engine, for each quantity."""
    groups = defaultdict(list)
    for c, name in enumerate(config.monitored):
        channel = config.channels[name]
        if channel.quantity and channel.cylinder:
            groups[channel.engine, channel.quantity, channel.unit].append(c)
    return [members for members in groups.values() if len(members) >= LEAST_GROUP]


@dataclass(frozen=True)
class Column:
    name: str
    channels: tuple[str, ...]  # one, or a group's members
    engine: int
    unit: float  # the channels' units in one standard unit
    least_change: float  # in the channels' units; NaN where it follows from the readings
    least_noise: float


def blamable_columns(config: Config, part: Part | None) -> list[Column]:
    """Each monitored channel, and then each group's common part."""
    monitored, numbers = config.monitored, len(config.monitored) + len(config.conditions)
    groups, centre, scale = declared_groups(config), np.full(numbers, math.nan), np.ones(numbers)
    if part is not None:
        centre, scale = (array(part, name, np.float64, numbers) for name in ("centre", "scale"))
        groups = part.get("groups")  # type: ignore[assignment]
        known = set(range(len(monitored)))
        if not isinstance(groups, list) or not all(g and known.issuperset(g) for g in groups):
            raise UserError("the model file is damaged: its groups are not of its channels")
    columns = []
    for members in [*([c] for c in range(len(monitored))), *groups]:
        names, c = tuple(monitored[member] for member in members), members[0]
        channel, quantity = config.channels[names[0]], config.quantity_of(names[0])
        factor = per_unit(quantity, channel.unit, centre[c])
        least = quantity.least_change and quantity.least_change * factor
        least = least if channel.least_change is None else channel.least_change
        noise = quantity.least_noise and quantity.least_noise * factor
        name = " + ".join(names)
        columns.append(Column(name, names, config.engine_of(names[0]), scale[c], least, noise))
    return columns


def role(config: Config, name: str) -> tuple[str, ...]:
    """What a channel is to its engine, whichever engine that is."""
    channel = config.channels[name]
    if not (channel.engine and channel.quantity):
        return ("", name)
    return channel.quantity, str(channel.cylinder), channel.unit, channel.role


def counterparts(config: Config) -> list[list[int]]:
    """The numbers that have one role on several engines."""
    found = defaultdict(list)
    for c, name in enumerate((*config.monitored, *config.conditions)):
        found[role(config, name)].append(c)
    return [channels for channels in found.values() if len(channels) > 1]


def twins(config: Config, columns: list[Column]) -> list[int]:
    """For each column of an engine as a whole, the same column of the next engine; or -1."""
    alike, found = defaultdict(list), [-1] * len(columns)
    for c, column in enumerate(columns):
        channel = config.channels[column.channels[0]]
        if (
            channel.quantity
            and channel.engine
            and (len(column.channels) > 1 or not channel.cylinder)
        ):
            alike[channel.quantity, channel.unit, len(column.channels)].append(c)
    for same in alike.values():
        for c, other in zip(same, [*same[1:], same[0]], strict=True):
            found[c] = other if columns[other].engine != columns[c].engine else -1
    return found
