"""What scoring is told, what it remembers of an asset, and what it gives.

A column is what a statistic watches: a monitored channel (for a member of a group, its distance
from the group), then each group's common part, then each direction in which a fault moves them.
Inputs and residuals are in standard units: (reading - centre) / scale. An axis of columns or inputs
is padded to whole blocks of lanes, and a column of the padding is never present.
"""

from typing import Annotated, NamedTuple

import numpy as np

from kernels.detectors.statistic import ROW
from kernels.findings import Findings
from kernels.records import Cube32, Indices, Matrix, Matrix32, Vector, Vector32, record
from kernels.tuning import LAGS

Places = Annotated[np.ndarray, np.int32, 2]

WATCHING, LEARNING, GATED = range(3)  # a frame's status
UNKNOWN = 1e4  # the variance of a level of which nothing is known

# `blamable` counts the columns before the directions. One of the two budgets is zero.
# `watched` has a bit for each engine that has channels to watch.
SETTINGS = record(
    "scale budget_seconds budget_frames familiar",
    "monitored numbers blamable width learning engines watched per_flight",
)
# Of each number. STAND_IN is the variance of what replaces it, and OWNER is its engine.
# RESTLESS is set for a condition that never rested for long in training. COUNTERPART is the same
# number of the next engine, or itself.
(
    CENTRE, SCALE, LOWEST, HIGHEST, STAND_IN, OWNER, RESTLESS, COUNTERPART, SETS_POWER,
    SCALING_FIELDS,
) = range(10)  # fmt: skip
# Of each column. SETTLES is the seconds in which it forgets how warm it was at a start. ONE_READING
# is the variance of a reading within a frame, and TRAINED that of a training frame's mean.
(
    UNIT, LEAST, LEAST_SHARE, LEAST_NOISE, FLOOR, ONE_COUNT, SETTLES, IDLING, ONE_READING, TRAINED,
    FOLLOWS, COLUMN_FIELDS,
) = range(12)  # fmt: skip
ENGINE, GROUP = range(2)  # GROUP is the column of a member's group, or -1
# What is known of each column's noise: its usual variance; how much farther than normal its errors
# reach; how many frames count as one, given the conditions and given the peers; and how assets,
# and an asset's flights, differ in each regime.
VARIANCE, ERRATIC, MEMORY, PEER_VARIANCE, PEER_MEMORY, FLEET, WANDER, NOISE_FIELDS = *range(6), 7, 9
# The residuals whose variance the conditions predict.
SIGNALS = SPLIT, JUMP, BAND, DIFFERENCE, SCATTER, PEERS = range(6)
# What a window shows of a statistic. See `kernels.detectors.ewma`.
MEAN, ERROR, RAW, TEMPERED, Z = range(5)


class Plan(NamedTuple):
    """What all assets share: the configuration and the model. Never written to."""

    settings: Annotated[np.ndarray, SETTINGS, 1]
    scaling: Matrix  # [SCALING_FIELDS, numbers]
    columns: Matrix32  # [COLUMN_FIELDS, columns]
    links: Places  # [2, columns]: ENGINE and GROUP
    power: Matrix  # [engines, 2]: the input that says the regime or -1, and where high power starts
    twins: Indices  # [pairs, 2]: a column, and the same one of another engine
    table: Annotated[np.ndarray, ROW, 1]
    constants: Vector  # those of each row's kind
    lags: Vector  # seconds
    terms: Matrix  # [terms, 3]: two inputs to multiply, or a category and one of its values
    peers: Matrix32  # [lagged inputs + 1, numbers]: each from the others
    peer_spread: Matrix32  # [activity + 1, numbers]: the logarithm of that residual's variance
    activity_bounds: Matrix32  # [2, activity]
    lag_doubt: Matrix32  # [lags, monitored]: the variance that an unknown past adds to it
    coupling: Matrix32  # [inputs, numbers]: the squared effect of an input on each
    reliance: Matrix32  # [inputs, columns]: the same for the conditions' network
    mean_hidden: Matrix32  # the network of expected values; with no rows, the peers serve
    mean_output: Matrix32
    spread_hidden: Matrix32  # the network of each signal's log standard deviation
    spread_output: Matrix32
    spread_bounds: (
        Matrix32  # [2, its outputs]: the variances that it gave in training, and may not leave
    )
    envelope: Matrix32  # [conditions and terms + 1, axes]: the space in which distance counts
    centres: Matrix32  # [axes + 1, centres]: familiar conditions, as squared distances
    members: Indices  # [groups, most members], padded with -1
    directions: Cube32  # [directions, 2, blamable]: weights, and the sign of the fault's effect
    partners: Places  # [slopes - 2, monitored]: the inputs whose slopes an asset learns
    windows: Indices  # [windows, 2]: a row of the table, and what to show of it


