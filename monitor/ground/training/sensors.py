"""What healthy logs say of each sensor alone: its units, its count, its rate and its runs."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from kernels.intake import state as intake
from kernels.tuning import COUNT_NOISE, LEAST_FRAMES, QUIET_TIME, RUN_FACTOR
from monitor.config import Config
from monitor.detect.intake import gate_label, gates_of
from monitor.ground.training.healthy import Record
from monitor.model import Part


def _runs(marks: np.ndarray) -> np.ndarray:
    """The distance from each marked place to the next."""
    return np.diff(np.flatnonzero(np.r_[marks, True]))


def _rhythm(columns: list[np.ndarray]) -> tuple[float, float, float]:
    """In frames: the usual and the longest gap between readings, and the longest equal run."""
    gaps = np.concatenate([[1], *(_runs(np.isfinite(column)) for column in columns)])
    readings = [column[np.isfinite(column)] for column in columns]
    equal = np.concatenate([[1], *(_runs(np.diff(x, prepend=np.nan) != 0) for x in readings)])
    return float(np.quantile(gaps, 0.9)), float(gaps.max() - 1), float(equal.max() * gaps.mean())


def _units(values: np.ndarray) -> tuple[float, float, float, float, float]:
    """The centre, deviation, range and least step of readings, with wild ones left out."""
    low, centre, high = np.quantile(values, [0.005, 0.5, 0.995], method="nearest")
    if high > low:
        values = values[abs(values - centre) < 10 * (high - low)]
    steps = np.diff(np.unique(values))
    count = (
        steps.min() if len(steps) and (high > low or steps.min() < 0.02 * abs(centre)) else np.nan
    )
    deviation = np.clip(values - centre, low - centre, high - centre).std()
    return centre, deviation, low, high, count


def _column(record: Record, c: int) -> np.ndarray:
    return np.concatenate([log.values[:, c] for log in record.logs])


def _alive(config: Config, record: Record) -> Part:
    """For each gate, what the other channels of its engine read at least while it is open."""
    found = {}
    for name, role, bounds in gates_of(config):
        own = _column(record, config.names.index(name))
        passed = (own >= bounds.span[0]) & (own <= bounds.span[1])
        levels = np.full((2, len(config.names)), np.nan)
        for c, other in enumerate((*config.monitored, *config.conditions)):
            engine = role != intake.RUNNING or config.engine_of(other) == config.engine_of(name)
            aloft = config.channels[other].quantity in ("air temperature", "air pressure")
            values = _column(record, c)[passed]
            if other != name and engine and not aloft and np.isfinite(values).any():
                least, low, high = np.nanquantile(values, [0.01, 0.25, 0.75])
                levels[:, c] = low, least - (high - low) / 4
        found[gate_label(name, role, bounds)] = levels
    return found


def describe_sensors(config: Config, record: Record) -> Part:
    monitored, numbers = len(config.monitored), len(config.monitored) + len(config.conditions)
    fresh, rhythms = [log.fresh(config) for log in record.logs], []
    watched = [log.watched(config) for log in record.logs]
    for c in range(len(config.names)):
        aloft = [log.frames["flying"] != 0 if c >= monitored else True for log in record.logs]
        own = zip(fresh, watched, aloft, strict=True)
        rhythms.append(_rhythm([values[on[:, c] & up, c] for values, on, up in own]))
    usual, absent, same = np.array(rhythms).T * record.period
    pooled = (np.concatenate([values[:, c] for values in fresh]) for c in range(numbers))
    centre, deviation, low, high, count = np.array([_units(x[np.isfinite(x)]) for x in pooled]).T
    given = np.array([config.channels[n].resolution or np.nan for n in config.names[:numbers]])
    count = np.where(np.isnan(given), count, given)
    scale = np.fmax(deviation, COUNT_NOISE * count)
    scale = np.where(scale > 0, scale, np.maximum(1e-3 * abs(centre), 1e-3))
    flat = np.isnan(count) | (deviation < COUNT_NOISE * count)
    stuck = np.full(len(same), np.inf)
    stuck[:numbers] = np.where(flat, np.inf, np.maximum(RUN_FACTOR * same[:numbers], QUIET_TIME))
    data = np.concatenate([log.framed.data[::7, 1:, :numbers] for log in record.logs])
    noise = np.ma.median(np.ma.masked_invalid(data[:, intake.NOISE - 1]), axis=0).filled(0)
    ends = np.array([np.nanquantile(_column(record, c), [0.005, 0.995]) for c in range(numbers)]).T
    margin = LEAST_FRAMES * scale
    levels = {f"levels of {n}": np.array(sorted(v), np.float32) for n, v in record.levels.items()}
    return levels | {
        "period": np.array([record.period]),
        "units": {name: channel.unit for name, channel in config.channels.items()},
        "seen codes": sorted(record.codes),
        "usual gap": usual.copy(),
        "absent limit": np.maximum(RUN_FACTOR * absent, QUIET_TIME),
        "same limit": stuck,
        "alive": _alive(config, record),
        "centre": centre.copy(),
        "scale": scale,
        "lowest": (np.fmin(low, ends[0]) - margin - centre) / scale,
        "highest": (np.fmax(high, ends[1]) + margin - centre) / scale,
        "noise": noise / scale**2,
        "readings": np.maximum(np.median(data[:, intake.READINGS - 1], axis=0), 1),
        "count": np.where(np.isnan(count), np.maximum(1e-3 * abs(centre), 1), count)[:monitored],
        "flat": flat[:monitored].astype(float),
    }


def share_scales(part: Part, groups: list[list[int]]) -> None:
    """Give channels that are compared with each other one centre and one scale."""
    links = np.eye(len(part["scale"]))
    for group in groups:
        links[np.ix_(group, group)] = 1
    labels = connected_components(links)[1]
    for group in (labels == label for label in np.unique(labels)):
        centre, scale = part["centre"][group], part["scale"][group]
        part["centre"][group], part["scale"][group] = shared = np.median(centre), np.median(scale)
        for name in ("lowest", "highest"):
            part[name][group] = (part[name][group] * scale + centre - shared[0]) / shared[1]
        part["noise"][group] *= (scale / shared[1]) ** 2
