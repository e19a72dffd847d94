"""Which columns become channels, and in what role."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.config import MAX_CHANNELS
from monitor.errors import UserError
from monitor.ground.init import behaviour
from monitor.ground.init.behaviour import MOST_STATES, is_whole, varies
from monitor.ground.init.profile import RARE, Column
from monitor.ground.init.vocabulary import Sense, interpret, says, why_not, words
from monitor.ground.logs.files import natural
from monitor.units import known_unit

AIRFRAME_NAMES = 4  # so many show a log of the whole aircraft; half as many, beside an engine's
UNREADABLE = "readings that are not plain numbers"


class Pick(NamedTuple):
    column: Column
    role: str
    sense: Sense | None = None
    category: bool = False


@dataclass
class Choice:
    picks: list[Pick] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # why -> names
    asset: str | None = None
    codes: str | None = None


def asset_column(columns: Sequence[Column]) -> Column | None:
    named = (c for c in columns if c.everywhere and says(c.name, "asset"))
    return next((column for column in named if column.texts or is_whole(column)), None)


def choose(columns: Sequence[Column]) -> Choice:
    """In a log of the whole aircraft, only what is known to be the engine's is taken."""
    asset = asset_column(columns)
    codes = next((c for c in columns if c.everywhere and says(c.name, "codes")), None)
    choice = Choice(asset=asset.name if asset else None, codes=codes.name if codes else None)
    columns = [column for column in columns if column is not asset and column is not codes]
    senses = interpret([c.name for c in columns if c.numbers.any() or c.texts])
    health = any(
        senses[c.name].meaning.role == "monitored"
        for c in columns
        if c.name in senses and varies(c)
    )
    airframe = sum(says(c.name, "airframe") and c.name not in senses for c in columns)
    aircraft = airframe * (1 + health) >= AIRFRAME_NAMES
    engine = len({sense.group[0] for sense in senses.values()}) > 2
    verdicts = {c.name: _judge(c, senses.get(c.name), aircraft, engine) for c in columns}
    for sift in (_positions, _rivals, _copies, _summaries):
        verdicts.update(
            sift([v for v in verdicts.values() if isinstance(v, Pick) and not v.category])
        )
    for name, verdict in verdicts.items():
        if isinstance(verdict, Pick) and len(choice.picks) < MAX_CHANNELS:
            choice.picks.append(verdict)
        else:
            why = verdict if isinstance(verdict, str) else f"past {MAX_CHANNELS} channels"
            choice.left_out.setdefault(why, []).append(name)
    if not any(pick.role == "monitored" for pick in choice.picks):
        reasons = "; ".join(f"{why}: {', '.join(n[:8])}" for why, n in choice.left_out.items())
        if aircraft:
            raise UserError(
                "this is a log of the whole aircraft, but none of its columns is known as a "
                f"reading of an engine's health: list yours under [channels] by hand ({reasons})"
            )
        choice.picks = [p if p.category else p._replace(role="monitored") for p in choice.picks]
        if all(pick.category for pick in choice.picks):
            raise UserError(f"found no column of numbers to monitor ({reasons})")
    choice.picks.sort(key=lambda pick: (pick.role != "monitored", natural(pick.column.name)))
    return choice


def _judge(column: Column, sense: Sense | None, aircraft: bool, engine: bool) -> Pick | str:
    """The column as a channel, or why it is not one. `engine`: the log is clearly an engine's."""
    name = column.name
    if column.unusable:
        return column.unusable
    if not len(column.numbers) and not column.texts:
        return "empty"
    if why := why_not(name):
        return why
    if column.optional and (says(name, "asset") or says(name, "codes")):
        return RARE
    if not sense and (says(name, "time") or known_unit(column.unit) == "h"):
        return "clocks"
    if (aircraft or engine) and not column.numbers.any() and not column.texts:
        return "always zero"
    if not sense and (aircraft or (engine and (says(name, "airframe") or says(name, "ancillary")))):
        return "not known to show the engine's health"
    if column.texts and sense and sense.meaning.quantity:
        return UNREADABLE
    if column.texts:
        few = len(column.texts) <= MOST_STATES and "\ufffd" not in "".join(column.texts)
        return Pick(column, "condition", category=True) if few else "text"
    if sense and sense.meaning.several:
        states = is_whole(column) and len(np.unique(column.numbers)) <= MOST_STATES
        return Pick(column, "condition", sense, category=states)
    if behaviour.is_switch(column) or (not sense and behaviour.is_status(column)):
        return "status words"
    if sense:
        return Pick(column, sense.meaning.role, sense)
    return "counters and totals" if behaviour.is_total(column) else Pick(column, "monitored")


Dropped = Iterator[tuple[str, str]]  # a name, and why


def _positions(picks: Sequence[Pick]) -> Dropped:
    for one, other in itertools.pairwise(picks):
        if not one.sense and not other.sense and behaviour.are_position(one.column, other.column):
            yield from ((pick.column.name, "positions") for pick in (one, other))


def _rivals(picks: Sequence[Pick]) -> Dropped:
    """Of each condition, the best named column that varies is enough."""
    seen = set()
    ranked = [
        (not varies(p.column), p.sense.rank, at, p.sense) for at, p in enumerate(picks) if p.sense
    ]
    for *_, at, sense in sorted(ranked):
        if sense.meaning.role == "condition" and not sense.meaning.several:
            if sense.group in seen:
                yield picks[at].column.name, "much the same as another channel"
            seen.add(sense.group)


def _copies(picks: Sequence[Pick]) -> Dropped:
    kept: list[Pick] = []
    for pick in sorted(picks, key=lambda pick: not pick.sense):
        for other in kept:
            one, two = pick.sense, other.sense
            same = bool(one and two and (one.group, one.numbers) == (two.group, two.numbers))
            if (same or not one) and behaviour.is_copy(pick.column, other.column, same):
                yield pick.column.name, "copies of another channel"
                break
        else:
            kept.append(pick)


def _summaries(picks: Sequence[Pick]) -> Dropped:
    """Such as the hottest of EGT1 to EGT6, or their spread."""
    families: dict[object, list[Column]] = {}
    loose = []
    for pick in picks:
        column, sense = pick.column, pick.sense
        stem, numbered = re.subn(r" \d+$", "", words(column.name))
        if sense.numbers if sense else numbered:
            families.setdefault(sense.group if sense else stem, []).append(column)
        elif pick.role == "monitored" and varies(column):
            loose.append(pick)
    groups = [family for family in families.values() if len(family) > 1]
    for column, _, sense, _ in loose:
        named = sense and sense.meaning.cylinders and len(families.get(sense.group, ())) > 1
        if named or any(behaviour.is_summary(column, group) for group in groups):
            yield column.name, "worked out from other channels"
