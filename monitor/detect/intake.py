"""Readings to frames: the configuration and the model, laid out for the intake's kernel."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernels.findings import FINDING, LIMIT, SHUTDOWN, STUCK
from kernels.intake import state as at
from kernels.intake.loop import take_rows
from kernels.intake.validity import ORDINARY
from kernels.records import records
from kernels.tuning import AT_POWER
from monitor.config import Config
from monitor.config.detection import Bounds, Limit
from monitor.config.knowledge import POWER
from monitor.detect.finding import Finding
from monitor.detect.stored import Named, take_back
from monitor.errors import UserError
from monitor.model import Part, array
from monitor.samples import Block

NO_SEQ, NO_FEED = np.zeros(0, np.int64), np.zeros(0, np.uint8)
NO_FINDINGS = np.zeros(0, FINDING)
SHAFT_SPEEDS = ("rpm", "n1", "n2")


class Framed(NamedTuple):
    frames: np.ndarray  # at.FRAME[frames]
    data: np.ndarray  # float64[frames, 3, channels]
    findings: np.ndarray


def limits_of(config: Config) -> list[tuple[str, int, Limit]]:
    """Every limit, with its channel and its place among that channel's."""
    return [
        (name, place, limit)
        for name in config.names
        for place, limit in enumerate(config.channels[name].limits)
    ]


def gates_of(config: Config) -> Iterator[tuple[str, int, Bounds]]:
    tables = {at.WHOLE_ASSET: config.gate, at.RUNNING: config.running, at.FLYING: config.flying}
    return ((name, role, table[name]) for role, table in tables.items() for name in sorted(table))


def gate_label(name: str, role: int, bounds: Bounds) -> str:
    return f"{name} {role} {bounds.span}"


def collect(table: np.ndarray, found: list[np.ndarray]) -> None:
    """Move the findings out of a kernel's table."""
    if count := int(table["index"][0]):
        found.append(table[1 : 1 + count].copy())
        table["index"][0] = 0


def _alive(config: Config, part: Part | None) -> np.ndarray:
    """From what the model learned of each gate, and from what the channels say they are."""
    found, learned = [], (part or {}).get("alive", {})
    for name, role, bounds in gates_of(config):
        known = np.full(len(config.names), np.nan)  # only a running engine reads more
        for c, other in enumerate(config.names if role != at.FLYING else ()):
            if other != name and config.engine_of(name) in (0, config.engine_of(other)):
                known[c] = config.quantity_of(other).running or np.nan
        levels = np.array([np.full_like(known, np.nan), known])
        if (label := gate_label(name, role, bounds)) in learned:
            levels[:] = array(learned, label, np.float64, *levels.shape)
        turns = role == at.RUNNING or config.channels[name].quantity in SHAFT_SPEEDS
        if turns and not np.isnan(known).all():  # any other may be closed on a running engine
            levels[0] = known
        shafts = [other for other in config.running if config.channels[other].quantity == "rpm"]
        if role == at.FLYING and shafts:  # no run-up stays so fast for minutes
            levels[0] = np.nan
            for shaft in shafts:
                idle = config.running[shaft].span[0]
                levels[0, config.names.index(shaft)] = (AT_POWER + 1) * idle
        found.append(levels)
    return np.array(found).reshape(-1, 2, len(config.names))


def _sensors(config: Config, part: Part | None) -> np.ndarray:
    names, monitored = config.names, len(config.monitored)
    low, high = np.array([config.channels[name].range.span for name in names]).T
    sensors = records(at.SENSOR, len(names), low=low, high=high)
    sensors["engine"] = [config.engine_of(name) for name in names]
    sensors["in_flight"][monitored:] = 1
    for c, name in enumerate(names[monitored:], monitored):  # any other may be a setting
        if config.channels[name].quantity not in POWER and name not in config.flying:
            sensors["same_limit"][c] = np.inf
    for field in ("usual_gap", "absent_limit", "same_limit") if part else ():
        sensors[field] = array(part or {}, field.replace("_", " "), np.float64, len(names))
    return sensors


