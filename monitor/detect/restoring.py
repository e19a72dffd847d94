"""Which parts of an asset's saved state still apply under today's model and configuration."""

from typing import Any, NamedTuple

import numpy as np

from kernels.screen import layout as at
from monitor.config import Config
from monitor.errors import UserError

# Rows of `Asset.channel` that hold under any model.
READINGS = [
    row
    for row in range(at.CENTRE)
    if row not in (at.USUAL_GAP, at.ABSENT_LIMIT, at.SAME_LIMIT, at.GATE_OPEN)
]


class Origin(NamedTuple):
    """What a state was learned under."""

    names: list[str]
    meanings: list[str]  # each channel's role and unit
    model: str  # empty for none


def _read(snapshot: dict[str, Any], like: at.Asset) -> tuple[Origin, at.Asset]:
    try:
        if snapshot["layout"] != at.VERSION:
            raise UserError(f"the saved state has layout {snapshot['layout']}, not {at.VERSION}")
        origin, saved = (
            Origin(*(snapshot[f] for f in Origin._fields)),
            at.Asset(**snapshot["arrays"]),
        )
        sound = (
            all(a.dtype == b.dtype and a.ndim == b.ndim for a, b in zip(saved, like, strict=True))
            and (saved.own.shape, saved.recent.shape) == (like.own.shape, like.recent.shape)
            and saved.channel.shape == (at.CHANNEL_ROWS, len(origin.names))
            and len(origin.meanings) == len(origin.names)
            and saved.bank.shape[:2] == like.bank.shape[:2]
        )
    except (KeyError, TypeError, AttributeError):
        sound = False
    if not sound:
        raise UserError("the saved state is malformed")
    return origin, saved


def restore_asset(
    asset: at.Asset, now: Origin, snapshot: dict[str, Any], config: Config
) -> list[str]:
    """Fill a fresh `asset` from a snapshot. Returns notes on what had to be dropped."""
    then, saved = _read(snapshot, asset)
    asset.own[: at.SETTLING], asset.recent[:] = saved.own[: at.SETTLING], saved.recent
    before = {channel: c for c, channel in enumerate(zip(then.names, then.meanings, strict=True))}
    pairs = [
        (c, before[key])
        for c, key in enumerate(zip(now.names, now.meanings, strict=True))
        if key in before
    ]
    new, old = np.array(pairs, int).reshape(-1, 2).T
    fresh = at.Asset(*(array.copy() for array in asset))
    notes = []
    if then == now:
        for into, kept in zip(asset, saved, strict=True):
            if into.shape == kept.shape:  # the rank test's windows may have changed
                into[:] = kept
        if now.model:  # the budget, and so the thresholds, may have changed
            asset.bank[at.SENSITIVITY] = fresh.bank[at.SENSITIVITY]
            asset.joint[at.JOINT_SENSITIVITY] = fresh.joint[at.JOINT_SENSITIVITY]
    elif not then.model and not now.model:
        asset.own[:] = saved.own
        asset.channel[:, new] = saved.channel[:, old]
        monitored = (new < asset.bank.shape[2]) & (old < saved.bank.shape[2])
        asset.bank[..., new[monitored]] = saved.bank[..., old[monitored]]
        asset.ring[..., new[monitored]] = saved.ring[..., old[monitored]]
        changed = [name for c, name in enumerate(now.names) if c not in new]
        notes = [f"new or changed channels are learned afresh: {', '.join(changed)}"] * bool(
            changed
        )
    else:
        asset.channel[np.ix_(READINGS, new)] = saved.channel[np.ix_(READINGS, old)]
        notes = ["the model or its channels changed, so the baselines are learned afresh"]
    for c, name in enumerate(now.names):
        if name not in config.gate:
            asset.channel[at.GATE_OPEN, c] = 1
        if np.isinf(config.channels[name].limits.span[int(asset.channel[at.EXCEEDED, c] > 0)]):
            asset.channel[at.EXCEEDED, c] = 0
    return notes
