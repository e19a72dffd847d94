"""Which rows are judged, and when a flight, and so its references, start again."""

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at
from kernels.screen.baseline import LEAST_FLIGHT_ROWS, end_flight, restart_level
from kernels.screen.evidence import clear_evidence
from kernels.screen.findings import carry_over, has_joint_finding
from kernels.screen.slopes import begin_flight, forget_slopes

FLIGHT_SECONDS, FLIGHT_PERIODS = 1200.0, 20.0  # a longer one, or closed gate, ends a flight
SETTLED_PERIOD = 60.0  # seconds; samples this far apart need no settling


@step
def _start_flight(plan: at.Plan, asset: at.Asset) -> None:
    if asset.own[at.FLIGHT_ROWS] < LEAST_FLIGHT_ROWS or plan.settings[at.SELF_TAUGHT]:
        return
    if asset.own[at.PERIOD] >= FLIGHT_SECONDS:  # each sample is a flight, and one level spans them
        return
    asset.own[at.FLIGHT_ROWS] = 0
    ch, shared = asset.channel, has_joint_finding(asset)
    for c in range(asset.bank.shape[2]):
        shared &= ch[at.FOUND, c] == 0
    for c in range(asset.bank.shape[2]):
        begin_flight(asset, c)
        clear_evidence(asset, c)
        if ch[at.FOUND, c] or shared:
            carry_over(asset, c)
        else:
            end_flight(ch, c)


@step
def rejoin(asset: at.Asset) -> None:
    """A sensor is back after most of a flight, so what was learned without it does not apply."""
    asset.own[at.REJOINED] = asset.channel[at.LINGERING] = asset.channel[at.DOUBT] = 0
    asset.own[at.SETTLING] = at.LAG_SPANS[-1]
    for c in range(asset.bank.shape[2]):
        if not asset.channel[at.FOUND, c]:
            restart_level(asset.channel, c)
            forget_slopes(asset, c)
            clear_evidence(asset, c)


@step
def pass_gate(plan: at.Plan, asset: at.Asset, is_open: bool, gap: bool, new_clock: bool) -> bool:
    """Whether this row is to be judged."""
    own = asset.own
    if new_clock:
        own[at.LAST_OPEN_T] = -np.inf
    if gap or not is_open:
        own[at.SETTLING] = plan.settings[at.SETTLE_ROWS]
    if own[at.PERIOD] >= SETTLED_PERIOD:
        own[at.SETTLING] = 0
    if not is_open:
        return False
    if own[at.SETTLING] > 0:
        own[at.SETTLING] -= 1
        return False
    if own[at.LAST_T] - own[at.LAST_OPEN_T] > max(FLIGHT_SECONDS, FLIGHT_PERIODS * own[at.PERIOD]):
        _start_flight(plan, asset)
        asset.bank[at.SINCE] = asset.joint[at.JOINT_SINCE] = np.inf
    own[at.LAST_OPEN_T] = own[at.LAST_T]
    return True