class Intake:
    """One for all assets, each with its own `new_state()`.

    Training gives a `period` in place of a model, and then no sensor is called silent or stuck.
    """

    def __init__(self, config: Config, part: Part | None = None, period: float = 0.0) -> None:
        self._config, names = config, config.names
        self.period = period or config.detectors.period or 1.0
        if part:
            self.period = float(array(part, "period", np.float64, 1)[0])
            if not self.period > 0:
                raise UserError("the model file is damaged: it has no period")
            if config.detectors.period and not np.isclose(config.detectors.period, self.period):
                raise UserError(
                    f"detectors.period: the model was trained for frames of {self.period:g} s; "
                    "train it again"
                )
        sensors, limits = _sensors(config, part), []
        whens: list[tuple[float, float, int]] = []
        if period:
            sensors["absent_limit"] = sensors["same_limit"] = np.inf
        plain = np.array([sensors["low"], sensors["high"]]).clip(-ORDINARY, ORDINARY)
        plain[:, len(names) - len(config.categories) :] = [[-np.inf], [np.inf]]
        for name, _, limit in limits_of(config):
            c, first = names.index(name), len(whens)
            whens += [(*bounds.span, names.index(other)) for other, bounds in limit.when.items()]
            limits.append((*limit.span, limit.lasting, c, first, len(whens)))
            plain[:, c] = max(plain[0, c], limit.span[0]), min(plain[1, c], limit.span[1])
        gates = [
            (*bounds.span, names.index(name), role, config.engine_of(name) * (role == at.RUNNING))
            for name, role, bounds in gates_of(config)
        ]
        settings = records(at.SETTINGS, period=self.period, scale=config.time_scale)
        settings["monitored"], settings["engines"] = len(config.monitored), len(config.engines)
        settings["numbers"] = len(names) - len(config.categories)
        self._plan = (
            settings,
            sensors,
            np.array(limits, at.LIMIT),
            np.array(whens, at.WHEN),
            np.array(gates, at.GATE),
            plain,
            _alive(config, part),
        )
        self._findings = np.zeros(2 * (4 * len(names) + len(limits) + 2 * len(gates) + 64), FINDING)
        self._row = np.zeros(len(names))
        self._channel_labels = [f"{name} {config.channels[name].unit}" for name in names]
        self._limit_labels = [
            f"{name} {place} {config.channels[name].unit}" for name, place, _ in limits_of(config)
        ]

    def new_state(self) -> at.Asset:
        count, nan = len(self._config.names), np.nan
        readings = np.zeros((len(at.READING_FIELDS), count))
        readings[at.LAST] = nan
        clock = records(at.CLOCK, last_t=nan, odd_t=nan, log_t=nan, closed_t=nan, flight=-1)
        clock["step"] = clock["usual_step"] = self.period
        return at.Asset(
            clock,
            records(at.FEED, at.FEEDS, log_t=nan, seq=-1, odd_seq=-1),
            records(at.MESSAGE, at.RECENT_MESSAGES, seq=-1),
            readings,
            records(at.HEALTH, count, good_t=nan, value=nan),
            records(at.EXCEEDANCE, len(self._limit_labels)),
            records(at.GATE_STATE, len(self._plan[4])),
            np.zeros(len(self._config.engines)),
        )

    def named(self, state: at.Asset) -> Named:
        config, channels = self._config, self._channel_labels
        gates = [f"{name} {role}" for name, role, _ in gates_of(config)]
        return {
            "clock": (state.clock, [""]),
            "feeds": (state.feeds, [""]),
            "messages": (state.messages, [""]),
            "readings": (state.readings, [at.READING_FIELDS, channels]),
            "health": (state.health, [channels]),
            "exceedances": (state.exceedances, [self._limit_labels]),
            "gates": (state.gates, [gates]),
            "settling": (state.settling, [config.engines]),
        }

    def restore(self, state: at.Asset, stored: Mapping[str, Any]) -> list[str]:
        """Take back what still applies. Returns the channels of which nothing does."""
        take_back(self.named(state), stored)
        state.clock["step"] = np.fmax(state.clock["step"], self.period)
        state.clock["exceeding"] = state.exceedances["side"].any()
        known = stored["health"]["labels"][0] if "health" in stored else ()
        labels = zip(self._config.names, self._channel_labels, strict=True)
        return [name for name, label in labels if label not in known]

    def reset(self, state: at.Asset, channels: Collection[str]) -> None:
        config, fresh = self._config, self.new_state()
        for own, new, names in (
            (state.health, fresh.health, config.names),
            (state.exceedances, fresh.exceedances, [name for name, _, _ in limits_of(config)]),
            (state.gates, fresh.gates, [name for name, _, _ in gates_of(config)]),
        ):
            places = np.flatnonzero([name in channels for name in names])
            own[places] = new[places]

    def open_findings(self, state: at.Asset, findings: list[Finding]) -> None:
        """Make these the open exceedances, sensor faults and shutdowns."""
        config, by_key = self._config, {finding.key: finding for finding in findings}
        for own, (name, place, _) in zip(state.exceedances, limits_of(config), strict=True):
            if finding := by_key.get(f"{LIMIT} {name} {place}"):
                if not own.open or finding.score * (finding.observed - own.peak) > 0:
                    own.side, own.peak, own.beyond = finding.score, finding.observed, finding.size
                    own.inside = own.well_inside = 0
                own.onset, state.clock["exceeding"] = finding.onset, 1
            elif own.open:
                own.side = 0
            own.open = finding is not None
        for own, name in zip(state.health, config.names, strict=True):
            if (finding := by_key.get(f"{STUCK} {name}")) and not own.fault:
                own.onset, own.value, own.good = finding.onset, finding.observed, 0
            own.fault = finding.cause if finding else 0
        for own, (name, role, _) in zip(state.gates, gates_of(config), strict=True):
            finding = by_key.get(f"{SHUTDOWN} {name}") if role == at.RUNNING else None
            if finding and not own.shut_down:
                own.stop_t, own.open_for, own.stopping = finding.onset, 0, 0
            own.shut_down = finding is not None

    def take(self, state: at.Asset, block: Block) -> Framed:
        """The frames that a block completes. One with no rows closes the frame in the making."""
        t = np.ascontiguousarray(block.t, np.float64)
        values = np.ascontiguousarray(block.values, np.float64)
        seq = NO_SEQ if block.seq is None else np.ascontiguousarray(block.seq, np.int64)
        feed = NO_FEED if block.feed is None else np.minimum(block.feed, at.FEEDS - 1)
        if values.shape != (len(t), len(self._row)) or {len(seq), len(feed)} - {0, len(t)}:
            raise ValueError(
                f"a block of {len(t)} times cannot have values of shape {values.shape}"
            )
        frames, data = np.empty(len(t) + 2, at.FRAME), np.empty((len(t) + 2, 3, len(self._row)))
        out, table = (frames, data, self._findings, self._row), self._findings
        found: list[np.ndarray] = []
        table["frame"][0] = table["row"][0] = row = 0
        while True:
            row = take_rows(self._plan, tuple(state), out, t, values, seq, feed, row, block.new_log)
            collect(table, found)
            if row == len(t):
                count = table["frame"][0]
                findings = np.concatenate(found).view(FINDING) if found else NO_FINDINGS
                return Framed(frames[:count], data[:count], findings)
