"""Frames to scores and findings: the scoring kernel, and the state that it keeps of an asset."""

import hashlib
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernels.detectors.statistic import BANK_FIELDS, LEVEL, PAST, SOURCES
from kernels.detectors.table import DETECTORS
from kernels.findings import FINDING, NOISE, SHIFT, UNWATCHED
from kernels.lanes import whole_blocks
from kernels.scoring import state as at
from kernels.scoring.loop import END, TRACE, score_frames
from kernels.scoring.slopes import forget_offset
from kernels.simd import aligned_zeros
from kernels.tuning import TICK, WARM_UP
from monitor.config import Config
from monitor.detect.finding import Finding
from monitor.detect.intake import Framed, collect
from monitor.detect.plan import Layout
from monitor.detect.stored import Named, take_back
from monitor.errors import UserError
from monitor.model import Part, array
from monitor.packing import pack

NO_SIGNALS = np.zeros((0, 0, 0), np.float32)
BASELINE = [at.BASE, at.BASE_VARIANCE, at.FLIGHTS]  # the fields that a model remembers
# What an asset's state is learned on top of.
FITTED = ("centre", "scale", "peers", "mean output", "groups", "directions", "covariances")


def _aligned(values: np.ndarray) -> np.ndarray:
    if values.dtype.names:
        return values.copy()
    copy = aligned_zeros(values.shape, values.dtype.type)
    copy[...] = values
    return copy


class State(NamedTuple):
    asset: at.Asset
    calibration: at.Calibration


