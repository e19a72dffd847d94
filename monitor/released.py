"""Models, checkpoints and open alerts of format 1, turned into today's.

Format 1 counted rows where today's counts seconds, and kept its numbers by position.
"""

import hashlib
import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from kernels import findings as of
from kernels.detectors import ewma, rank, t2
from kernels.detectors.statistic import CAUTION, NEVER, NULL, PHI, Statistic
from kernels.intake.clock import STEPS
from kernels.intake.state import COUNTS
from kernels.scoring import state as at
from kernels.scoring.inputs import context_size
from kernels.tuning import FLIGHT_GAP, LEAP, LEAST_FRAMES, WARM_UP
from monitor.config import Config
from monitor.detect.alert import Alert
from monitor.detect.finding import CATEGORY, CODE, FOREST, Finding
from monitor.detect.statistics import table_to_plain
from monitor.errors import UserError
from monitor.model import Part, array

LAG_ROWS = np.array([8.0, 40.0, 200.0, 800.0])  # no weight reads the last
# Its statistics by position, the detector of each, and then those of all channels together.
RANK, _, _, PAST_MID, PAST_SLOW, INSTANT, FAST, MID, SLOW, SLOWEST, CARRIED, STATISTICS = range(12)
DETECTORS = ("rank", *["shift"] * 7, *["drift"] * 3, "t2", "t2", "drift", "rfad")
# Today's name, source and span in rows for each. The fastest against the past had another
# reference, so it takes the wider threshold of the same span against the level.
EWMAS = (
    ("shift.fast", "past", 12, MID),
    ("shift.mid", "past", 36, PAST_MID),
    ("shift.slow", "past", 130, PAST_SLOW),
    ("shift.frame", "level", 1, INSTANT),
    ("shift.quick", "level", 4, FAST),
    ("shift.level", "level", 12, MID),
    ("drift.quick", "level", 36, SLOW),
    ("drift.level", "level", 100, SLOWEST),
    ("drift.baseline", "baseline", 36, CARRIED),
)
ENVELOPE_RIM = 0.1  # of its squared radius: beyond it, variances then rise at least as they did

# The rows of a checkpoint's array "channel", and the places in its "own".
CENTRE, SCALE, COUNT = 23, 24, 27
BASE, BASE_VARIANCE, _, FLIGHTS, LEVEL, LEVEL_VARIANCE, LEVEL_ROWS = range(31, 38)
MEMORY, WARM_ROWS, CONDITION_MEAN, CONDITION_SQUARES, TAUGHT = 49, 62, 63, 64, 67
LAST_T, PERIOD, FLIGHT_ROWS = 7, 8, 14
NORMAL = 5  # in its "bank"

P = ParamSpec("P")
R = TypeVar("R")


