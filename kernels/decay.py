"""Fault codes as numbers that persist: Eklund's five decay functions and cumulative index."""

import math

import numpy as np

from kernels.compile import kernel, step

KINDS = ("power", "sigmoid", "exponential", "threshold", "count", "cumulative")
POWER, SIGMOID, EXPONENTIAL, THRESHOLD, COUNT, CUMULATIVE = range(6)
AGE, LEVEL = range(2)  # the state of one code under one decay; a level of zero is at rest
FADED = 1e-4


@step
def _remaining(kind: int, age: float, shape: float) -> float:
    """What is left of a message after `age` spans."""
    if kind == POWER:
        return max(0.0, 1 - age**shape)
    if kind == EXPONENTIAL:
        return math.exp(-age)
    if kind in (SIGMOID, CUMULATIVE):
        return (1 + shape) / (1 + shape * math.exp(age))
    return 1.0 if age < 1 else 0.0


@step
def _advance(state: np.ndarray, kind: int, span: float, shape: float, messages: int) -> float:
    state[AGE] += 1
    value = state[LEVEL] * _remaining(kind, state[AGE] / span, shape) if state[LEVEL] else 0.0
    if value < FADED:
        value = state[LEVEL] = state[AGE] = 0.0
    if messages:
        value = state[LEVEL] = value + messages if kind >= THRESHOLD else 1.0
        if kind not in (THRESHOLD, COUNT):  # their window runs from its first message
            state[AGE] = 0
    return (1.0 if value > shape else 0.0) if kind == THRESHOLD else value


@kernel("void(f8[:, :, ::1], f8[:, ::1], i8[:, ::1], b1[::1], f4[:, :, ::1])")
def decay_block(
    state: np.ndarray,
    decays: np.ndarray,
    messages: np.ndarray,
    counted: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out[rows, codes, decays]`, which comes zeroed, and advance `state[codes, decays, 2]`.

    `decays` holds (kind, span, shape), and `messages` (code, row) in sorted order. A row that is
    not `counted` takes no time, and its messages are ignored.
    """
    stop = 0
    for code in range(len(state)):
        start = stop
        while stop < len(messages) and messages[stop, 0] == code:
            stop += 1
        for d in range(len(decays)):
            kind, span, shape = int(decays[d, 0]), decays[d, 1], decays[d, 2]
            at = start
            for row in range(len(out)):
                if at == stop and state[code, d, LEVEL] == 0:
                    break
                first = at
                while at < stop and messages[at, 1] == row:
                    at += 1
                if counted[row]:
                    out[row, code, d] = _advance(state[code, d], kind, span, shape, at - first)
