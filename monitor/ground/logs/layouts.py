"""What a log's title and its maker's habits say, by knowledge/layouts.toml."""

import os
import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

KNOWN = tomllib.loads((files("monitor") / "knowledge/layouts.toml").read_text("utf-8"))
AFTER_KEY = r'[:=,;\t] *[,;\t]?[ "]*(?P<name>[^\n",;\t=]*+)(?!=)'
DATED = re.compile(
    r"(?<![\w./-])(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{4})(?![\d/-]|\.\d)"
    r"([T ,]+\d\d?:\d\d(:\d\d)?( ?[ap]m)?)?",
    re.IGNORECASE,
)


def habits(title: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The entry of the known layout that a log has, or an empty one."""
    texts = {"title": "".join(title), "names": ",".join(names) + ","}
    for layout in KNOWN["layout"]:
        if any(re.search(layout[k], texts[k], re.IGNORECASE) for k in texts if k in layout):
            return dict(layout)
    return {}


def named_aircraft(title: Sequence[str]) -> str | None:
    """From the like of `Aircraft ID....: N123` and `aircraft_ident="N123"`. Zeros name none."""
    text = "".join(title)
    for key in KNOWN["aircraft"]:
        pattern = rf'(?:^|[,;#\t])[ "]*(?:{key})[ ."]*{AFTER_KEY}'
        found = re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
        if found and found["name"].strip(" 0-_"):
            return found["name"].strip()
    return None


def names_assets(logs: Sequence[Path]) -> bool:
    """Whether their folders are named as aircraft or engines, or lie side by side as a fleet."""
    folders = {Path(os.path.abspath(log)).parent for log in logs}
    names = [f.name for f in folders if not re.fullmatch(KNOWN["asset_folder"], f.name, re.I)]
    fleet = 1 < len(folders) < len(logs) and len({folder.parent for folder in folders}) == 1
    return not names or (
        fleet and not any(re.search(KNOWN["other_folder"], n, re.I) for n in names)
    )


def title_dates(title: Sequence[str]) -> list[tuple[str, bool]]:
    """The dates of the recording, with any time of day, and whether each is said to be in UTC."""
    return [
        (found[0], bool(re.search(r"\b(zulu|utc|gmt)\b", line, re.IGNORECASE)))
        for line in title
        if (found := DATED.search(line)) and not re.search(KNOWN["other_date"], line, re.IGNORECASE)
    ]
