"""The ingest process: read the bus, run the first stage, and hand its results to the sidecar."""

import itertools
import math
import os
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import zmq

from monitor.detect.health import without_baseline
from monitor.detect.scored import Scored
from monitor.errors import UserError, suggestion
from monitor.names import fold
from monitor.samples import Block
from monitor.service.ingest.feeds import RETRY_SECONDS, Feed
from monitor.service.ingest.fleet import Fleet
from monitor.service.ingest.overload import Overload
from monitor.service.ingest.reader import Reader
from monitor.service.ingest.reloader import Loaded, Reloader
from monitor.service.ingest.supervisor import Supervisor
from monitor.service.operator import control
from monitor.service.operator.verdicts import stamped
from monitor.service.operator.wording import never_arrived
from monitor.service.problems import Problems
from monitor.service.process import give_back_memory
from monitor.service.requests import Reply, Requests
from monitor.service.setup import Setup
from monitor.sockets import Sockets

TICK = 1.0  # seconds
UNREADY_SECONDS = 3.0  # without an answer from the sidecar
BATCH_ROWS = 1024
ROWS_PER_ASSET = 16  # batches grow with the fleet, or each block would be a single row
MAX_BATCH_VALUES = 2**19
RELOAD_SECONDS = 0.02  # between looks at a reload that is being read
HEARTBEAT_ASSETS = 50  # a larger fleet takes turns
ANSWER_LOST = (
    "the sidecar restarted before it answered: `onwing alerts` shows whether this was done"
)
POLLIN, POLLOUT = int(zmq.POLLIN), int(zmq.POLLOUT)


