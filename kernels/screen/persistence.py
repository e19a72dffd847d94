"""Persistence and hysteresis: a score must last to count, and must fall well back to end."""

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at

PERSISTENCE = 3  # readings in a row over the threshold
JOINT_RELEASE, JOINT_CALM = 0.7, 0.5
LEAST_CALM, MOST_CALM, CALM_SHARE = 6.0, 30.0, 0.5  # the calm that ends a finding grows with its age
NO_NEWS = -1


def new_persistence(count: int) -> np.ndarray:
    return np.zeros((at.JOINT_FIELDS, count))


@step
def has_calmed(calm_rows: float, rows: float) -> bool:
    return calm_rows >= min(max(CALM_SHARE * (rows - calm_rows), LEAST_CALM), MOST_CALM)


@step
def follow_score(state: np.ndarray, k: int, score: float, t: float, refresh: bool) -> int:
    """Take one row's score for column `k`. Returns the phase to report, or NO_NEWS."""
    if score < JOINT_CALM:
        state[at.JOINT_CALM_T, k] = t
    state[at.JOINT_OVER_RUN, k] = state[at.JOINT_OVER_RUN, k] + 1 if score >= 1 else 0
    if state[at.JOINT_ROWS, k]:
        state[at.JOINT_ROWS, k] += 1
        calm = state[at.JOINT_CALM_RUN, k] + 1 if score < JOINT_RELEASE else 0
        state[at.JOINT_CALM_RUN, k] = calm
        if has_calmed(calm, state[at.JOINT_ROWS, k]):
            state[at.JOINT_ROWS, k] = 0
            return at.ENDED
        if refresh:
            return at.FIRM if score >= 1 else at.FADING
    elif state[at.JOINT_OVER_RUN, k] >= PERSISTENCE:
        state[at.JOINT_ROWS, k], state[at.JOINT_CALM_RUN, k] = 1, 0
        state[at.JOINT_ONSET, k] = state[at.JOINT_CALM_T, k]
        return at.FIRM
    return NO_NEWS
