"""For training: what the models would be given at each frame."""

import numpy as np
from numba import from_dtype, types

from kernels.compile import kernel
from kernels.intake.state import FRAME
from kernels.scoring import state as at
from kernels.scoring.inputs import (
    PEER_LAGS,
    add_terms,
    bridge_gap,
    describe_activity,
    describe_context,
    follow_inputs,
    standardise,
    take_inputs,
)

F4, F8 = types.float32, types.float64
SIGNATURE = types.void(
    F8[:, ::1], F8[:, ::1], F8[::1], from_dtype(FRAME)[::1], F8[:, ::1], types.boolean[::1],
    types.int64, F8[::1], from_dtype(at.OWN)[::1], F4[::1], F4[:, ::1], F4[:, :, ::1], F4[:, ::1],
    F4[:, ::1],
)  # fmt: skip


@kernel(SIGNATURE)
def describe_frames(
    scaling: np.ndarray, terms: np.ndarray, lags: np.ndarray, frames: np.ndarray,
    values: np.ndarray, wanted: np.ndarray, monitored: int, origin: np.ndarray, own: np.ndarray,
    standard: np.ndarray, inputs: np.ndarray, lagged: np.ndarray, activity: np.ndarray,
    context: np.ndarray,
) -> None:  # fmt: skip
    """Fill a row of `lagged`, `activity` and `context` for each wanted frame."""
    kept, numbers = 0, len(origin)
    for i in range(len(frames)):
        standardise(scaling, origin, values[i, :numbers], standard)
        take_inputs(scaling, standard, inputs[0])
        add_terms(terms, values[i], inputs[0], numbers)
        if frames[i].unseen:
            bridge_gap(own, inputs, lags, frames[i].unseen)
        if wanted[i]:
            for lag in range(1 + PEER_LAGS):
                for k in range(lagged.shape[2]):
                    lagged[kept, lag, k] = inputs[lag, k]
            describe_activity(inputs, monitored, numbers, len(terms), activity[kept])
            describe_context(own, inputs, monitored, numbers, len(terms), context[kept])
            kept += 1
        follow_inputs(own, inputs, lags, frames[i].step, frames[i].running != 0)
