"""Each asset's recent rows, from which alerts keep their samples; and its flights."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from monitor.config import Config
from monitor.detect.scored import DETECTORS, LEARNING
from monitor.detect.second_stage import Assessment
from monitor.events import Event
from monitor.packing import seal
from monitor.service.problems import Problems
from monitor.service.sidecar.flights import Flights
from monitor.service.sidecar.frames import frame_of
from monitor.service.store.files import Writer, file_name
from monitor.service.store.journal import ARRAYS, KEPT_FOLDER, KEPT_FORMAT
from monitor.service.store.journal_writer import BALLAST_BYTES, JournalWriter
from monitor.service.store.spool import Spool

MARGIN = 120  # rows kept before an alert's onset, and after it is raised
LONG_TAPES, LONG_BYTES, SHORT_BYTES = 16, 2 * 2**20, 128 * 2**10  # the first assets get more
MAX_TAPE_ROWS = 4096
MAX_CLIPS = 16  # of one asset that wait for their last rows; and that wait for the disk
MAX_NOTES = 1000  # codes, and category texts, on a tape


class _Peak(NamedTuple):
    """A reading past a limit, which a frame's mean would hide. It came between two times."""

    column: int
    value: float
    side: int
    after: float
    by: float

    def shown_in(self, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
        """It takes the place of its frame's mean, or gets a row if that frame is yet to end."""
        later = means["t"] >= self.by
        during = np.flatnonzero((means["t"] >= self.after) & (np.cumsum(later) <= 1))
        readings = self.side * means["values"][during, self.column]
        if not later.any() and not (readings == self.side * np.float32(self.value)).any():
            row = np.zeros(1, rows.dtype)
            for name in ARRAYS:
                row[name] = {"t": self.by, "status": LEARNING}.get(name, np.nan)
            row["values"][0, self.column] = self.value
            return np.concatenate([rows, row])
        if len(during):
            frame = during[np.nan_to_num(readings, nan=-np.inf).argmax()]
            rows["values"][frame, self.column] = self.value
        return rows


@dataclass
class _Clip:
    alert: str
    start: int
    end: int
    rows: np.ndarray  # those from `start` that were there when the alert was raised
    peaks: list[_Peak] = field(default_factory=list)
    kept: int = 0  # its rows on the disk


@dataclass
class _Tape:
    """A ring. Rows are numbered from the first that it was given."""

    rows: np.ndarray
    count: int = 0
    codes: list[tuple[int, str]] = field(default_factory=list)
    texts: dict[float, str] = field(default_factory=dict)
    clips: list[_Clip] = field(default_factory=list)

    def since(self, start: int) -> np.ndarray:
        return self.rows[np.arange(start, self.count) % len(self.rows)]


class Recorder:
    def __init__(self, config: Config, journal: JournalWriter, problems: Problems) -> None:
        self._config, self._problems = config, problems
        limit = config.state.max_samples_mb * 1e6
        self._spool = Spool(config.state.dir / KEPT_FOLDER, limit, reserve=2 * BALLAST_BYTES)
        self._flights = Flights(config, journal)
        self._writer = Writer("kept samples", problems)
        self._tapes: dict[str, _Tape] = {}
        shapes = {"values": len(config.names), "scores": len(DETECTORS)}
        shapes |= dict.fromkeys(("expected", "spread"), len(config.monitored))
        arrays = [(name, "f4", (width,)) for name, width in shapes.items()]
        self._row = np.dtype([("t", "f8"), *arrays, ("status", "u1")], align=True)

    def record(self, assessed: Assessment, alerts: list[Event]) -> None:
        """`alerts` are those that are open after it, whose peaks no event may have told yet."""
        scored = assessed.scored
        self._flights.add(scored)
        if scored.new_log:
            self.pause(scored.asset)
        if len(scored) or assessed.events or alerts:
            self._take(assessed, alerts)
        if scored.notice:
            self.pause(scored.asset)

    def _take(self, assessed: Assessment, alerts: list[Event]) -> None:
        scored = assessed.scored
        tape = self._tapes.get(scored.asset) or self._new_tape(scored.asset)
        origin = tape.count
        if scored.codes:
            tape.codes += [(origin + row, code) for row, code in scored.codes]
            del tape.codes[:-MAX_NOTES]
        if scored.texts:
            tape.texts = (tape.texts if len(tape.texts) < MAX_NOTES else {}) | scored.texts
        for event in assessed.events:
            stop = min(frame_of(scored, event) + 1, len(scored))
            self._append(tape, assessed, tape.count - origin, stop)
            if event["state"] == "raised":
                self._begin_clip(tape, event)
            self._update_clip(tape, event, event["t"])
        self._append(tape, assessed, tape.count - origin, len(scored))
        for alert in alerts:
            self._update_clip(tape, alert, float(scored.findings["t"][-1]))

    def _update_clip(self, tape: _Tape, event: Event, t: float) -> None:
        for clip in tape.clips:
            if clip.alert == event["id"] and (self._note_peaks(clip, event, t) or not clip.kept):
                self._write(event["asset"], tape, clip)  # the power may go before the rest

    def last_time(self, asset: str) -> float | None:
        return self._flights.last_time(asset)

    def store_flights(self) -> None:
        self._flights.store()

    def pause(self, asset: str) -> None:
        """No rows follow on from these: write out what waits for more."""
        if tape := self._tapes.get(asset):
            while tape.clips:
                self._end_clip(asset, tape)
        self._flights.store(asset)

    def forget(self, asset: str) -> None:
        self._tapes.pop(asset, None)
        self._flights.forget(asset)

    def close(self) -> None:
        for asset in self._tapes:
            self.pause(asset)
        self._writer.close()

    def _new_tape(self, asset: str) -> _Tape:
        size = LONG_BYTES if len(self._tapes) < LONG_TAPES else SHORT_BYTES
        rows = min(max(size // self._row.itemsize, MARGIN + 1), MAX_TAPE_ROWS)
        tape = self._tapes[asset] = _Tape(np.empty(rows, self._row))
        return tape

    def _append(self, tape: _Tape, assessed: Assessment, start: int, stop: int) -> None:
        scored, size = assessed.scored, len(tape.rows)
        while start < stop:
            place = tape.count % size
            count = min(stop - start, size - place)
            if tape.clips:
                count = min(count, tape.clips[0].end - tape.count)
            target, source = tape.rows[place : place + count], slice(start, start + count)
            for name in ARRAYS:
                target[name] = getattr(assessed if name == "scores" else scored, name)[source]
            start, tape.count = start + count, tape.count + count
            while tape.clips and tape.clips[0].end <= tape.count:
                self._end_clip(scored.asset, tape)

    def _begin_clip(self, tape: _Tape, event: Event) -> None:
        oldest = max(0, tape.count - len(tape.rows))
        places = np.arange(oldest, tape.count) % len(tape.rows)
        t = tape.rows["t"][places]
        recent = np.arange(len(t)) == len(t) - 1  # its own frame may end after a limit's reading
        outside = np.flatnonzero((t < event["onset"]) | ((t > event["t"]) & ~recent))
        start = oldest + max(0, int(outside[-1]) + 1 - MARGIN) if len(outside) else oldest
        if len(tape.clips) == MAX_CLIPS:
            self._end_clip(event["asset"], tape)
        tape.clips.append(_Clip(event["id"], start, tape.count + MARGIN, tape.since(start)))

    def _note_peaks(self, clip: _Clip, event: Event, t: float) -> bool:
        """Whether an event tells of a new one."""
        known = len(clip.peaks)
        for name, figures in event["evidence"]["channels"].items():
            if "peak" in figures and name in self._config.channels:
                column, value = self._config.names.index(name), figures["peak"]
                before = [peak for peak in clip.peaks if peak.column == column]
                if not before or before[-1].value != value:
                    after = before[-1].by if before else event["onset"]
                    side = 1 if value > figures["limit"] else -1
                    clip.peaks.append(_Peak(column, value, side, after, t))
        return len(clip.peaks) > known

    def _end_clip(self, asset: str, tape: _Tape) -> None:
        clip = tape.clips.pop(0)
        if tape.count > clip.start + clip.kept:
            self._write(asset, tape, clip)

    def _write(self, asset: str, tape: _Tape, clip: _Clip) -> None:
        if self._writer.waiting > 4 * MAX_CLIPS:
            self._problems.say("clips", f"alerts come too fast to keep samples for {clip.alert}")
            return
        rows = np.concatenate([clip.rows, tape.since(clip.start + len(clip.rows))])
        clip.kept, means = len(rows), rows.copy()
        for peak in clip.peaks:
            rows = peak.shown_in(rows, means)
        codes = [(row - clip.start, code) for row, code in tape.codes]
        content: dict[str, Any] = {name: rows[name] for name in ARRAYS} | {
            "asset": asset,
            "names": self._config.names,
            "monitored": self._config.monitored,
            "codes": [(row, code) for row, code in codes if 0 <= row < len(rows)],
            "texts": tape.texts,
        }
        name = file_name(clip.alert)
        self._writer.submit(lambda: self._spool.write(name, seal("samples", KEPT_FORMAT, content)))
