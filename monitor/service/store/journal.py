"""Reading the journal, whether or not the daemon runs."""

import contextlib
import sqlite3
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from monitor.alert_state import Verdict
from monitor.errors import NewerFormat, UserError
from monitor.events import Event
from monitor.packing import unpack, unseal
from monitor.service.store import recording
from monitor.service.store.files import file_name
from monitor.service.store.spool import listing

FILE = "journal.db"
FORMAT = 1
KEPT_FOLDER = "samples"
KEPT_FORMAT = 1
SCHEMA = f"""
    BEGIN;
    CREATE TABLE events (seq INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
    CREATE TABLE records (kind TEXT, asset TEXT, number INTEGER, checksum INTEGER, body BLOB,
                          UNIQUE (kind, asset, number));
    PRAGMA user_version = {FORMAT};
"""
PAGE = 500  # events read at a time, so that no reader holds the write-ahead log for long

Entry = tuple[str, str, int, dict[str, Any]]  # a record, after its kind, asset and number
T = TypeVar("T")


class Source(NamedTuple):
    """A file of a state folder or of a pack."""

    place: str
    read: Callable[[], bytes]

    def decode(self, decoder: Callable[[bytes], T]) -> T:
        try:
            return decoder(self.read())
        except UserError as error:
            raise type(error)(f"cannot read {self.place}: {error}") from None


@dataclass
class Frames:
    """Consecutive frames of one asset, with what the monitor made of them."""

    t: np.ndarray
    status: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    spread: np.ndarray
    scores: np.ndarray

    def __iter__(self) -> Iterator[np.ndarray]:
        return (getattr(self, name) for name in ARRAYS)


ARRAYS = tuple(field.name for field in fields(Frames))


@dataclass
class Kept(Frames):
    """The samples around an alert's onset."""

    asset: str
    names: list[str]  # the columns of `values`
    monitored: list[str]  # the columns of `expected` and `spread`
    codes: list[tuple[int, str]]
    texts: dict[float, str]


class Tables:
    """An open journal's rows. Those that fail their checksum are counted and left out."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self.damaged = 0
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise NewerFormat.of(f"the journal {FILE}", version, FORMAT)
        if version != FORMAT:
            raise sqlite3.DatabaseError(f"it has format {version}, and this onwing reads {FORMAT}")
        heads = self.records("head")
        if not heads:
            raise sqlite3.DatabaseError("its head record is missing or fails its checksum")
        self.head: dict[str, Any] = heads[0]

    def page(self, after: int) -> tuple[list[Event], int | None]:
        """The next events, and the seq that the page reached; None at the end."""
        query = "SELECT seq, checksum, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = self.database.execute(query, (after, PAGE)).fetchall()
        events = [unpack(body) for _, checksum, body in rows if self.sound(checksum, body)]
        return events, rows[-1][0] if rows else None

    def records(self, kind: str) -> list[dict[str, Any]]:
        return self.select("WHERE kind = ? ORDER BY rowid", kind)

    def select(self, clause: str, *values: str) -> list[dict[str, Any]]:
        query = f"SELECT checksum, body FROM records {clause}"
        rows = self.database.execute(query, values).fetchall()
        return [unpack(body) for checksum, body in rows if self.sound(checksum, body)]

    def sound(self, checksum: int, body: object) -> bool:
        good = isinstance(body, bytes) and zlib.crc32(body) == checksum
        self.damaged += not good
        return good


def open_to_read(path: Path) -> Tables:
    address, log = f"{path.absolute().as_uri()}?mode=ro", Path(f"{path}-wal")
    try:
        return _open(address)
    except sqlite3.OperationalError:
        if log.exists() and log.stat().st_size:
            raise
    # A reader needs a scratch file beside the journal, unless it promises that nobody writes.
    return _open(f"{address}&immutable=1")


def _open(address: str) -> Tables:
    database = sqlite3.connect(address, uri=True)
    try:
        return Tables(database)
    except Exception:
        database.close()
        raise


class Stored(ABC):
    """What daemons have stored: one journal, or packs of many."""

    @abstractmethod
    def events(self, after: int = 0) -> Iterator[Event]: ...

    @abstractmethod
    def records(self, kind: str) -> list[dict[str, Any]]:
        """Oldest first, each with the `epoch` of its journal."""

    @abstractmethod
    def files(self) -> dict[str, Source]:
        """Alerts' samples and recorded frames, by folder and name, oldest first."""

    @property
    def damaged(self) -> int:
        """How many of the records read so far failed their checksum."""
        return 0

    def resets(self) -> list[dict[str, Any]]:
        """Oldest first: asset, channels (none is all), t, time, sample, seq, epoch and reason."""
        return [{"channels": []} | reset for reset in self.records("reset")]

    def verdicts(self) -> list[Verdict]:
        """Oldest first."""
        return cast(list[Verdict], self.records("verdict"))

    def kept(self, alert: str) -> Kept | None:
        """The samples around an alert's onset, unless retention has removed them."""
        source = self._listed.get(f"{KEPT_FOLDER}/{file_name(alert)}")
        with contextlib.suppress(FileNotFoundError):
            if source:
                return source.decode(lambda data: Kept(**unseal("samples", KEPT_FORMAT, data)[1]))
        return None

    @cached_property
    def _listed(self) -> dict[str, Source]:
        return self.files()


class Journal(Stored):
    """Read-only. Use it in a `with` statement, which turns damage into a `UserError`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not (folder / FILE).exists():
            raise UserError(f"there is no journal in {folder}: `onwing run` has not run there")
        try:
            self._tables = open_to_read(folder / FILE)
        except sqlite3.Error as error:
            raise self._unreadable(error) from None
        except NewerFormat as error:
            raise NewerFormat(f"{folder}: {error}") from None
        head = self._tables.head
        self.epoch: str = head["epoch"]
        self.position: list[float] = [head["seq"], head.get("commits", 0)]

    @property
    def damaged(self) -> int:
        return self._tables.damaged

    def events(self, after: int = 0) -> Iterator[Event]:
        reached: int | None = after
        while reached is not None:
            events, reached = self._tables.page(reached)
            yield from events

    def records(self, kind: str) -> list[dict[str, Any]]:
        return [record | {"epoch": self.epoch} for record in self._tables.records(kind)]

    def entries(self) -> list[Entry]:
        """Every record but those that only the daemon needs."""
        query = """SELECT kind, asset, number, checksum, body FROM records
                   WHERE kind NOT IN ('head', 'asset') ORDER BY rowid"""
        return [
            (kind, asset, number, unpack(body))
            for kind, asset, number, checksum, body in self._tables.database.execute(query)
            if self._tables.sound(checksum, body)
        ]

    def files(self) -> dict[str, Source]:
        return {
            f"{folder}/{name}": Source(path, partial(_read_file, path))
            for folder in (KEPT_FOLDER, recording.FOLDER)
            for name, file in listing(self._folder / folder).items()
            if (path := f"{self._folder}/{folder}/{file}")
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._tables.database.close()
        if isinstance(error, sqlite3.Error):
            raise self._unreadable(error) from None

    def _unreadable(self, error: Exception) -> UserError:
        return UserError(f"cannot read the journal {self._folder / FILE}: {error}")


def _read_file(path: str) -> bytes:
    return Path(path).read_bytes()
