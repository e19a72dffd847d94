"""The second stage with its memory: every event goes into the journal with the state behind it."""

import time
from typing import Any

from kernels.findings import LIMIT
from monitor import wire
from monitor.detect.finding import Finding
from monitor.detect.scored import Scored
from monitor.detect.second_stage import Assessment, SecondStage
from monitor.errors import NewerFormat, UserError, suggestion
from monitor.events import Event
from monitor.service.problems import Problems
from monitor.service.setup import Setup
from monitor.service.sidecar.commissioning import Commissioning
from monitor.service.sidecar.frames import FrameRecorder
from monitor.service.sidecar.marks import OpenMarks
from monitor.service.sidecar.recorder import Recorder
from monitor.service.store.journal_writer import JournalWriter

STAGE_KEY = "judge"  # what journals call the second stage's state


class Alerts:
    """Call `commit` after each change, publish what it returns, and then call `record`."""

    def __init__(self, setup: Setup, journal: JournalWriter, problems: Problems) -> None:
        self._stage = SecondStage(setup.config, setup.model)
        self._journal, self._problems = journal, problems
        self._marks = OpenMarks()
        self._commissioning = Commissioning(setup.config.service.commissioning)
        self._recorder = Recorder(setup.config, journal, problems)
        self._frames = FrameRecorder(setup.config, problems)
        self._events: list[Event] = []
        self._unrecorded: list[Assessment] = []
        self._assets = set(journal.assets)
        self._changed: set[str] = set()
        self._standing: dict[str, set[tuple[str, int, float]]] = {}  # findings, as last saved
        self._saved: list[str] = []  # assets whose findings are yet to be noted there
        self._drifted: set[str] = set()  # assets whose findings have changed in size alone
        self._resets: dict[str, int] = {}  # the sample counter at each asset's last whole reset
        self._channel_resets: dict[str, dict[str, int]] = {}  # and at that of each channel since
        journal.head.setdefault("floor", 0)
        for asset, record in journal.assets.items():
            self._restore(asset, record)

    def recollection(self) -> dict[str, Any]:
        """What the first stage must know of the journal before it starts."""
        return {
            "floor": self._journal.head["floor"],
            "counters": {asset: r["counter"] for asset, r in self._journal.assets.items()},
            "findings": {asset: self._stage.open_findings(asset) for asset in self._journal.assets},
            "resets": self._resets,
            "channel_resets": self._channel_resets,
        }

    def briefs(self, asset: str) -> list[dict[str, Any]]:
        """An asset's open alerts, as status lists them."""
        briefs = []
        for event in self._stage.open_alerts(asset):
            marks, figures = self._marks.of(event), event["evidence"]["channels"]
            more = {
                "acknowledged_note": marks.acknowledgement.note if marks.acknowledgement else None,
                "shelved_note": marks.shelf.note if marks.shelf else None,
                "commissioning": event["id"] in self._commissioning.withheld,
                "peaks": {name: of["peak"] for name, of in figures.items() if "peak" in of},
            }
            briefs.append(wire.brief(self._marks.show(event)) | more)
        return briefs

    def assess(self, scored: Scored, shed: bool = False) -> list[Event]:
        self._assets.add(scored.asset)
        try:
            assessed = self._stage.process(scored, shed=shed)
        except Exception as error:  # resending the block would only fail again
            text = f"the second stage failed on {scored.asset}: {error!r}"
            self._problems.set("second stage", text)
            return []
        self._unrecorded.append(assessed)
        for event in assessed.events:
            self._changed.add(scored.asset)
            if reviewed := self._marks.review(event):
                self._add(reviewed)
        if not assessed.events and scored.asset in self._standing:
            self._follow(scored)
        return assessed.events

    def reload(self, setup: Setup) -> None:
        old, self._stage = self._stage, SecondStage(setup.config, setup.model)
        self._commissioning.active = setup.config.service.commissioning
        for asset in self._assets:
            self._restore_stage(asset, old.snapshot(asset))

    def reset(self, notice: Scored, reason: str, channels: list[str]) -> dict[str, Any]:
        asset = notice.asset
        record = {"asset": asset, "t": self._recorder.last_time(asset), "time": time.time()}
        record |= {"sample": notice.first, "seq": self._journal.head["seq"], "reason": reason}
        self._journal.put("reset", asset, notice.first, record | {"channels": channels})
        if channels:
            self._channel_resets.setdefault(asset, {}).update(dict.fromkeys(channels, notice.first))
        else:
            self._resets[asset], self._channel_resets[asset] = notice.first, {}
        self._changed.add(asset)
        return {"cleared": sum(event["state"] == "cleared" for event in self.assess(notice))}

    def forget(self, notice: Scored) -> None:
        """Clear the asset's alerts, and make room for another."""
        asset, head = notice.asset, self._journal.head
        self.assess(notice)
        self.record()
        head["floor"] = max(head["floor"], notice.first + 1)
        for part in (self._stage, self._recorder, self._frames, self._marks):
            part.forget(asset)
        for table in (self._resets, self._channel_resets, self._standing):
            table.pop(asset, None)
        self._drifted.discard(asset)
        self._assets.discard(asset)
        self._changed.discard(asset)
        self._journal.put("asset", asset, 0, None)

    def mark(self, alert: str, note: str, shelf_seconds: float | None) -> dict[str, Any]:
        alerts = self._all_open()
        if alert not in alerts:
            return {"error": f"no open alert is named {alert!r}{suggestion(alert, alerts)}"}
        last = alerts[alert]
        return {"event": self._add(self._marks.mark(last, self._now(last), note, shelf_seconds))}

    def tick(self) -> None:
        """Tell the latest of each alert whose shelf, or whose commissioning, has ended."""
        self._frames.tick()
        ended = {"commissioned": self._commissioning.release(), "unshelved": self._marks.expire()}
        alerts = self._all_open() if any(ended.values()) else {}
        for why, names in ended.items():
            for last in filter(None, map(alerts.get, names)):
                event = self._marks.show(last)
                event["state"], event["t"] = "updated", self._now(last)
                event["evidence"][why] = True
                self._add(event)

    def commit(self) -> tuple[list[Event], set[str]]:
        """Returns the events to publish, and the assets whose open alerts have changed."""
        events, changed, self._events, self._changed = self._events, self._changed, [], set()
        for asset in changed:
            self._save(asset)
        self._saved += changed
        if events or changed:
            self._journal.commit()
        return events, changed

    def record(self) -> None:
        while self._saved:
            self._note_standing(self._saved.pop())
        unrecorded, self._unrecorded = self._unrecorded, []
        for assessed in unrecorded:
            scored = assessed.scored
            passed = len(scored.findings) and (scored.findings["cause"] == LIMIT).any()
            self._recorder.record(assessed, self._stage.open_alerts(scored.asset) if passed else [])
            self._frames.record(assessed)

    def store_progress(self) -> None:
        """Hand the next commit what changes all the time, and a kill may lose a little of."""
        while self._drifted:
            self._save(self._drifted.pop())
        self._recorder.store_flights()

    def close(self) -> None:
        self._recorder.close()
        self._frames.close()
        for asset in list(self._journal.assets):
            self._save(asset)

    def _essentials(self, asset: str) -> set[tuple[str, int, float]]:
        findings = (Finding(*fields) for fields in self._stage.open_findings(asset))
        return {(f.key, f.cause, f.observed if f.cause == LIMIT else 0.0) for f in findings}

    def _follow(self, scored: Scored) -> None:
        """A finding that comes or goes, or a new peak, is committed even if it makes no event."""
        if self._essentials(scored.asset) != self._standing[scored.asset]:
            self._changed.add(scored.asset)
        elif len(scored.findings):
            self._drifted.add(scored.asset)

    def _note_standing(self, asset: str) -> None:
        self._standing[asset] = self._essentials(asset)
        self._drifted.discard(asset)
        if not self._standing[asset]:
            del self._standing[asset]

    def _add(self, event: Event) -> Event:
        self._changed.add(event["asset"])
        self._events.append(self._journal.add(self._commissioning.take(event)))
        return self._events[-1]

    def _now(self, last: Event) -> float:
        t = self._recorder.last_time(last["asset"])
        return last["t"] if t is None else max(t, last["t"])

    def _all_open(self) -> dict[str, Event]:
        alerts = (self._stage.open_alerts(asset) for asset in self._journal.assets)
        return {event["id"]: event for events in alerts for event in events}

    def _save(self, asset: str) -> None:
        withheld = self._commissioning.withheld
        alerts = [event["id"] for event in self._stage.open_alerts(asset)] if withheld else []
        record = {
            "asset": asset,
            STAGE_KEY: self._stage.snapshot(asset),
            "counter": self._stage.counter(asset),
            "marks": self._marks.snapshot(asset),
            "withheld": [alert for alert in alerts if alert in withheld],
            "reset": self._resets.get(asset, -1),
            "channel_resets": self._channel_resets.get(asset, {}),
        }
        self._journal.put("asset", asset, 0, record)

    def _restore(self, asset: str, record: dict[str, Any]) -> None:
        self._resets[asset] = record["reset"]
        self._channel_resets[asset] = record.get("channel_resets", {})
        self._marks.restore(asset, record["marks"])
        self._commissioning.withheld.update(record.get("withheld", ()))
        self._restore_stage(asset, record[STAGE_KEY])

    def _restore_stage(self, asset: str, snapshot: dict[str, Any]) -> None:
        try:
            self._stage.restore(asset, snapshot)
        except NewerFormat:
            raise
        except UserError as error:
            self._problems.set("alert state", f"the open alerts of {asset} are forgotten: {error}")
            self._marks.forget(asset)
        self._note_standing(asset)
        self._frames.recall(asset, self._stage.open_alerts(asset))
