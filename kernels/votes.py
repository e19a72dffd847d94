"""The forest's votes, smoothed and turned into findings with persistence and hysteresis."""

import math

import numpy as np

from kernels.compile import kernel
from kernels.screen import layout as at
from kernels.screen.persistence import follow_score, new_persistence
from kernels.screen.records import report

VOTE_SPAN = 8.0
MOST_FROM_ONE_ROW = 3.0  # thresholds


def new_votes() -> np.ndarray:
    return new_persistence(1)


@kernel("void(f8[:, ::1], f4[::1], f8[::1], i8, f8[:, ::1])")
def judge_votes(
    state: np.ndarray, scores: np.ndarray, t: np.ndarray, first: int, findings: np.ndarray
) -> None:
    """Smooth each row's score in place; 1 is the threshold, and NaN a row that is not judged."""
    findings[0, at.KIND] = 0
    for i in range(len(scores)):
        if math.isnan(scores[i]):
            continue
        state[at.JOINT_Z, 0] += (
            min(scores[i], MOST_FROM_ONE_ROW) - state[at.JOINT_Z, 0]
        ) / VOTE_SPAN
        scores[i] = score = max(state[at.JOINT_Z, 0], 0.0)
        phase = follow_score(state, 0, score, t[i], (first + i) % at.REFRESH == 0)
        if phase >= 0:
            findings[0, at.ROW] = i
            report(
                findings, at.FOREST, 0, phase, state[at.JOINT_ONSET, 0], score, 0.0, 0.0, at.VOTES
            )
