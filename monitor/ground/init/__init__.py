"""A first configuration, drawn from the logs that it is for."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from monitor.errors import printable
from monitor.ground.init.choice import UNREADABLE, Choice, Pick, choose
from monitor.ground.init.levels import flying_levels, physical_range, running_levels
from monitor.ground.init.profile import RARE, Sample, profile_columns, take_samples
from monitor.ground.init.timing import SLOW_SECONDS, Timing, find_timing
from monitor.ground.init.unnamed import name_columns
from monitor.ground.init.vocabulary import interpret
from monitor.ground.logs.header import NoHeader
from monitor.ground.logs.layouts import named_aircraft, names_assets
from monitor.ground.logs.sheets import tell
from monitor.ground.progress import progress


def draft_config(
    paths: Sequence[Path],
    show_progress: bool = False,
    names: Sequence[str] | None = None,
    sensors: Sequence[str] = (),
) -> str:
    """Commented TOML that works on these logs as it stands.

    `names` are for logs with no header. `sensors` are the addresses where the logs were heard.
    """
    try:
        with progress(len(paths), "Reading", show_progress) as advance:
            samples = take_samples(paths, names, advance, tell)
    except NoHeader:
        if not paths[0].is_file():
            raise
        return draft_config(paths, show_progress, name_columns(paths[0], tell))
    columns = profile_columns(samples)
    timing = find_timing(samples, columns)
    header = samples[0].header
    clocks = [header.find(name) for name in (*timing.columns, timing.timer) if name]
    choice = choose([column for column in columns if header.find(column.name) not in clocks])
    owner = _asset_from(samples)
    for doubt in _doubts(timing, choice):
        tell(doubt)
    if len(samples) > 1 and not (choice.asset or owner or timing.cycles):
        tell("Each log counts as an asset of its own, with no trend: see asset_from under [log].")
    sections = [
        _comment(
            "An onwing configuration, drawn from the names and values in the logs. Check the "
            "roles: a condition says how the engine is being run, and explains the others."
        ),
        [*_log(timing, names), *_owner(choice, owner)],
        *([_bus(sensors)] if sensors else []),
        _alerts(timing),
        *(_channel(pick, first=not index) for index, pick in enumerate(choice.picks)),
        *([] if timing.cycles else _gates(choice)),
        *(_comment(f"Left out, {why}: {', '.join(n)}") for why, n in choice.left_out.items()),
    ]
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def _asset_from(samples: Sequence[Sample]) -> str | None:
    if any(named_aircraft(sample.source.title) for sample in samples):
        return "header"
    return "folder" if names_assets([sample.path for sample in samples]) else None


def _doubts(timing: Timing, choice: Choice) -> Iterator[str]:
    if timing.dates_unsure:
        yield "The dates could be day-first or month-first: choose one under [log]."
    if timing.unit:
        yield f'The time has no unit: check time_unit = "{timing.unit}" under [log].'
    if not timing.columns:
        yield 'Found no time column: check period = "1 s" under [log].'
    if unread := choice.left_out.get(UNREADABLE):
        yield f"Left out {UNREADABLE}: {', '.join(unread)}."
    if rare := interpret(choice.left_out.get(RARE, ())):
        yield f"Left out, {RARE}: {', '.join(rare)}."
    senses = interpret(choice.left_out.get("always zero", ())).values()
    if any(sense.meaning.running for sense in senses) and not running_levels(choice.picks):
        yield "No engine runs in these rows, so channels are missing: draft again from a flight."


def _quoted(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text)
    return f'"{"".join(escaped)}"'


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), 94)]


def _noted(line: str, note: str) -> str:
    return f"{line:<30}  # {note}" if note else line


def _log(timing: Timing, columns: Sequence[str] | None) -> Iterator[str]:
    yield "[log]"
    if columns:
        yield from ("columns = [", *(f"  {_quoted(name)}," for name in columns), "]")
    if timing.cycles:
        yield _noted(f"cycles = {_quoted(timing.cycles)}", "each row is a flight")
    elif timing.columns:
        names = ", ".join(map(_quoted, timing.columns))
        rate = f"a step of about {timing.period:.4g} s" if timing.period else ""
        yield _noted(f"time = [{names}]" if len(timing.columns) > 1 else f"time = {names}", rate)
    else:
        yield _noted('period = "1 s"', "between rows: a guess, since no column gives the time")
    if timing.unit:
        yield _noted(f'time_unit = "{timing.unit}"', "a guess, from the step")
    if timing.timer:
        yield _noted(f"timer = {_quoted(timing.timer)}", "stands in until the clock is set")
    if timing.dates:
        yield f'dates = "{timing.dates}"'
    if timing.dates_unsure:
        yield _noted('# dates = "day-first"', "choose one: 01/02 is 1 February")
        yield _noted('# dates = "month-first"', "01/02 is 2 January")


def _owner(choice: Choice, owner: str | None) -> Iterator[str]:
    if choice.asset:
        yield _noted(f"asset = {_quoted(choice.asset)}", "says whose row it is")
    elif owner == "folder":
        yield _noted('asset_from = "folder"', "a folder holds one aircraft's or engine's flights")
    elif owner:
        yield _noted('asset_from = "header"', "the lines above the header name the aircraft")
    else:
        yield _noted('# asset_from = "folder"', "if each folder holds one engine's flights")
    if choice.codes:
        yield _noted(f"codes = {_quoted(choice.codes)}", "fault codes, as text")
    if optional := [_quoted(pick.column.name) for pick in choice.picks if pick.column.optional]:
        yield _noted(f"optional = [{', '.join(optional)}]", "some logs lack these")


def _bus(sensors: Sequence[str]) -> list[str]:
    return ["[bus]", f"sensors = [{', '.join(map(_quoted, sensors))}]"]


def _alerts(timing: Timing) -> list[str]:
    slow = (timing.period or 1) > SLOW_SECONDS
    budget = "1000 flights" if timing.cycles else "1000 samples" if slow else "10 h"
    return ["[alerts]", _noted(f'false_alert_every = "{budget}"', "per asset, all detectors")]


def _channel(pick: Pick, first: bool) -> Iterator[str]:
    column = pick.column
    notes = [", ".join(sorted(column.texts))[:40]]
    if len(column.numbers):
        notes.append(f"{column.numbers.min():g} to {column.numbers.max():g} in the logs")
    yield _noted(f"[channels.{_key(column.name)}]", printable(", ".join(filter(None, notes))))
    if pick.role == "condition":
        yield 'role = "condition"'
    if pick.category:
        yield 'type = "category"'
    elif column.unit:
        yield f"unit = {_quoted(column.unit)}"
    if sense := pick.sense:
        if sense.meaning.quantity:
            yield f"quantity = {_quoted(sense.meaning.quantity)}"
        if sense.engine:
            yield f"engine = {_quoted(sense.engine)}"
        if sense.cylinder:
            yield f"cylinder = {sense.cylinder}"
    if span := physical_range(pick):
        yield f"range = {{ min = {span[0]:g}, max = {span[1]:g} }}"
    if first:
        yield _noted("# limits = { max = ... }", "hard limits come from the engine's manual")


def _gates(choice: Choice) -> Iterator[Iterable[str]]:
    for name, level in running_levels(choice.picks).items():
        yield _noted(f"[running.{_key(name)}]", "below idle, above cranking"), f"min = {level:g}"
    for name, level in flying_levels(choice.picks).items():
        yield _noted(f"[flying.{_key(name)}]", "tells flight from the ground"), f"min = {level:g}"
