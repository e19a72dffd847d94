"""Persistence and hysteresis: a score must last to count, and must fall well back to end."""

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at

PERSISTENCE = 3  # readings in a row over the threshold
JOINT_RELEASE, JOINT_CALM = 0.7, 0.5
LEAST_CALM, MOST_CALM = 16.0, 120.0  # rows of calm that end a finding
RELAPSE = 3.0  # evidence that returns after a calm needs this many times that calm to end
RECOVERED = 0.3
NO_NEWS = -1


def new_persistence(count: int) -> np.ndarray:
    state = np.zeros((at.JOINT_FIELDS, count))
    state[at.JOINT_SINCE] = np.inf
    return state


@step
def calm_needed(before: float, calm_rows: float) -> float:
    """After evidence has returned, so that an intermittent fault stays one finding."""
    if calm_rows > MOST_CALM:
        return LEAST_CALM
    return min(max(before, RELAPSE * calm_rows, LEAST_CALM), MOST_CALM / 2)


@step
def still_over(score: float, release: float, peak: float, calm_rows: float) -> bool:
    """The threshold itself applies once a score is far below its peak, or has been released."""
    return score >= (min(max(release, RECOVERED * peak), 1.0) if calm_rows < PERSISTENCE else 1.0)


@step
def since(onset: float, calm: bool, t: float) -> float:
    """The time of the first row after the last calm one; infinite while calm."""
    return np.inf if calm else min(onset, t)


@step
def follow_score(state: np.ndarray, k: int, score: float, t: float, refresh: bool) -> int:
    """Take one row's score for column `k`. Returns the phase to report, or NO_NEWS."""
    is_open = state[at.JOINT_ROWS, k] > 0
    state[at.JOINT_SINCE, k] = since(state[at.JOINT_SINCE, k], score < JOINT_CALM, t)
    state[at.JOINT_OVER_RUN, k] = state[at.JOINT_OVER_RUN, k] + 1 if score >= 1 else 0
    peak = state[at.JOINT_PEAK, k] = max(state[at.JOINT_PEAK, k] * is_open, score)
    lasting = is_open and still_over(score, JOINT_RELEASE, peak, state[at.JOINT_CALM_RUN, k])
    if lasting or state[at.JOINT_OVER_RUN, k] >= PERSISTENCE:
        calm_rows = state[at.JOINT_CALM_RUN, k] if state[at.JOINT_CALM_NEEDED, k] else 0.0
        state[at.JOINT_CALM_NEEDED, k] = calm_needed(state[at.JOINT_CALM_NEEDED, k], calm_rows)
        state[at.JOINT_CALM_RUN, k] = 0
        if not is_open:
            state[at.JOINT_ROWS, k], state[at.JOINT_ONSET, k] = 1, state[at.JOINT_SINCE, k]
            return at.FIRM
    else:
        state[at.JOINT_CALM_RUN, k] += 1
    if not is_open:
        return NO_NEWS
    state[at.JOINT_ROWS, k] += 1
    if state[at.JOINT_CALM_RUN, k] >= state[at.JOINT_CALM_NEEDED, k]:
        state[at.JOINT_ROWS, k] = 0
        return at.ENDED
    if refresh:
        return at.FIRM if score >= 1 else at.FADING
    return NO_NEWS
