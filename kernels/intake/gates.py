"""Which engines run, and whether the aircraft flies: gates, checked against the other channels."""

import math

import numpy as np

from kernels.compile import step
from kernels.findings import ENDED, FIRM, SHUTDOWN, report
from kernels.intake.state import CHANGED, COUNT, FLYING, LAST, RUNNING, Asset, Plan
from kernels.tuning import AT_POWER, LEAP, LEAST_FRAMES, QUIET_TIME, SETTLE, UNMOVED, WITNESSES

NO, YES, UNKNOWN = range(3)


@step
def _looks_alive(bounds: np.ndarray, readings: np.ndarray, healths: np.ndarray) -> int:
    """Whether the other channels read as they do with this gate open."""
    witnesses = alive = 0
    for c in range(len(bounds)):
        if not (math.isnan(bounds[c]) or healths[c].fault or healths[c].since > QUIET_TIME):
            witnesses += 1
            alive += readings[LAST, c] >= bounds[c]
    return UNKNOWN if not witnesses else int(alive >= WITNESSES * witnesses)


@step
def _unmoved(plan: Plan, asset: Asset, g: int) -> bool:
    """Whether the monitored channels read as they did before the gate closed."""
    gate, witnesses = plan.gates[g], 0
    for c in range(plan.settings[0].monitored):
        health = asset.health[c]
        own = gate.engine in (0, plan.sensors[c].engine) and c != gate.channel
        if own and not health.fault and not math.isnan(health.usual):
            if abs(asset.readings[LAST, c] - health.usual) > UNMOVED * abs(health.usual):
                return False
            witnesses += 1
    return witnesses > 0


@step
def _cross_check(plan: Plan, asset: Asset, g: int) -> bool:
    """Gather doubt about a gate that is silent, or closed and still. Returns if it is suspect.

    Such a gate is given seconds to prove itself. One that was never open is given minutes, and so
    is a switch, which always shuts at once.
    """
    gate, state, step = plan.gates[g], asset.gates[g], asset.clock[0].step
    health = asset.health[gate.channel]
    silent = not asset.readings[COUNT, gate.channel]
    levels = plan.alive[g, int(silent and gate.role == RUNNING)]
    alive = _looks_alive(levels, asset.readings, asset.health)
    if silent:
        health.doubted |= health.since > max(2 * health.gap, step) and alive != NO
        return False
    if state.open or (asset.readings[CHANGED, gate.channel] and state.closed_for > 2 * step):
        state.moves = state.moves + (asset.readings[CHANGED, gate.channel] > 0) if state.open else 0
        state.doubt, state.sudden, health.doubted = 0.0, state.moves > LEAST_FRAMES, 0
        return False
    state.sudden, state.moves = state.sudden and _unmoved(plan, asset, g), 0
    state.doubt = max(state.doubt + (step if alive == YES else -step), 0.0)
    proved = state.sudden and state.closed_for >= max(SETTLE, LEAST_FRAMES * step)
    health.doubted = proved or state.doubt >= LEAST_FRAMES * LEAP or health.fault != 0
    likely = gate.role == FLYING and state.doubt >= SETTLE
    return (state.sudden or likely) and not health.fault


@step
def _watch_shutdown(plan: Plan, asset: Asset, g: int, flying: int, findings: np.ndarray) -> None:
    """An engine stops in flight; or, where nothing says what is flight, from a minute at power."""
    gate, state, step = plan.gates[g], asset.gates[g], asset.clock[0].step
    last = asset.readings[LAST, gate.channel]
    if state.open or asset.health[gate.channel].fault:
        state.recent += (last - state.recent) * step / LEAP if state.open else 0.0
        state.stopping = flying == YES or (flying == UNKNOWN and state.recent > AT_POWER * gate.low)
        state.stopping &= state.open_for >= SETTLE
        if state.shut_down and state.open_for >= SETTLE:
            report(findings, SHUTDOWN, g, ENDED, state.stop_t)
            state.shut_down = 0
        state.stop_t = state.stop_t if state.shut_down else findings[0].t
    elif state.stopping and state.closed_for > max(SETTLE, LEAST_FRAMES * step) + step:
        if flying != NO:
            findings[report(findings, SHUTDOWN, g, FIRM, state.stop_t)].observed = last
            state.shut_down = 1
        state.stopping = 0


@step
def check_gates(
    plan: Plan, asset: Asset, after_gap: bool, findings: np.ndarray
) -> tuple[int, bool, int]:
    """A bit for each running engine, whether it flies, and a gate channel in doubt (or -1)."""
    step, everything = asset.clock[0].step, (1 << plan.settings[0].engines) - 1
    running, flying, suspect, steady = everything, UNKNOWN, -1, True
    for g in range(len(plan.gates)):
        gate, state = plan.gates[g], asset.gates[g]
        if after_gap:  # whatever stopped in it was not seen stopping
            state.open_for = state.recent = state.doubt = 0.0
            state.moves = state.sudden = state.stopping = 0
        state.open = gate.low <= asset.readings[LAST, gate.channel] <= gate.high
        state.closed_for = 0.0 if state.open else state.closed_for + step
        state.open_for = state.open_for + step if state.open else 0.0
        if step < LEAP and _cross_check(plan, asset, g):
            suspect, steady = gate.channel, False
        holds, failed = state.open != 0, asset.health[gate.channel].fault != 0
        if failed:
            holds = _looks_alive(plan.alive[g, 1], asset.readings, asset.health) != NO
        if gate.role == FLYING:
            flying = NO if not holds or flying == NO else flying if failed else YES
        elif not holds:
            running &= ~(1 << gate.engine) if gate.engine else 0
    if running == 1 and everything > 1:  # the airframe counts as running while an engine does
        running = 0
    for g in range(len(plan.gates) if step < LEAP else 0):
        if plan.gates[g].role == RUNNING:
            _watch_shutdown(plan, asset, g, flying, findings)
    for c in range(plan.settings[0].monitored if steady and len(plan.gates) else 0):
        asset.health[c].usual = asset.readings[LAST, c]
    return running, flying != NO, suspect