class Scorer:
    """One for all assets, each with its own `new_state()`."""

    def __init__(self, config: Config, part: Part | None, period: float) -> None:
        self._config, self._part, self._period = config, part, period
        self._layout = layout = Layout(config, part)
        self.columns, self.table = layout.columns, layout.statistics.table
        self._plan = tuple(map(_aligned, layout.plan))
        self._work = tuple(map(_aligned, layout.new_work()))
        self._fresh = State(layout.new_asset(period), layout.calibration)
        self._findings = np.zeros(2 * (3 * layout.width + len(config.engines) + 64), FINDING)
        nothing = self._new_scores(0, 0, False)
        self._nothing = nothing._replace(windows=nothing.windows[..., : layout.width])
        self.digest = ""  # names the model, so that state learned under another can be told apart
        if part is not None:
            fitted = pack([part.get(name) for name in FITTED])
            self.digest = part.get("digest") or hashlib.sha256(fitted).hexdigest()
        self.state_bytes = sum(values.nbytes for values in self._fresh.asset)

    def new_state(self, name: str = "") -> State:
        """The model gives the baseline of an asset that it was trained on, by `name`."""
        asset, calibration = at.Asset(*map(_aligned, self._fresh.asset)), self._fresh.calibration
        if self._part is None:
            return State(asset, at.Calibration(*map(_aligned, calibration)))
        if not isinstance(known := self._part.get("baselines", {}), dict):
            raise UserError("the model file is damaged: its baselines are not by asset")
        if name in known:
            self.set_baseline(asset, array(known, name, np.float64, 3, 2, self._layout.width))
        return State(asset, calibration)

    def baseline(self, asset: at.Asset) -> np.ndarray:
        return asset.levels[BASELINE, :, : self._layout.width].astype(float)

    def set_baseline(self, asset: at.Asset, baseline: np.ndarray) -> None:
        levels = asset.levels[..., : self._layout.width]
        wander = self._fresh.calibration.noise[at.WANDER : at.WANDER + 2, : self._layout.width]
        levels[BASELINE], levels[at.LEVEL] = baseline, baseline[0]
        levels[at.LEVEL_VARIANCE] = baseline[1] + wander

    def named(self, state: State) -> Named:
        config, asset, statistics = self._config, state.asset, self._layout.statistics
        columns = [f"{c.name} {config.channels[c.channels[0]].unit}" for c in self.columns]
        whole = repr(columns)
        columns += [f"direction {d}" for d in range(self._layout.width - len(columns))]
        own = np.s_[..., : len(columns)]
        rows = [repr(row[2:5]) + row.name for row in self.table]
        named: dict[str, tuple[np.ndarray, list]] = {
            "own": (asset.own, [""]),
            "inputs": (asset.inputs, ["", ""]),
            "doubt": (asset.doubt, [""]),
            "conditions": (asset.conditions, ["", ""]),
            "readings": (asset.readings[own], ["", columns]),
            "levels": (asset.levels[own], [at.LEVEL_FIELDS, "", columns]),
            "filters": (asset.filters[own], [at.FILTER_FIELDS, columns]),
            "slopes": (asset.slopes, ["", "", ""]),
            "queue": (asset.queue, ["", "", ""]),
            "bank": (asset.bank[own], [rows, BANK_FIELDS, columns]),
            "findings": (asset.findings, [columns]),
            "coverage": (asset.coverage, [config.engines]),
        }
        if self._part is None:
            named["learners"] = asset.learners, [[*columns, *config.conditions]]
            named["squares"] = asset.squares, [rows, columns]
            named["scales"] = state.calibration.scales[own], [rows, "", columns]
            named["thresholds"] = state.calibration.thresholds, [rows]
            named["noise"] = state.calibration.noise[own], ["", columns]
        for spec, label in zip(statistics.rows, statistics.labels, strict=True):
            pooled = asset.pool[spec.state : spec.state + spec.height * spec.width]
            named[label] = pooled.view(np.int64), [whole]
        return named

    def _new_scores(self, count: int, ticks: int, tracing: bool) -> at.Scores:
        width = whole_blocks(self._layout.width)
        signals = (ticks, 2 * len(at.SIGNALS) + 1, width)
        return at.Scores(
            np.empty(count, np.uint8),
            np.empty((4, count, len(self._config.names)), np.float32),
            np.empty((count, len(self.table if tracing else DETECTORS)), np.float32),
            np.empty((ticks, 2), np.int64),
            np.empty((ticks, len(self._layout.plan.windows), width), np.float32),
            np.empty(signals, np.float32) if tracing else NO_SIGNALS,
            self._findings,
        )

    def score(self, state: State, framed: Framed, flags: int) -> at.Scores:
        frames, count = framed.frames, len(framed.frames)
        if not count and not flags & (END | TRACE):  # most blocks of a fast bus
            return self._nothing._replace(findings=framed.findings)
        ticks = count * (self._part is not None)
        if ticks > 1 and ((steps := frames["step"]) == steps[0]).all():
            ticks = count // max(round(TICK / steps[0]), 1) + 1
        out = self._new_scores(count, ticks, bool(flags & TRACE))
        found: list[np.ndarray] = []
        self._findings["regime"][0] = frame = 0
        arrays = self._plan, tuple(state.calibration), tuple(state.asset), self._work, tuple(out)
        while frame <= count:
            frame = score_frames(*arrays, frames, framed.data, frame, flags)
            collect(self._findings, found)
        ticks = self._findings["regime"][0]
        findings = framed.findings
        if found:
            findings = np.concatenate([findings, *found]).view(FINDING)
            findings = findings[np.argsort(findings["row"], kind="stable")]
        own = np.s_[:ticks, :, : self._layout.width]
        shown = out.ticks[:ticks], out.windows[own], out.signals[own]
        return at.Scores(*out[:3], *shown, findings)

    def restore(self, state: State, stored: Mapping[str, Any]) -> None:
        """Take back what still applies, with every index that the kernel trusts inside its axis."""
        take_back(self.named(state), stored)
        own, findings = state.asset.own, state.asset.findings
        for places, lowest, count in (
            (findings["statistic"], -1, len(self.table)),
            (findings["watch"], 0, len(SOURCES)),
            (findings["regime"], 0, 2),
            (findings["open"], 0, 2),
            (own["status"], 0, at.GATED + 1),
            (own["slots"], 0, max(len(state.asset.queue) - 1, 1)),
        ):
            places.clip(lowest, count - 1, places)
        own["found"] = findings["open"].sum()

    def reset(self, state: State, channels: Collection[str]) -> None:
        """Learn these channels afresh, from nothing; and a group, if all its members are.

        Every expected value leans on the conditions, so with one of those goes each column that
        has no finding.
        """
        config, asset, fresh = self._config, state.asset, self._fresh.asset
        chosen, standing = set(channels), asset.findings["open"]
        every = self._part is not None and not chosen.isdisjoint(config.conditions)
        wiped = [
            c
            for c, column in enumerate(self.columns)
            if chosen.issuperset(column.channels) or (every and not standing[c])
        ]
        self._clear_kinds(asset, wiped)
        if self._part is not None:
            self._relearn_past(asset, [c for c in wiped if c < len(config.monitored)])
        leaning = self._layout.plan.directions[:, 0, wiped].any(axis=1)
        wiped += (len(self.columns) + np.flatnonzero(leaning)).tolist()
        for name in ("readings", "levels", "filters", "bank", "squares"):
            getattr(asset, name)[..., wiped] = getattr(fresh, name)[..., wiped]
        asset.filters[at.SINCE_END, wiped] = 0
        asset.levels[at.BASE_VARIANCE][:, wiped] = at.UNKNOWN
        asset.levels[at.LEVEL_VARIANCE][:, wiped] = at.UNKNOWN
        asset.findings[wiped] = fresh.findings[wiped]
        wiped += [self._layout.width + k for k, n in enumerate(config.conditions) if n in chosen]
        asset.learners[wiped] = fresh.learners[wiped]
        asset.own["found"] = standing.sum()
        kept = {config.engine_of(name) for name in config.monitored if name not in chosen}
        asset.coverage[[e for e in range(len(config.engines)) if e not in kept]] = 0

    def _clear_kinds(self, asset: at.Asset, columns: list[int]) -> None:
        for row, spec in zip(self.table, self._layout.statistics.rows, strict=True):
            own = asset.pool[spec.state : spec.state + spec.height * spec.width]
            for c in columns:
                row.kind.clear(own.reshape(spec.height, spec.width), c)

    def _relearn_past(self, asset: at.Asset, wiped: list[int]) -> None:
        """Their peers keep their slopes, but learn their offsets again: they lean on these."""
        asset.slopes[..., wiped] = self._fresh.asset.slopes[..., wiped]
        asset.doubt[wiped] = 1  # the old readings linger in the lags
        past = [k for k, row in enumerate(self.table) if row.source == SOURCES[PAST]]
        for c in range(len(self._config.monitored) if wiped else 0):
            if c in wiped or not asset.findings["open"][c]:
                forget_offset(asset.slopes, asset.queue, c)
                asset.bank[past, :, c] = 0

    def open_findings(self, state: State, findings: list[Finding]) -> None:
        """Make these the open ones. Where nothing has been learned, take the fault to stand."""
        asset, places = state.asset, {column.name: c for c, column in enumerate(self.columns)}
        blind = {finding.subject for finding in findings if finding.cause == UNWATCHED}
        asset.coverage["blind"] = [engine in blind for engine in self._config.engines]
        anomalies = (finding for finding in findings if finding.cause in (SHIFT, NOISE))
        wanted = {places[f.subject]: f for f in anomalies if f.subject in places}
        for c, column in enumerate(self.columns):
            own, finding = asset.findings[c], wanted.get(c)
            if own.open and not (finding and finding.onset == own.onset):  # it has ended since
                self._clear_kinds(asset, [c])
                asset.bank[..., c] = asset.bank[..., len(self.columns) :] = own.open = 0
                asset.filters[at.UNSEEN, c] = np.inf
            if finding and not own.open:
                rows = [k for k, row in enumerate(self.table) if row.detector == finding.detector]
                own.statistic, own.watch = rows[0] if rows else -1, LEVEL
                if finding.cause == NOISE and rows:
                    own.watch = SOURCES.index(self.table[rows[0]].source)
                own.onset, own.score, own.regime = finding.onset, finding.score, finding.regime
                own.amount, own.proof_size = finding.size / column.unit, finding.proof_size
                own.proof_size /= column.unit if own.watch == LEVEL else 1
                own.regime |= self._layout.plan.power[column.engine, 0] < 0
                learned = asset.levels[[at.FLIGHTS, at.LEARNED], own.regime, c].any()
                own.adopted = not (learned or asset.learners["frames"][c] >= WARM_UP)
                own.adopted &= own.watch == LEVEL
                own.proof, own.seconds, own.healthy = 0, 0, finding.expected
            own.open = finding is not None
        asset.own["found"] = len(wanted)
