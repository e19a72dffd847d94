"""What the first stage says of an asset when it is asked: what is watched, and what is not."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kernels.intake import state as intake
from kernels.scoring import state as at
from kernels.tuning import FLIGHT_GAP, QUIET_TIME, RUN_FACTOR
from monitor.config import Config
from monitor.model import Model

STATES = {at.WATCHING: "watching", at.LEARNING: "learning", at.GATED: "gated"}
NAMED_ASSETS = 4


def describe_health(
    config: Config, taken: intake.Asset, scoring: at.Asset, silent: bool
) -> dict[str, Any]:
    clock, sensors, monitored = taken.clock[0], taken.health, len(config.monitored)
    state = "stale" if silent else STATES[int(scoring.own["status"][0])]
    engines = np.array([config.engine_of(name) for name in config.names])
    running, unread = clock.running >> engines & 1 == 1, sensors["readings"] == 0
    channels = np.full(len(sensors), state, object)
    if state == "watching":
        channels[:monitored][np.isnan(scoring.filters[at.AWAY, :monitored])] = "learning"
        channels[~running] = "gated"
    missing = unread & (sensors["since"] > RUN_FACTOR * clock.step)
    channels[(sensors["fault"] > 0) | missing] = "stale"
    lost = (sensors["fault"] > 0) | (missing & (sensors["absent"] > QUIET_TIME))
    own = engines[:monitored]
    # Silence is usual after a reset, and where each sample is a flight.
    cut_off = silent and not clock.new_flight and clock.step < FLIGHT_GAP
    blind = any(
        cut_off or lost[:monitored][own == engine].mean() > 0.5 or scoring.coverage["blind"][engine]
        for engine in set(own[running[:monitored]].tolist())
        if engine or len(config.engines) == 1
    )
    return {
        "state": state,
        "channels": dict(zip(config.names, channels.tolist(), strict=True)),
        "blind": blind,
        "missing": [config.names[c] for c in np.flatnonzero(missing)],
        "rejected": int(clock.duplicates + clock.bad_times),
    } | {count: int(clock[count]) for count in intake.COUNTS.split()[1:]}


def without_baseline(model: Model | None, assets: Iterable[str]) -> str:
    """A warning about the first of these assets that the model cannot say what is healthy for."""
    part = model.parts["detection"] if model else {}
    known = part.get("baselines")
    if not known or np.median(part["column noise"][at.FLEET : at.WANDER]) < at.UNKNOWN:
        return ""  # it knows no asset better than another, or knows how much a new one may differ
    stranger = next((asset for asset in assets if asset not in known), None)
    if stranger is None:
        return ""
    names = ", ".join(sorted(map(repr, known))[:NAMED_ASSETS])
    names += " and others" * (len(known) > NAMED_ASSETS)
    return (
        f"the model has no baseline for {stranger!r}, so a fault that is already there is learned "
        f"as healthy. It knows {names}: give the asset the name that it had in training, "
        "or train on its logs too"
    )
