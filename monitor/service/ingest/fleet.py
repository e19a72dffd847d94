"""The assets that the ingest process knows: admission, silence, health and checkpoints."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernels.findings import ENDED
from monitor.config import Config
from monitor.detect.columns import blamable_columns
from monitor.detect.finding import Finding
from monitor.detect.first_stage import FirstStage
from monitor.detect.reading import Reader
from monitor.detect.scored import Scored
from monitor.errors import UserError, suggestion
from monitor.model import Model
from monitor.samples import Block
from monitor.service.problems import Problems
from monitor.service.store.checkpoints import Checkpoints

ESTABLISHED = 30  # samples, after which an asset never loses its place to a newcomer
COUNTS = ("lost", "duplicates", "bad_times", "bad_values")
MAX_COUNT = 2**53  # a wild `seq` can claim any loss; msgpack and JSON readers take this much


def capacity(config: Config, stage: FirstStage) -> int:
    by_memory = int(config.service.max_assets_mb * 1e6 // stage.state_bytes)
    return max(1, min(config.service.max_assets, by_memory))


def _reader(config: Config, model: Model | None) -> Reader:
    part = model.parts["detection"] if model else None
    return Reader(config, part, blamable_columns(config, part))


def _model_of(stage: FirstStage) -> str:
    """What the stage's snapshots call its model."""
    digest = stage.snapshot("")["model"]
    stage.forget("")
    return digest


@dataclass(slots=True)
class Asset:
    """Times are in ticks, which come each second."""

    health: dict[str, Any]
    rows: int = 0  # since it was admitted or reset
    alerts: list[dict[str, Any]] = field(default_factory=list)
    findings: dict[str, Finding] = field(default_factory=dict)  # open ones, for a reload
    renewed: set[str] = field(default_factory=set)  # channels that have ever been reset
    quiet: int = 0  # ticks since its last sample
    pauses: tuple[int, int] = (0, 0)  # the last two
    silent: bool = False
    touched: bool = False  # since its health was read
    unsaved: int | None = None  # ticks for which its checkpoint has been out of date
    urgent: bool = False
    saved_at: int = -1
    stored: bool = False