def _refusing(text: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    def decorate(upgrade: Callable[P, R]) -> Callable[P, R]:
        @wraps(upgrade)
        def checked(*arguments: P.args, **named: P.kwargs) -> R:
            try:
                with np.errstate(all="ignore"):
                    return upgrade(*arguments, **named)
            except (LookupError, TypeError, ValueError, AttributeError):
                raise UserError(text) from None

        return checked

    return decorate


@_refusing("the model file is damaged: its arrays do not fit its channels")
def upgrade_parts(parts: dict[str, Part], config: Config) -> dict[str, Part]:
    """The model keeps its regression, its statistics and their thresholds, as an older table.

    Its forest is left out: that threshold is for votes averaged over rows, and ticks exceed it.
    """
    old, forest = parts["screen"], parts.get("rfad", {})
    budget, step, growth = array(old, "budget", np.float64, 3)
    period, monitored = step * config.time_scale, len(config.monitored)
    normal = array(old, "normal", np.float64, STATISTICS, monitored)
    wear = old["directions"] / normal[SLOW] / np.sqrt(old["typical variance"])
    if len(old["spread"]) > 1 and period < LEAP:  # a direction's noise cannot follow transients
        wear = wear[:0]
    wear = wear[wear.any(axis=1)]
    columns = np.c_[np.eye(monitored), wear.T]
    part = {name: old[name] for name in ("terms", "centre", "scale", "lowest", "highest")}
    part |= {name: old[name] * period for name in ("usual gap", "absent limit", "same limit")}
    part |= {name: forest[name] for name in forest if name.startswith("levels of ")}
    part |= _regression(old, columns) | _statistics(old, columns, period)
    part |= {
        "digest": hashlib.sha256(old["weights"].tobytes() + old["spread"].tobytes()).hexdigest(),
        "period": np.array([period]),
        "budget": np.array([budget, period, max(3600 / period, 1.0), growth]),
        "lags": LAG_ROWS * period,
        "rank windows": old["rank windows"],
        "seen codes": forest.get("seen codes", []),
        "count": old["count"] * old["scale"][:monitored],
        "flat": (old["quiet"] > 0).astype(float),
        "noise": np.zeros_like(old["scale"]),
        "readings": np.ones_like(old["scale"]),
        "partners": old["partners"],
        "groups": [],
        "directions": np.stack([wear, wear], axis=1).astype(np.float32),
        "power": np.full((len(config.engines), 2), -1.0),
        "windows": np.zeros((0, 2), np.int64),
    }
    return {name: parts[name] for name in parts.keys() & {"diagnosis"}} | {"detection": part}


def _variances(old: Part, columns: np.ndarray) -> np.ndarray:
    """Of one row's residual in each column."""
    return (old["typical variance"] * old["normal"][INSTANT] ** 2) @ columns**2


def _regression(old: Part, columns: np.ndarray) -> Part:
    """With no network of expected values, the peers' regression serves every source."""
    (monitored, width), numbers = columns.shape, len(old["centre"])
    inputs, widths = numbers + len(old["terms"]), old["normal"][INSTANT] ** 2
    means, spreads = context_size(inputs, monitored, numbers)
    spread = old["spread"][:, :monitored].copy()
    spread[-1] += np.log(widths)
    usual = np.r_[old["spread bounds"].mean(axis=0)[: len(spread) - 1], 1] @ old["spread"]
    terms = old["weights"][:-1].reshape(-1, inputs, numbers)[:, numbers:]
    effects = np.maximum(abs(terms[0]), abs(terms.sum(axis=0)))
    coupling = np.vstack([old["coupling"], effects**2])[:, :monitored]
    logs = np.zeros((1, len(at.SIGNALS) * width))
    logs[0, monitored:width] = np.log(_variances(old, columns)[monitored:])
    centre = np.zeros((old["envelope"].shape[1] + 1, 1))
    centre[-1] = ENVELOPE_RIM - 1
    matrices = {
        "peers": old["weights"],
        "peer spread": spread,
        "activity bounds": old["spread bounds"],
        "lag doubt": old["lag doubt"][:, :monitored] * widths,
        "coupling": coupling,
        "reliance": coupling @ columns**2,
        "mean hidden": np.zeros((means + 1, 0)),
        "mean output": np.zeros((0, monitored)),
        "spread hidden": np.zeros((spreads + 1, 0)),
        "spread output": logs,
        "spread bounds": np.vstack([logs, logs]),
        "envelope": old["envelope"],
        "centres": centre,
    }
    return {name: np.ascontiguousarray(a, np.float32) for name, a in matrices.items()} | {
        "error": np.where(np.arange(numbers) < monitored, np.minimum(np.exp(usual), 1.0), 2.0),
        "familiar": np.array([ENVELOPE_RIM]),
    }


def _statistics(old: Part, columns: np.ndarray, period: float) -> Part:
    """A channel's own threshold becomes the row's, its null deviation and its caution."""
    (monitored, width), variances = columns.shape, _variances(old, columns)
    nulls, limits = old["normal"] / old["normal"][INSTANT], old["thresholds"] / old["normal"]
    nulls[CARRIED], limits[CARRIED] = nulls[SLOW], old["thresholds"][CARRIED]
    frame_t2, smooth_t2, along_wear = old["joint thresholds"]
    table, thresholds, scales = [], [], []

    def add(row: Statistic, threshold: float, null: Any, caution: Any = 1.0) -> np.ndarray:
        scale = np.ones((3, width), np.float32)
        scale[NULL], scale[PHI] = NEVER, 0.0
        scale[NULL, :monitored] = np.minimum(null, NEVER)
        scale[CAUTION, :monitored] = np.nan_to_num(caution, nan=1.0, posinf=1.0)
        table.append(row._replace(span=row.span * float(period)))
        thresholds.append(threshold)
        scales.append(scale)
        return scale

    for name, source, rows, k in EWMAS:
        least = np.nan_to_num(limits[k], nan=np.inf, posinf=np.inf).min()
        add(Statistic(name, ewma, source, rows, rows, 1), least, nulls[k], limits[k] / least)
    wear = add(Statistic("drift.wear", ewma, "level", 36, 36, 1), along_wear, NEVER)
    wear[NULL, monitored:] = variances[monitored:] ** -0.5
    add(Statistic("rank", rank, "level", 0, 1, 1), old["thresholds"][RANK].max(), 1.0)
    add(Statistic("t2.frame", t2, "level", 0, 1, 1), frame_t2, 1.0)
    add(Statistic("t2", t2, "level", 12, 12, 1), smooth_t2, nulls[MID])
    noise = np.ones((at.NOISE_FIELDS, width))
    noise[at.ERRATIC] = 0
    noise[[at.VARIANCE, at.PEER_VARIANCE]] = variances
    memory = np.nan_to_num(nulls[SLOWEST] ** 2, posinf=1.0).clip(1)
    noise[[at.MEMORY, at.PEER_MEMORY], :monitored] = memory
    noise[at.MEMORY, monitored:] = 0.01  # its threshold already allows for the error of its level
    fleet, wander = (old[f"{name} variance"] @ columns**2 for name in ("base", "flight"))
    if period >= FLIGHT_GAP:  # one level spans an asset's flights
        fleet, wander = fleet + wander, 0.0
    noise[at.FLEET : at.WANDER], noise[at.WANDER :] = np.minimum(fleet, at.UNKNOWN), wander
    return {
        "table": table_to_plain(table),
        "thresholds": np.array(thresholds, float),
        "scales": np.array(scales),
        "covariances": dict(zip(("t2.frame", "t2"), old["covariances"], strict=True)),
        "column noise": noise,
    }


@_refusing("the saved state is malformed")
def upgrade_snapshot(
    old: dict[str, Any], config: Config, fresh: dict[str, Any], part: Part | None
) -> dict[str, Any]:
    """Fill a `fresh` snapshot with the counts, the clock and the baselines of an old one."""
    arrays, clock = old["arrays"], fresh["intake"]["clock"]["fields"]
    own, step = arrays["own"], arrays["own"][PERIOD] * config.time_scale
    for name, count in zip(COUNTS.split(), own, strict=False):
        clock[name][0] = min(count, 2**53)
    clock["frame_row"][0] = clock["counter"][0]
    if math.isfinite(own[LAST_T]):  # the flight goes on, if the next row comes soon enough
        for name in ("last_t", "frame_start", "frame_t", "closed_t"):
            clock[name][0] = own[LAST_T]
        clock["gap"][0], clock["flight"][0], clock["flown"][0] = step, 0, 1
        clock["steps"][0] = clock["frames"][0] = STEPS * (step > 0)
        clock["step"][0] = clock["usual_step"][0] = max(step, clock["step"][0])
    state = {name: entry["fields"] for name, entry in fresh["scoring"].items()}
    state["own"]["flight"][0], state["own"]["last_t"][0] = clock["flight"][0], clock["frame_t"][0]
    if old["model"] == fresh["model"]:
        meanings = [f"{config.channels[n].role} {config.channels[n].unit}" for n in config.names]
        before = list(zip(old["names"], old["meanings"], strict=True))
        now = enumerate(zip(config.names, meanings, strict=True))
        kept = {c: before.index(channel) for c, channel in now if channel in before}
        if part is None:
            _carry_noise(arrays, config, state, kept, min(step or 1.0, 1.0))
        else:
            _carry_levels(arrays, config, state, kept, part)
    return fresh | {"model": old["model"]}


def _carry_levels(
    arrays: Part, config: Config, state: Part, kept: dict[int, int], part: Part
) -> None:
    channel, levels, monitored = arrays["channel"], state["levels"][""], len(config.monitored)
    for c, old in ((c, channel[:, k]) for c, k in kept.items() if c < monitored):
        own, seconds = levels[:, :, c], old[LEVEL_ROWS] * part["period"][0]
        own[at.BASE], own[at.FLIGHTS], own[at.LEVEL] = old[[BASE, FLIGHTS, LEVEL]]
        own[at.BASE_VARIANCE] = min(old[BASE_VARIANCE], at.UNKNOWN)
        own[at.LEVEL_VARIANCE] = min(old[LEVEL_VARIANCE], at.UNKNOWN)
        weight = old[LEVEL_ROWS] / part["column noise"][at.VARIANCE, c]
        own[[at.LEARNED, at.SECONDS], 1] = seconds
        own[[at.SUM, at.WEIGHT], 1] = weight * old[LEVEL], weight
    wear = part["directions"][:, 0].T
    for field, power in (
        (at.BASE, 1),
        (at.LEVEL, 1),
        (at.BASE_VARIANCE, 2),
        (at.LEVEL_VARIANCE, 2),
    ):
        levels[field, :, monitored:] = levels[field, :, :monitored] @ wear**power
    own, slopes = state["own"], state["slopes"][""][..., :monitored]
    own["frames"][0], own["warmth"][0] = arrays["own"][FLIGHT_ROWS], 1.0
    own["age"][0] = arrays["own"][FLIGHT_ROWS] * part["period"][0]
    inputs = arrays["inputs"][[0, 1, 2, 3, 3, 4, 5]]  # it had one lag fewer
    state["inputs"][""][:, : inputs.shape[1]] = inputs
    slopes[-1], slopes[1:-1, 1:] = arrays["slopes"][-1], arrays["slopes"][1:-1, 1:]


def _carry_noise(
    arrays: Part, config: Config, state: Part, kept: dict[int, int], frames_per_row: float
) -> None:
    """A frame's mean of several rows is taken to be as noisy as one of them."""
    monitored, numbers = len(config.monitored), len(config.monitored) + len(config.conditions)
    for c, k in kept.items():
        old, learned = arrays["channel"][:, k], {}
        if c < monitored and math.isfinite(width := arrays["bank"][NORMAL, INSTANT, k]):
            level, variance = old[LEVEL] * old[SCALE], (width * old[SCALE]) ** 2
            state["readings"][""][at.ORIGIN, c] = old[CENTRE]
            learned = {"origins": LEAST_FRAMES, "level": level}
            learned |= {"change": 2 * variance * (1 - old[MEMORY]), "rows": old[TAUGHT] + WARM_UP}
            learned["count"] = old[COUNT] * old[SCALE]
            state["squares"][""][:, c] = (arrays["bank"][NORMAL, MID, k] / width) ** 2
        elif monitored <= c < numbers and old[WARM_ROWS]:
            level, variance = old[CONDITION_MEAN], old[CONDITION_SQUARES] / old[WARM_ROWS]
            learned = {"rows": old[WARM_ROWS]}
        if learned:
            frames = max(round(learned.pop("rows") * frames_per_row), WARM_UP)
            learned |= dict.fromkeys(("average", "last", "before", "earlier"), level)
            learned |= {"variance": variance, "frames": frames, "seen": frames, "moves": frames}
            for field, value in learned.items():
                state["learners"][field][c if c < monitored else c - numbers] = value


def upgrade_alert(old: dict[str, Any], config: Config) -> dict[str, Any]:
    """The same alert, with nothing new to tell. Its findings end as today's do, by proof."""
    alert = Alert(old["id"], old["kind"], old["onset"], severity=old["severity"])
    alert.diagnosis, alert.stale, alert.last = old["diagnosis"], old["stale"], old["last"]
    found = [fields for group in old["findings"].values() for fields in group]
    shared = [group[0] for group in old["findings"].values() if group[0][0] > of.OUT_OF_RANGE + 1]
    own = [fields for fields in found if fields[0] <= of.OUT_OF_RANGE + 1 or fields[-1]]
    findings = [_finding(config, old["last"]["severity"], *fields) for fields in shared + own]
    for finding in findings:  # a limit's alert also held the anomaly of its channel
        if finding.kind == alert.kind or finding.cause == CODE:
            alert.take(finding)
    alert.has_news(alert.onset, 0.0, False)
    return alert.to_plain()


def _finding(
    config: Config, severity: Any, cause: int, channel: str, phase: int, onset: float,
    strength: float, observed: float, expected: float, detail: float, unit: str, text: str,
) -> Finding:  # fmt: skip
    known = channel in config.channels
    finding = Finding(
        int(cause), channel, (channel,), int(phase), onset, known and config.engine_of(channel),
        strength, observed, expected, unit=unit, detector="sensor", severity=severity, text=text,
    )  # fmt: skip
    if cause == of.LIMIT:
        limits = config.channels[channel].limits if known else ()
        place = next((k for k, limit in enumerate(limits) if expected in limit.span), 0)
        return finding._replace(subject=f"{channel} {place}", size=detail, detector="limit")
    if cause <= of.OUT_OF_RANGE:
        return finding
    finding, size = finding._replace(detector=DETECTORS[int(detail)]), observed - expected
    if text and known:
        return finding._replace(cause=CATEGORY)
    if text:
        return finding._replace(cause=CODE, subject=" ".join(text.casefold().split()))
    if math.isfinite(size) and size:
        return finding._replace(cause=of.SHIFT, size=size, proof_size=size)
    return finding._replace(cause=FOREST)
