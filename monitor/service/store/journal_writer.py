"""The journal's only writer. When the disk fails it, it goes on in memory and keeps trying."""

import contextlib
import os
import secrets
import sqlite3
import zlib
from collections import deque
from pathlib import Path
from typing import Any

from monitor.alert_state import Verdict
from monitor.config.service import State
from monitor.events import Event
from monitor.packing import pack
from monitor.service.problems import Problems
from monitor.service.store import highwater
from monitor.service.store.files import free_bytes, set_aside
from monitor.service.store.journal import FILE, PAGE, SCHEMA, Tables, open_to_read

BALLAST_BYTES = 4 * 2**20  # given up when the disk fills, so that the journal can go on
MAX_HELD = 10_000  # events, and records, that wait in memory for the disk
MAX_RECORDS = {"flight": 20_000, "reset": 10_000, "verdict": 50_000}
COMMITS_PER_TIDY = 100
LOG_BYTES = 2 * 2**20  # about what that many commits write

Key = tuple[str, str, int]  # a record's kind, asset and number
TROUBLE = (sqlite3.Error, OSError, UnicodeDecodeError)


class JournalWriter:
    def __init__(self, state: State, problems: Problems) -> None:
        self._folder, self._max_events, self._problems = state.dir, state.max_events, problems
        self._path = state.dir / FILE
        self._tables: Tables | None = None
        self._held: deque[Event] = deque(maxlen=MAX_HELD)
        self._unwritten: dict[Key, bytes | None] = {}
        self._commits = COMMITS_PER_TIDY
        self._unnoted = True  # so that a loss is told at one start, not at each
        self.head: dict[str, Any] = {"epoch": secrets.token_hex(8), "seq": 0}
        self.assets: dict[str, dict[str, Any]] = {}  # each asset's alert state, as last put
        mark, log = highwater.recall(state.dir), self._read_log()
        self._write()
        self._recall()
        if mark:
            self._account_for(*mark, log)

    @property
    def durable_seq(self) -> int:
        """Events after this one are in memory alone."""
        return self._held[0]["seq"] - 1 if self._held else self.head["seq"]

    @property
    def written(self) -> bool:
        """Whether all that was added and put is on the disk."""
        return not (self._held or self._unwritten)

    def add(self, event: Event) -> Event:
        """Stamp an event for the next commit."""
        self.head["seq"] += 1
        event = event.copy()
        event["seq"], event["epoch"] = self.head["seq"], self.head["epoch"]
        event["durable"] = False
        self._held.append(event)
        return event

    def put(self, kind: str, asset: str, number: int, record: dict[str, Any] | None) -> None:
        """Store a record with the next commit; None removes it."""
        if kind == "asset":
            if record is not None:
                self.assets[asset] = record
            elif self.assets.pop(asset, None) is None:
                return
        if kind == "asset" or len(self._unwritten) < MAX_HELD:
            self._unwritten[kind, asset, number] = None if record is None else pack(record)

    def put_verdict(self, verdict: Verdict) -> None:
        self.head["verdicts"] = self.head.get("verdicts", 0) + 1
        self.put("verdict", verdict["asset"], self.head["verdicts"], dict(verdict))

    def commit(self) -> None:
        """Write what was added and put, in one transaction, and mark those events durable."""
        if self._tables and not os.access(self._path, os.F_OK):
            self._disconnect()
            self._start_afresh("the journal was deleted while in use")
        if self._held or self._unwritten or not self._tables:
            self._write()
            self._unnoted = True
            if self._held:  # nothing else remembers these; the durable can be published first
                self.note()

    def since(self, after: int) -> tuple[list[Event], int]:
        """The next events after a seq, and the seq that they reach."""
        try:
            events, reached = self._tables.page(after) if self._tables else ([], None)
        except TROUBLE as error:
            self._recover(error)
            events, reached = [], None
        if reached is None:
            events = [event for event in self._held if event["seq"] > after][:PAGE]
            reached = events[-1]["seq"] if events else self.head["seq"]
        return events, reached

    def last_flight(self, asset: str) -> dict[str, Any] | None:
        query = "WHERE kind = 'flight' AND asset = ? ORDER BY number DESC LIMIT 1"
        with contextlib.suppress(*TROUBLE):
            for flight in self._tables.select(query, asset) if self._tables else ():
                return flight
        return None

    def tidy(self) -> None:
        """Apply retention and fold the write-ahead log in. Call it after publishing."""
        self.note()
        if not self._tables or self._commits < COMMITS_PER_TIDY:
            return
        self._commits = 0
        try:
            with self._tables.database as database:
                for kind, most in MAX_RECORDS.items():
                    database.execute(
                        """DELETE FROM records WHERE rowid IN (SELECT rowid FROM records
                           WHERE kind = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)""",
                        (kind, most),
                    )
            database.execute("PRAGMA wal_checkpoint(PASSIVE)")
        except TROUBLE as error:
            self._recover(error)

    def keep_ballast(self) -> None:
        ballast = self._folder / "ballast"
        with contextlib.suppress(OSError):
            if ballast.exists() and ballast.stat().st_size == BALLAST_BYTES:
                return
            if free_bytes(self._folder) < 4 * BALLAST_BYTES:
                self._problems.set("disk", f"the disk that holds {self._folder} is (nearly) full")
            elif not self._held:
                ballast.write_bytes(secrets.token_bytes(BALLAST_BYTES))  # random: never compressed
                self._problems.clear("disk")

    def close(self) -> None:
        self.commit()
        self.note()
        self._disconnect()

    def note(self) -> None:
        """Write down the last seq given out, which shows if damage takes the latest events."""
        if self._unnoted:
            highwater.note(self._folder, self.head["epoch"], self.head["seq"])
            self._unnoted = False

    def _write(self) -> None:
        for _ in range(3):  # a full disk and a damaged file may each need mending
            try:
                self._transact(self._tables or self._connect())
            except TROUBLE as error:
                if not self._recover(error):
                    return
            else:
                self._problems.clear("journal")
                return

    def _transact(self, tables: Tables) -> None:
        events = [(event["seq"], pack({**event, "durable": True})) for event in self._held]
        self.head["commits"] = self.head.get("commits", 0) + 1  # orders packs and copies
        with tables.database as database:
            database.executemany(
                "INSERT OR REPLACE INTO events VALUES (?, ?, ?)",
                [(seq, zlib.crc32(body), body) for seq, body in events],
            )
            if (oldest := self.head["seq"] - self._max_events) > 0:
                database.execute("DELETE FROM events WHERE seq <= ?", (oldest,))
            for key, body in (self._unwritten | {("head", "", 0): pack(self.head)}).items():
                _store(database, key, body)
        for event in self._held:
            event["durable"] = True
        self._held.clear()
        self._unwritten.clear()
        self._commits += 1

    def _connect(self) -> Tables:
        if not self._path.exists():
            self._create()
        database = sqlite3.connect(self._path, timeout=0.5)
        try:
            database.execute("PRAGMA synchronous = FULL")
            database.execute("PRAGMA wal_autocheckpoint = 0")
            database.execute(f"PRAGMA journal_size_limit = {BALLAST_BYTES}")
            tables = Tables(database)
            database.execute("PRAGMA journal_mode = WAL")
            self._verify(tables)
        except Exception:
            database.close()
            raise
        if tables.head["epoch"] != self.head["epoch"]:
            self._restamp(tables.head)
        self._tables = tables
        self._grow_log()
        return tables

    def _grow_log(self) -> None:
        """A commit into space that is already there syncs sooner. SQLite ignores the zeros."""
        with contextlib.suppress(OSError), open(f"{self._path}-wal", "r+b") as log:
            if free_bytes(self._folder) > 4 * BALLAST_BYTES:
                log.write(bytes(max(0, LOG_BYTES - log.seek(0, os.SEEK_END))))
                log.flush()
                os.fsync(log.fileno())

    def _create(self) -> None:
        """Whole or not at all, so that a journal without its head is a damaged one."""
        draft = self._path.with_suffix(".new")
        for leftover in (draft, f"{draft}-journal", f"{self._path}-wal", f"{self._path}-shm"):
            Path(leftover).unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(draft)) as database, database:
            database.executescript(SCHEMA)
            _store(database, ("head", "", 0), pack(self.head))
        draft.replace(self._path)

    def _verify(self, tables: Tables) -> None:
        (verdict,) = tables.database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        for table in ("events", "records"):
            for checksum, body in tables.database.execute(f"SELECT checksum, body FROM {table}"):
                tables.sound(checksum, body)
        if tables.damaged:
            text = f"{tables.damaged} records in the journal are damaged, and are left out"
            self._problems.set("journal records", text)

    def _restamp(self, head: dict[str, Any]) -> None:
        """Carry what is held over to another journal."""
        self.head |= head
        for event in self._held:
            self.head["seq"] += 1
            event["seq"], event["epoch"] = self.head["seq"], head["epoch"]

    def _recover(self, error: Exception) -> bool:
        """Mend what can be mended, and say whether another try is worth it."""
        ballast = self._folder / "ballast"
        try:
            if _is_damage(error):
                self._replace(error)
                return True
            if ballast.exists() and free_bytes(self._folder) < BALLAST_BYTES:
                ballast.unlink()
                self._commits = COMMITS_PER_TIDY
                return True
        except OSError as second:
            error = second
        self._problems.set(
            "journal", f"cannot write the journal, so events are not durable: {error}"
        )
        return False

    def _replace(self, error: Exception) -> None:
        if not (self._tables or self.assets):  # at a start: the open alerts may still be readable
            self._recall()
        place = set_aside(self._folder, *(Path(f"{self._path}{end}") for end in ("", "-wal")))
        self._disconnect()
        self._start_afresh(f"the journal was damaged ({error}); it is at {place}")

    def _start_afresh(self, why: str) -> None:
        self._problems.set("journal damage", why)
        self._restamp({"epoch": secrets.token_hex(8), "seq": 0})
        for asset, record in self.assets.items():
            self.put("asset", asset, 0, record)

    def _recall(self) -> None:
        """Take up the stored state, from a journal that can only be read if need be."""
        with contextlib.suppress(*TROUBLE):
            tables = self._tables or open_to_read(self._path)
            self.head |= tables.head
            self.assets = {record["asset"]: record for record in tables.records("asset")}
            if tables is not self._tables:
                tables.database.close()

    def _read_log(self) -> bytes:
        try:
            return Path(f"{self._path}-wal").read_bytes()
        except OSError:
            return b""

    def _account_for(self, epoch: str, seq: int, log: bytes) -> None:
        """Say if events that were given out are gone, and never give their seq out again."""
        if epoch == self.head["epoch"] and seq > self.head["seq"]:
            text = f"events {self.head['seq'] + 1} to {seq} were not durable, or were damaged"
            self._problems.set("journal damage", text)
            self.head["seq"] = seq
            self.put("head", "", 0, self.head)
            if log:
                with contextlib.suppress(OSError):
                    (self._folder / "lost-wal").write_bytes(log)
                    set_aside(self._folder, self._folder / "lost-wal")
        elif epoch != self.head["epoch"] and "journal damage" not in self._problems.current:
            self._problems.set("journal damage", f"journal {epoch} is gone; this is another")

    def _disconnect(self) -> None:
        if self._tables:
            self._tables.database.close()
        self._tables = None


def _store(database: sqlite3.Connection, key: Key, body: bytes | None) -> None:
    if body is None:
        database.execute("DELETE FROM records WHERE kind = ? AND asset = ? AND number = ?", key)
    else:
        database.execute(
            """INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (kind, asset, number)
               DO UPDATE SET checksum = excluded.checksum, body = excluded.body""",
            (*key, zlib.crc32(body), body),
        )


def _is_damage(error: Exception) -> bool:
    """As opposed to a disk that is full, read-only or busy."""
    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorname", "SQLITE_ERROR") == "SQLITE_ERROR"
    return not isinstance(error, OSError)