class Fleet:
    def __init__(
        self,
        config: Config,
        model: Model | None,
        problems: Problems,
        evict: Callable[[Scored], None],
    ) -> None:
        stage, self._reader = FirstStage(config, model), _reader(config, model)
        self.assets: dict[str, Asset] = {}
        self.counts: Counter[str] = Counter()  # since the daemon started
        self.capacity = capacity(config, stage)
        self.due: dict[str, None] = {}  # assets to checkpoint, in order
        self._config, self._stage, self._problems, self._evict = config, stage, problems, evict
        self._checkpoints = Checkpoints(config.state.dir, problems)
        self._replaceable: dict[str, None] = {}  # least recently heard first
        self._floor = 0  # new assets count from here, so that a name used before repeats no id
        self._ticks = 0

    def restore(self, journal: dict[str, Any]) -> None:
        """Take up the checkpoints, and step past whatever the journal has seen."""
        self._floor, model = journal["floor"], _model_of(self._stage)
        learned: dict[str, int] = {}  # up to which sample each checkpoint's baselines hold

        def restore_one(saved: dict[str, Any]) -> None:
            name = saved["asset"]
            if len(self.assets) >= self.capacity:
                text = f"there are checkpoints for more than the {self.capacity} assets allowed"
                self._problems.set("restore", text)
            elif saved["counter"] > journal["resets"].get(name, -1):
                if notes := self._stage.restore(name, saved["first_stage"]):
                    self._problems.say("restore", f"{name}: {'; '.join(notes)}")
                learned[name] = saved["counter"] * (saved["first_stage"]["model"] == model)
                self._add(name, saved["rows"])

        self._checkpoints.load(restore_one, self.capacity)
        for name, counter in journal["counters"].items():
            self._stage.advance(name, counter)
            if name not in self.assets:
                self._add(name, 0)
        for name, asset in self.assets.items():
            whole = journal["resets"].get(name, -1)
            resets = dict.fromkeys(self._config.names, whole) | journal["channel_resets"].get(
                name, {}
            )
            asset.renewed = {c for c in self._config.names if resets[c] >= 0}
            self._relearn(name, {c for c in asset.renewed if resets[c] >= learned.get(name, 0)})
            self._reopen(name, [Finding(*fields) for fields in journal["findings"].get(name, [])])
            asset.stored = True

    def is_silent(self, name: str) -> bool:
        return name in self.assets and self.assets[name].silent

    def never_reset(self) -> Iterator[str]:
        """The assets that a model's baseline would still apply to."""
        every = len(self._config.names)
        return (name for name, asset in self.assets.items() if len(asset.renewed) < every)

    def process(self, block: Block) -> Scored | None:
        """None if the asset is new and there is no room for it."""
        asset = self.assets.get(block.asset) or self._admit(block.asset)
        if asset is None:
            return None
        if asset.quiet:
            asset.pauses = (asset.pauses[1], asset.quiet)
        asset.quiet, asset.silent, asset.touched = 0, False, True
        if asset.rows < ESTABLISHED:
            del self._replaceable[block.asset]
            if asset.rows + len(block) < ESTABLISHED:
                self._replaceable[block.asset] = None
        asset.rows += len(block)
        return self._stage.process(block)

    def follow(self, scored: Scored) -> Scored:
        """Note which findings stand. Call it with each result of `process`, in order."""
        if len(scored.findings) and (asset := self.assets.get(scored.asset)):
            for *_, finding in self._reader.read(scored):
                asset.findings[finding.key] = finding
                if finding.phase == ENDED:
                    del asset.findings[finding.key]
        return scored

    def reload(self, config: Config, model: Model | None, stage: FirstStage) -> None:
        """Move every asset to a new first stage. If that raises, nothing has changed."""
        notes = {name: stage.restore(name, self._stage.snapshot(name)) for name in self.assets}
        self.refresh()
        swapped = _model_of(stage) != _model_of(self._stage)
        self._config, self._stage, self.capacity = config, stage, capacity(config, stage)
        self._reader = _reader(config, model)
        for name, asset in self.assets.items():
            self._relearn(name, asset.renewed if swapped else set())
            self._reopen(
                name, filter(None, map(self._reader.carried_over, asset.findings.values()))
            )
            asset.touched = not asset.silent
            if notes[name]:
                self._problems.say("restore", f"{name}: {'; '.join(notes[name])}")

    def reset(self, name: str, channels: Sequence[str] = ()) -> Scored:
        if name not in self.assets:
            raise UserError(f"no asset is named {name!r}{suggestion(name, self.assets)}")
        self.refresh()
        notice, asset = self.follow(self._stage.reset(name, channels)), self.assets[name]
        kept = (f for f in asset.findings.values() if channels and set(f.channels) - set(channels))
        asset.findings = {finding.key: finding for finding in kept}
        asset.renewed.update(channels or self._config.names)
        asset.health, self.due[name] = self._health(name), None
        if not channels:
            asset.rows, self._replaceable[name] = 0, None
        return notice

    def note_alerts(self, alerts: dict[str, list[dict[str, Any]]]) -> None:
        """A checkpoint soon after an event keeps the two stages in step across a crash."""
        for name, open_alerts in alerts.items():
            if asset := self.assets.get(name):
                asset.alerts, asset.urgent, asset.unsaved = open_alerts, True, asset.unsaved or 0
                if asset.saved_at < self._ticks:
                    self.due[name] = None

    def tick(self, listening: bool) -> list[Scored]:
        """Returns a notice for each feed that has stopped. Time not `listening` does not count."""
        self._ticks += 1
        notices = []
        for name, asset in self.assets.items():
            asset.quiet += listening
            patience = max(self._config.bus.silence, 3 * min(asset.pauses))
            if asset.quiet > patience and not asset.silent:
                asset.silent = asset.touched = True
                notices.append(self.follow(self._stage.silence(name)))
        self.refresh()
        every, failing = self._config.state.checkpoint_every, self._checkpoints.failing
        for name, asset in self.assets.items():
            if failing and asset.unsaved is None:
                asset.unsaved = 0
            if asset.unsaved is not None:
                asset.unsaved += 1
                if asset.urgent or asset.unsaved >= every:
                    self.due[name] = None
        return notices

    def refresh(self) -> None:
        """Bring each asset's health, and the counts, up to date."""
        for name, asset in self.assets.items():
            if asset.touched:
                self._refresh(name, asset)

    def save_one(self) -> None:
        """Snapshots are taken one at a time, between batches, so that no sample waits long."""
        if not self._checkpoints.busy:
            self._save(next(iter(self.due)))

    def close(self) -> None:
        self.refresh()
        for name, asset in self.assets.items():
            if asset.unsaved is not None or name in self.due or self._checkpoints.failing:
                self._save(name)
        self._checkpoints.close()

    def _relearn(self, name: str, channels: set[str]) -> None:
        """Reset these again: an older checkpoint, or another model, expects the old probes."""
        if channels:
            self._stage.reset(name, sorted(channels))

    def _reopen(self, name: str, findings: Iterable[Finding]) -> None:
        kept = self.assets[name].findings = {finding.key: finding for finding in findings}
        self._stage.reopen(name, [list(finding) for finding in kept.values()])

    def _health(self, name: str) -> dict[str, Any]:
        health = self._stage.health(name)
        for count in ("samples", "rejected", *COUNTS):
            health[count] = health[count] if 0 <= health[count] < MAX_COUNT else MAX_COUNT
        return health

    def _refresh(self, name: str, asset: Asset) -> None:
        health = self._health(name)
        for count in COUNTS:
            more = max(0, health[count] - asset.health[count])
            self.counts[count] = min(self.counts[count] + more, MAX_COUNT)
        asset.urgent |= health["state"] != asset.health["state"]
        asset.health, asset.touched, asset.unsaved = health, False, asset.unsaved or 0

    def _save(self, name: str) -> None:
        asset = self.assets[name]
        content = {"asset": name, "rows": asset.rows, "counter": self._stage.counter(name)}
        self._checkpoints.save(name, content | {"first_stage": self._stage.snapshot(name)})
        asset.unsaved, asset.urgent, asset.saved_at, asset.stored = None, False, self._ticks, True
        self.due.pop(name, None)

    def _admit(self, name: str) -> Asset | None:
        if len(self.assets) >= self.capacity:
            if not self._replaceable:
                self._problems.set(
                    "assets",
                    f"new assets are refused, as all {self.capacity} places are taken: raise "
                    "max_assets and max_assets_mb, or `onwing reset` an asset that has left",
                )
                return None
            calm = (other for other in self._replaceable if not self.assets[other].alerts)
            self._drop(next(calm, None) or next(iter(self._replaceable)))
        self._problems.clear("assets")
        self._stage.advance(name, self._floor)
        return self._add(name, 0)

    def _add(self, name: str, rows: int) -> Asset:
        asset = self.assets[name] = Asset(self._health(name), rows)
        if rows < ESTABLISHED:
            self._replaceable[name] = None
        return asset

    def _drop(self, name: str) -> None:
        asset = self.assets.pop(name)
        self._refresh(name, asset)
        self._evict(self._stage.reset(name))
        self._floor = max(self._floor, self._stage.counter(name))
        self._stage.forget(name)
        if asset.stored:
            self._checkpoints.remove(name)
        del self._replaceable[name]
        self.due.pop(name, None)
        self.counts["evicted"] += 1
        self._problems.say("evicted", f"forgot {name}, little heard from, to admit a new asset")
