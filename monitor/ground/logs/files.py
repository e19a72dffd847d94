"""Which files are logs, and what they are called."""

import re
from collections.abc import Iterable
from pathlib import Path

from monitor.errors import UserError

STDIN = Path("-")
ENDING = re.compile(r"\.(csv|tsv|txt|dat|log|parquet|pq)(\.(gz|bz2|zst))?$", re.IGNORECASE)


def find_logs(paths: Iterable[Path | str]) -> list[Path]:
    """Files as given, and the logs under each folder in natural order. Each file comes once."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        for log in _logs_under(path) if path.is_dir() else [path]:
            found.setdefault(log.resolve(), log)
    return list(found.values())


def _logs_under(folder: Path) -> list[Path]:
    logs = [
        path
        for path in folder.rglob("*")
        if ENDING.search(path.name)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not logs:
        raise UserError(f"{folder}: no logs in this folder (.csv, .tsv, .txt, .parquet, or .gz)")
    return sorted(logs, key=lambda path: natural(str(path)))


def natural(text: str) -> list[int | str]:
    """A sort key that puts flight 2 before flight 10."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def log_name(path: Path) -> str:
    """The file's name without its endings: the asset's name, where no column gives one."""
    return "stdin" if path == STDIN else ENDING.sub("", path.name) or path.name