# `judged` has a bit for each engine that was at the last frame, and `stopped` for each that has
# been seen not to run since it last was.
OWN = record(
    "age warmth run_for last_t departed steady memory",
    "frames slots flight learned_flight run status found astir judged stopped marked high guessing",
)
# The level in this flight, the baseline, and the sums for this flight's mean. One of each regime.
LEVEL_FIELDS = (
    "level", "level variance", "learned", "base", "base variance", "flights", "sum", "weight",
    "seconds",
)  # fmt: skip
(
    LEVEL, LEVEL_VARIANCE, LEARNED, BASE, BASE_VARIANCE, FLIGHTS, SUM, WEIGHT, SECONDS,
) = range(len(LEVEL_FIELDS))  # fmt: skip
FILTER_FIELDS = (
    "last", "fast", "slow", "slower", "unseen", "away", "carried", "held", "present", "start",
    "filtered", "last reading", "since end", "expected", "band power", "difference power",
    "scatter power",
)  # fmt: skip
(
    LAST, FAST, SLOW, SLOWER, UNSEEN, AWAY, CARRIED, HELD, WAS_PRESENT, START, FILTERED,
    LAST_READING, SINCE_END, EXPECTED, POWER, _, _,
) = range(len(FILTER_FIELDS))  # fmt: skip
FROZEN, ASIDE = range(2)  # the value at which it seems to have failed; how far its stand-in was
READING, ORIGIN = range(2)  # without a model, ORIGIN stands for the centre
# Without a model, for each column and then each condition. For `jumps`: its `recent` value, at
# which `power`; how far that has lately `stirred`; the frames for which it has been `calm`, and the
# seconds `missed`; and the size of the fault that shows while it is `jumping`. For `anchors`: for
# which of its findings, from 1, it is `anchored`; how far that `jumped`, how long it has `stood`,
# and whether it has `returned`; and how long to `wait` for proof.
LEARNER = record(
    "origins seen frames before earlier last average level variance change count "
    "offered moves wild widened wander top learned_top cooled "
    "recent power stirred calm missed jumping anchor jumped stood wait",
    "anchored returned",
)
# `watch` is the source that shows whether it stands, and `proof_size` what it must fall from.
# `calm` is the seconds for which a finding of low power has shown nothing at high power.
# `told` is its amount at the last report, if that was firm. `begun` counts the column's findings.
# `adopted` is set while a finding waits for its reference to be learned, and `healthy` is
# what its channel was then expected to read. `inferred` says that the reference was learned so.
FINDING_STATE = record(
    "onset amount proof_size energy proof patience seconds calm unreported told score healthy",
    "open statistic watch regime adopted inferred begun",
)
COVERAGE = record("running watched recent", "blind")
BEFORE, EARLIER, INPUT_ROWS = range(1 + len(LAGS), 4 + len(LAGS))


class Asset(NamedTuple):
    own: Annotated[np.ndarray, OWN, 1]
    inputs: Matrix32  # [INPUT_ROWS, inputs]: now, each lag, and the last two
    doubt: Vector32  # [inputs]: the variance of what stands in for each, or lingers in its lags
    conditions: Matrix32  # [2, numbers]: FROZEN and ASIDE
    readings: Matrix  # [2, columns]: the latest READING, and the ORIGIN
    levels: Cube32  # [LEVEL_FIELDS, regimes, columns]
    filters: Matrix32  # [FILTER_FIELDS, columns]
    slopes: Cube32  # [slopes + 1, slopes, monitored]: their covariance, then their estimate
    queue: Cube32  # ticks that wait to be learned from
    bank: Cube32  # [table, BANK_FIELDS, columns]
    pool: Vector  # the state of each row's kind
    findings: Annotated[np.ndarray, FINDING_STATE, 1]
    coverage: Annotated[np.ndarray, COVERAGE, 1]
    learners: Annotated[np.ndarray, LEARNER, 1]
    squares: Matrix  # without a model, [table, columns]: the mean square of each EWMA


class Calibration(NamedTuple):
    """The model's, which all assets share; without one, each asset's own."""

    thresholds: Vector  # [table]
    scales: Cube32  # [table, 3, columns]
    noise: Matrix32  # [NOISE_FIELDS, columns]


# JUDGED is set for the channels of the engines that are, and EITHER for all but the directions.
# The first three, and the row AMOUNT, repeat what the findings say.
(
    FOUND, ADOPTED, BY_BASELINE, HOLD, PRESENT, FRESH, EITHER, NEITHER, DIRECTION, HIGH, JUDGED,
    SETTLED, FLAGS,
) = range(13)  # fmt: skip
(
    STANDARD, READINGS, WITHIN, PREDICTED, PEER_SPREAD, PEER_RESIDUAL, PEER_UNSURE, EXPECTATION,
    UNSURE, STARTING, EXTRA, SPARE, OWN_LEVEL, AMOUNT, MOTION, SHARED,
) = range(16)  # fmt: skip
WORK_ROWS = SHARED + 3  # one for each energy
USUAL_LEAST, PRESENT_LEAST, PAST_LEAST, NO_LEAST = range(4)
DISTANCE, DEVIATION, OFFSET = range(3)  # shown: from the expected value, its spread, and its own
# A row of the table, at the present seconds between frames. It is tested once in so many `frames`.
PACE = record("rate cap", "frames least energy")


class Work(NamedTuple):
    """Scratch space for one frame."""

    flags: Annotated[np.ndarray, np.bool_, 2]  # [FLAGS, columns]
    row: Matrix32  # [WORK_ROWS, the most of numbers and columns]
    activity: Vector32
    context: Vector32  # what the networks see
    units: Matrix32  # [2, a hidden layer's]
    signals: Matrix32  # [SIGNALS, columns]
    variances: Matrix32  # the same shape
    sources: Cube32  # [SOURCES, 3, columns]
    gain: Cube32  # [2, slopes, monitored]
    scratch: Matrix  # [2, columns]
    paces: Annotated[np.ndarray, PACE, 1]
    tops: Vector  # [table]: each row's highest score
    least: Matrix32  # [4, columns]: the least change, for each kind of source
    tally: Matrix  # [6, columns]: what the rows say of each
    shown: Matrix32  # [3, columns]


class Scores(NamedTuple):
    status: Annotated[np.ndarray, np.uint8, 1]
    described: Cube32  # [4, frames, channels]: values, expected, spread and offset
    scores: Matrix32  # [frames, detectors], or [frames, table] when tracing
    ticks: Indices  # [ticks, 2]: the frame, and a bit for each engine at high power
    windows: Cube32  # [ticks, windows, columns]
    signals: Cube32  # when tracing, [ticks, 2 * SIGNALS + 1, columns]: values, variances, regime
    findings: Findings
