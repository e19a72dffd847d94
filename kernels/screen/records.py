"""Findings, as the rows of a table that the second stage reads."""

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at


@step
def report(
    table: np.ndarray,
    kind: int,
    channel: int,
    phase: int,
    onset: float,
    strength: float,
    observed: float,
    expected: float,
    detail: float,
) -> None:
    """Add a finding. The table's first row holds the current row, and the count so far."""
    table[0, at.KIND] += 1
    line = table[int(table[0, at.KIND])]
    line[at.ROW], line[at.KIND], line[at.CHANNEL] = table[0, at.ROW], kind, channel
    line[at.PHASE], line[at.ONSET], line[at.STRENGTH] = phase, onset, strength
    line[at.OBSERVED], line[at.EXPECTED], line[at.DETAIL] = observed, expected, detail


@step
def refresh_due(own: np.ndarray) -> bool:
    return int(own[at.COUNTER]) % at.REFRESH == 0
