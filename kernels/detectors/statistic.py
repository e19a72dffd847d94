"""What a statistic is: a row of data, and the arrays that its kind works on."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from kernels.records import record

# A source gives each column a value, its precision (zero for no value), and the variance of the
# reference that it is measured from, which no averaging reduces.
SOURCES = (
    "past",  # given the other channels, against this asset's recent past
    "level",  # given the conditions alone, against this flight's level
    "baseline",  # the same, against earlier flights
    "low power",  # the same, in one regime only
    "high power",
    "jump",  # the same, against the last half minute
    "band",  # the energy of oscillation
    "difference",  # the energy of change from frame to frame
    "scatter",  # the energy within a frame
    "low flight",  # a whole flight's mean in one regime, given once as it ends
    "high flight",
)
PAST, LEVEL, BASELINE, LOW, HIGH, JUMP, BAND, DIFFERENCE, SCATTER, LOW_FLIGHT, HIGH_FLIGHT = range(
    len(SOURCES)
)
VALUE, PRECISION, UNSURE = range(3)

# Every statistic keeps an EWMA of its source for each column. RAW is that mean in null standard
# deviations, Z is what is compared with the threshold, and AGE the seconds since Z was calm.
# LEAST is what the total would be at the least change worth an alert.
# MOST is what one frame may add to the total, and TOP starts with the row's highest score.
BANK_FIELDS = (
    "total", "weight", "squares", "doubt", "raw", "z", "age", "previous", "filled", "most", "top",
    "least",
)  # fmt: skip
(
    TOTAL, WEIGHT, SQUARES, DOUBT, RAW, Z, AGE, PREVIOUS, FILLED, MOST, TOP, LEAST,
) = range(len(BANK_FIELDS))  # fmt: skip
# What calibration finds for each column: the null standard deviation over that of white noise;
# the factor for how few independent values that rests on; and the autocorrelation of RAW.
NULL, CAUTION, PHI = range(3)
NEVER = 1e6  # the NULL of a column that a statistic does not judge


class Statistic(NamedTuple):
    name: str  # before any dot is the detector that it reports as
    kind: ModuleType
    source: str
    span: float  # seconds, of its EWMA
    frames: int  # the least frames in that span
    share: float  # of the false-alert budget, against the other rows'
    wear: bool = False  # it watches the direction of wear alone, which no other row does
    model: bool | None = True  # whether it runs with a model or without; None is both
    windows: tuple[int, int, int] | None = None  # for a rank test that is not the configured one
    every: float = 0.0  # seconds between its tests, where that is more than a tick

    @property
    def detector(self) -> str:
        return self.name.partition(".")[0]


class Setup(NamedTuple):
    """What a kind makes its arrays from."""

    columns: int  # those that can be blamed; directions come after them
    windows: tuple[int, int, int]  # past, now and offset
    side: int  # 1 for up, -1 for down, 0 for both
    covariance: np.ndarray | None  # of RAW, over the fleet; None without a model
    conditional: bool = False  # each column is given the others already


# A threshold lies between `lowest` and `highest`. `tests` counts those made at once.
ROW = record(
    "span every frames side share tests lowest highest",
    "kind source detector on smooths windowed wear state height width constants last_constant",
)


class Frame(NamedTuple):
    """What a kind is told: once a tick if its row has a span, and otherwise at each frame."""

    learning: bool  # there is no model
    guessing: bool  # its source leans on a stand-in, so its columns err together in new ways
    memory: float  # the values of this statistic that count as one independent one
    found: np.ndarray  # bool[columns]: a finding is open
    hold: np.ndarray  # bool[columns]: not to be learned from
    present: np.ndarray  # bool[columns]: it has a recent value
    fresh: np.ndarray  # bool[columns]: it has one in this frame
    settled: np.ndarray  # present, and its reference has not been in doubt lately
    scratch: np.ndarray  # float64[2, columns]