class Ingest:
    def __init__(
        self,
        setup: Setup,
        reloader: Reloader,
        sidecar: Supervisor,
        sockets: Sockets,
        problems: Problems,
    ) -> None:
        config, model = setup.config, setup.model
        self._config, self._sidecar, self._problems = config, sidecar, problems
        self._reloader = reloader
        self._model, self._outdated = model, model.outdated(config) if model else ""
        self._passing: dict[str, str] = {}  # problems that are looked for at each tick
        self._samples = self._shed = 0
        self._rejections: Counter[str] = Counter()
        self._reader = Reader(config, self._reject)
        self._overload = Overload(has_forests=model is not None)
        self.fleet = Fleet(config, model, problems, self._evict)
        self._feeds = [
            Feed(endpoint, config.bus, sockets, self._reader, self._reject)
            for endpoint in config.bus.sensors
        ]
        self._sockets = sockets
        self._control: Requests[control.Request] | None = None
        self._open_control()
        self._started = self.next_tick = time.monotonic()
        self._listened = False
        self._turn = 0
        self._most_rows = MAX_BATCH_VALUES // len(config.names)  # in a batch
        self._batch: list[Scored] = []

    def step(self, wakeup: int, reading: bool = True, patience: float = TICK) -> bool:
        """Wait for something to do, and do it. Returns whether the bus had anything."""
        reading = reading and self._sidecar.has_room
        self._listened |= reading
        watched, before = self._watched(wakeup, reading), time.monotonic()
        ready = dict(zmq.zmq_poll(watched, self._timeout(min(patience, self.next_tick - before))))
        self._overload.rested += (time.monotonic() - before) * reading
        self._overload.pushed_back |= not reading
        link = self._sidecar.link
        if link and link.socket.fileno() in ready:
            for report in self._sidecar.exchange():
                self.fleet.note_alerts(report.get("alerts", {}))
        talking = [feed for feed in self._feeds if feed.socket in ready]
        if talking or self._reader.wait < math.inf:
            self._read(talking)
        for feed in self._feeds:
            if feed.monitor in ready or feed.hung_up:
                feed.redial()
        if self._control and self._control.socket in ready:
            for request, reply in self._control.waiting():
                self._serve(request, reply)
        if loaded := self._reloader.poll():
            self._reload(loaded)
        if self.fleet.due:
            self.fleet.save_one()
        return bool(talking)

    def flush(self) -> None:
        """Score the rows that wait for another publisher's."""
        self._hand_over(self._reader.take(), [])

    def tick(self) -> None:
        self.next_tick = time.monotonic() + TICK
        self._sidecar.supervise()
        self._open_control()
        if notices := self.fleet.tick(self._listened):
            self._sidecar.send("blocks", [notice.to_plain() for notice in notices], False)
            give_back_memory()
        self._listened = False
        self._overload.tick(self.fleet.counts["lost"])
        self._name_problems()
        if self._sidecar.ready:
            self._turn += HEARTBEAT_ASSETS
            if self._turn >= len(self.fleet.assets):
                self._turn = 0
            status = self.status(self._turn, self._turn + HEARTBEAT_ASSETS)
            self._sidecar.send("tick", status | {"problems": self._problems.current.copy()})

    def status(self, first: int = 0, last: int | None = None) -> dict[str, Any]:
        """The daemon's health, with that of the assets from `first` up to `last`."""
        sidecar, counts = self._sidecar, self.fleet.counts
        refused = Counter({reason: counts[reason] for reason in ("duplicates", "bad_times")})
        rejections = self._rejections + refused
        return {
            "ready": sidecar.ready and sidecar.silent_for < UNREADY_SECONDS,
            "time": time.time(),
            "uptime": time.monotonic() - self._started,
            "pid": os.getpid(),
            "sidecar_pid": sidecar.pid,
            "sidecar_restarts": sidecar.restarts,
            "reloads": self._reloader.done,
            "reloads_refused": self._reloader.refused,
            "commissioning": self._config.service.commissioning,
            "epoch": sidecar.report["epoch"],
            "seq": sidecar.report["seq"],
            "samples": self._samples,
            "rejected": rejections.total(),
            "lost": counts["lost"],
            "shed": self._shed,
            "bad_values": counts["bad_values"],
            "evicted": counts["evicted"],
            "rejections": dict(rejections),
            "shedding": self._overload.shedding,
            "problems": sidecar.report["problems"] | self._problems.current,
            "feeds": {feed.endpoint: feed.connected for feed in self._feeds},
            "asset_count": len(self.fleet.assets),
            "assets": {
                name: asset.health | {"alerts": asset.alerts}
                for name, asset in itertools.islice(self.fleet.assets.items(), first, last)
            },
        }

    def _name_problems(self) -> None:
        found = self._reader.problems()
        if self._overload.active:
            remedy = "; the forest and diagnosis are being shed" * self._overload.shedding
            found["overload"] = f"samples come faster than they can be judged{remedy}"
        if refusing := ", ".join(feed.endpoint for feed in self._feeds if feed.refuses):
            found["handshake"] = f"no publisher, or another CURVE key, at {refusing}"
        if missing := self._missing():
            found["missing channels"] = missing
        if self._outdated:
            found["outdated model"] = self._outdated
        if unknown := without_baseline(self._model, self.fleet.never_reset()):
            found["unknown asset"] = unknown
        for kind in self._passing.keys() - found.keys():
            self._problems.clear(kind)
        for kind, text in found.items():
            self._problems.set(kind, text)
        self._passing = found

    def _missing(self) -> str:
        assets = self.fleet.assets
        lacking = [name for name, asset in assets.items() if asset.health.get("missing")]
        if not lacking:
            return ""
        first = lacking[0]
        missing, unmatched = assets[first].health["missing"], self._reader.unmatched(first)
        return never_arrived(first, tuple(missing), frozenset(unmatched), len(lacking) - 1)

    def _watched(self, wakeup: int, reading: bool) -> list[tuple[Any, int]]:
        watched: list[tuple[Any, int]] = [(wakeup, POLLIN)]
        for feed in self._feeds:
            watched.append((feed.monitor, POLLIN))
            if reading and not feed.paused:
                watched.append((feed.socket, POLLIN))
        if self._control:
            watched.append((self._control.socket, POLLIN))
        if link := self._sidecar.link:
            watched.append((link.socket.fileno(), POLLIN | (POLLOUT if link.unsent else 0)))
        return watched

    def _timeout(self, patience: float) -> int:
        if self.fleet.due:
            patience = min(patience, 0.002)
        for feed in self._feeds:
            if feed.hung_up:
                patience = min(patience, RETRY_SECONDS)
        patience = min(patience, RELOAD_SECONDS if self._reloader.busy else self._reader.wait)
        return max(0, math.ceil(1000 * patience))

    def _read(self, feeds: list[Feed]) -> None:
        rows = min(max(BATCH_ROWS, ROWS_PER_ASSET * len(self.fleet.assets)), self._most_rows)
        syncs: list[Callable[[], None]] = []
        for feed in feeds:
            self._overload.pushed_back |= not feed.drain(1 + rows // len(feeds), syncs)
        self._hand_over(self._reader.take(syncs), syncs)

    def _hand_over(self, blocks: list[Block], syncs: list[Callable[[], None]]) -> None:
        accepted = sum(map(self._score, blocks))
        shed = accepted * self._overload.shedding
        if self._batch or syncs:
            self._send_batch(lambda _: self._settle(accepted, shed, syncs))
        else:
            self._settle(accepted, shed, syncs)
        for block in blocks:
            self._overload.note(block)

    def _settle(self, accepted: int, shed: int, syncs: list[Callable[[], None]]) -> None:
        """Once both stages are done with some rows."""
        self._samples += accepted
        self._shed += shed
        for confirm in syncs:
            confirm()

    def _send_batch(self, done: Reply | None = None) -> None:
        batch, self._batch = self._batch, []
        plain = [scored.to_plain() for scored in batch]
        self._sidecar.send("blocks", plain, self._overload.shedding, done=done)
        for scored in batch:
            self.fleet.follow(scored)

    def _score(self, block: Block) -> int:
        """Add a block's results to the batch, and return how many of its rows were accepted."""
        woke = self.fleet.is_silent(block.asset)
        try:
            scored = self.fleet.process(block)
        except Exception as error:  # the other assets, and this one's next block, must go on
            self._problems.set("first stage", f"the first stage failed on {block.asset}: {error!r}")
            self._rejections["internal_error"] += len(block)
            return 0
        if scored is None:
            self._rejections["too_many_assets"] += len(block)
            return 0
        notes = scored.messages or scored.texts or scored.new_log
        if len(scored) or len(scored.findings) or notes or woke:  # most of a fast bus has none
            self._batch.append(scored)
        return scored.accepted

    def _reload(self, loaded: Loaded) -> None:
        """Between two batches, so that each sample meets one set-up in both stages."""
        try:
            setup, stage = loaded.result()
            self.fleet.reload(setup.config, setup.model, stage)
        except Exception as error:
            self._reloader.refuse(error)
            return
        self._config, self._overload.has_forests = setup.config, setup.model is not None
        self._model = setup.model
        self._outdated = setup.model.outdated(setup.config) if setup.model else ""
        self._sidecar.reload(setup.packed, self._reloader.succeed)

    def _evict(self, notice: Scored) -> None:
        """The asset's last rows may still be in the batch, and must go first."""
        self._send_batch()
        self._sidecar.send("forget", notice.to_plain())

    def _reject(self, reason: str, detail: str) -> None:
        self._rejections[reason] += 1
        self._problems.say(reason, f"rejected ({reason}): {detail}")

    def _open_control(self) -> None:
        if not self._control:
            try:
                endpoint = self._config.state.control
                self._control = Requests(self._sockets, endpoint, None, control.Request)
                self._problems.clear("control")
            except UserError as error:
                self._problems.set("control", str(error))

    def _channel(self, name: str) -> str:
        known = self._config.names
        alike = [channel for channel in known if fold(channel) == fold(name)]
        if name not in known and len(alike) != 1:
            raise UserError(f"no channel is named {name!r}{suggestion(name, known)}")
        return name if name in known else alike[0]

    def _serve(self, request: control.Request, reply: Reply) -> None:
        def marked(answer: dict[str, Any]) -> None:
            reply(answer or {"error": ANSWER_LOST})

        match request:
            case control.Status():
                self.fleet.refresh()
                reply(self.status())
            case control.Reload():
                self._reloader.ask(reply)
            case control.GiveVerdict():
                self._sidecar.send("verdict", stamped(request), done=marked)
            case control.Reset(asset, reason, names):
                try:
                    channels = sorted({self._channel(name) for name in names})
                    notice = self.fleet.reset(asset, channels)
                except UserError as error:
                    reply({"error": str(error)})
                else:
                    self._sidecar.send("reset", notice.to_plain(), reason, channels, done=reply)
            case control.Acknowledge(alert, note):
                self._sidecar.send("mark", alert, note, None, done=marked)
            case control.Shelve(alert, seconds, note):
                self._sidecar.send("mark", alert, note, seconds, done=marked)
