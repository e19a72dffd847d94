"""Where the first stage keeps each of its numbers. Changing this changes the checkpoint format."""

from typing import NamedTuple

import numpy as np

VERSION = 1


class Plan(NamedTuple):
    """What all assets share: the configuration and the model. Never written to."""

    settings: np.ndarray  # [SETTINGS]
    spec: np.ndarray  # [SPEC_ROWS, channels]
    terms: np.ndarray  # [terms, 3]: two columns to multiply, or a column and a category's value
    weights: np.ndarray  # [(1 + lags) * inputs + 1, numbers]: the expected values
    spread: np.ndarray  # [spread features + 1, numbers]: the logarithm of their variance
    spread_bounds: np.ndarray  # [2, spread features]: the range seen in training
    envelope: np.ndarray  # [unmonitored inputs + 1, axes]: the familiar map into a unit ball
    coupling: np.ndarray  # [numbers, numbers]: squared effect of a row's input on each column
    lag_doubt: np.ndarray  # [lags, numbers]: the variance that an unknown past adds
    partners: np.ndarray  # int64[slopes - 2, monitored]: the inputs whose slopes an asset learns
    directions: np.ndarray  # [directions, monitored]: the ways in which assets wear, or differ
    rank_table: np.ndarray


class Asset(NamedTuple):
    """What one asset remembers."""

    own: np.ndarray  # [OWN]
    recent: np.ndarray  # [3, RECENT_MESSAGES]: seq, t and a fingerprint of the values
    channel: np.ndarray  # [CHANNEL_ROWS, channels]
    inputs: np.ndarray  # [INPUT_ROWS, inputs], standardised
    bank: np.ndarray  # [BANK_FIELDS, STATISTICS, monitored]
    joint: np.ndarray  # [JOINT_FIELDS, JOINTS]
    slopes: np.ndarray  # [slopes + 1, slopes, monitored]: their covariance, then their estimate
    ring: np.ndarray  # with a model, rows that await learning; without, the warm-up's readings
    rank: np.ndarray
    hotelling: np.ndarray  # [2, ...]: of single rows, and of smoothed ones


class Work(NamedTuple):
    """Scratch space for one row."""

    row: np.ndarray  # [WORK_ROWS, channels]
    activity: np.ndarray  # [spread features]
    gain: np.ndarray  # [2, slopes, monitored]
    hold: np.ndarray  # bool[monitored]


# A row's status
WATCHING, LEARNING, GATED, REJECTED = range(4)

# Plan.settings. Of the budget's two forms, one is zero.
SELF_TAUGHT, BUDGET_SECONDS, BUDGET_SAMPLES, SETTLE_ROWS, RANK_SIDE, RANK_LEAST = range(6)
ENABLED = 6  # a flag for each statistic, then for each joint one

# Plan.spec
LIMIT_MIN, LIMIT_MAX, RANGE_MIN, RANGE_MAX, GATE_MIN, GATE_MAX, RESOLUTION, SPEC_ROWS = range(8)

# Asset.own
(
    COUNTER, SAMPLES, DUPLICATES, BAD_TIMES, LOST, BAD_VALUES, STATUS,
    LAST_T, PERIOD, ODD_T, LAST_SEQ, ODD_SEQ,
    SETTLING, LAST_OPEN_T, FLIGHT_ROWS, JUDGED_ROWS, SPIKED, REPLACED,
    SLOTS, BUCKET_ROWS, SLOWEST, GRADUATED, BRIDGES, BRIDGE_ROWS, REJOINED,
    LAG_TRUST,  # one for each lag
) = range(26)  # fmt: skip
LAG_SPANS = (8.0, 40.0, 200.0)
OWN = LAG_TRUST + len(LAG_SPANS)
RECENT_MESSAGES = 256

# Asset.inputs: now, through each lag, and then the last two and the median of all three
BEFORE, EARLIER, STEADY, INPUT_ROWS = range(1 + len(LAG_SPANS), 5 + len(LAG_SPANS))

# Asset.channel
(
    # Readings and the sensor's health
    LAST, READINGS, ABSENT_RUN, SAME_RUN, BAD_RUN, GOOD_RUN, SINCE_READING, USUAL_GAP,
    ABSENT_LIMIT, SAME_LIMIT, CHANGED_T, GOOD_T, SENSOR_FAULT, SENSOR_ONSET, SENSOR_VALUE,
    GATE_OPEN,
    # Hard limits
    EXCEEDED, PEAK, LIMIT_ONSET, LIMIT_END, INSIDE_RUN, WELL_INSIDE_RUN, INSIDE_NEEDED,
    # Units. Everything below is in standard units: (reading - CENTRE) / SCALE
    CENTRE, SCALE, LOWEST, HIGHEST, COUNT, QUIET, DOUBT, LINGERING,
    # The asset's baseline over flights, and its level in this one
    BASE, BASE_VARIANCE, FLIGHT_VARIANCE, FLIGHTS, LEVEL, LEVEL_VARIANCE, LEVEL_ROWS,
    LEVEL_OLD, LEVEL_OLDER, WIDTH, WANDER,
    # The recent past
    TYPICAL_VARIANCE, SLOPE_VARIANCE, PAST_SUM, PAST_WEIGHT, PRIMED, ROUGHNESS, ROUGH_SLOTS,
    # The step test
    MEMORY, PREVIOUS, STEP_UP, STEP_DOWN,
    # The anomaly finding
    FOUND, FOUND_SIZE, FOUND_PEAK, FOUND_ONSET, OVER_RUN, CALM_RUN, CALM_NEEDED, SEEN_EXPECTED,
    # Learning without a model. The last two have a bucket for committed, older and newer rows.
    LONGEST_SAME, WARM_ROWS, CONDITION_MEAN, CONDITION_SQUARES, DEPARTED_RUN, SEEN, TAUGHT,
) = range(68)  # fmt: skip
LAG_PRODUCT = TAUGHT + 3
EXPECTED_LAGS = LAG_PRODUCT + 3  # one for each lag
CHANNEL_ROWS = EXPECTED_LAGS + len(LAG_SPANS)

# The statistics kept for each monitored channel, by what they compare "now" with.
RANK, STEP = range(2)
SHIFT_FAST, SHIFT_MID, SHIFT_SLOW = range(2, 5)  # the recent past, under the asset's own slopes
INSTANT, LEVEL_FAST, LEVEL_MID, LEVEL_SLOW, LEVEL_SLOWEST = range(5, 10)  # this flight's level
CARRIED = 10  # the baseline that earlier flights, or the fleet, gave
STATISTICS = 11
SPANS = (10.0, 10.0, 12.0, 36.0, 130.0, 1.0, 4.0, 12.0, 36.0, 100.0, 36.0)

# Asset.bank. Z is standard normal on white noise, Z / NORMAL is on this channel's noise, and
# Z * SENSITIVITY is the score: 1 at the threshold, and always 0 for a statistic that is off.
SUM, WEIGHT, SQUARES, Z, SINCE, NORMAL, SENSITIVITY, TAUGHT_SQUARES = range(8)
BANK_FIELDS = TAUGHT_SQUARES + 3

# The statistics of all channels together, and the rows of Asset.joint
T2, SMOOTH_T2, DIRECTED = range(3)
JOINTS = 3
SETTINGS = ENABLED + STATISTICS + JOINTS
JOINT_SOURCES = (INSTANT, LEVEL_MID, LEVEL_SLOW)
(
    JOINT_Z, JOINT_SENSITIVITY, JOINT_SINCE, JOINT_OVER_RUN, JOINT_CALM_RUN, JOINT_ROWS,
    JOINT_ONSET, JOINT_CALM_NEEDED, JOINT_PEAK, JOINT_FIELDS,
) = range(10)  # fmt: skip

# Which detector each statistic reports as: shift, rank, t2, drift or rfad.
DETECTOR_OF = (1, 0, 0, 0, 0, 0, 0, 0, 3, 3, 3, 2, 2, 3, 4)
VOTES = STATISTICS + JOINTS  # the forest's, which the second stage judges

# Work.row
(
    READING,  # in its own units; NaN if absent, invalid or from a failed sensor
    PREDICTED, VARIANCE, RESIDUAL, DEVIATION, PRECISION, RECENT_RESIDUAL, RECENT_PRECISION,
    UNKNOWN,  # how far absent inputs may have moved it
    BAND, SCORE, VALUE, VALUE_PRECISION, VECTOR, WORK_ROWS,
) = range(15)  # fmt: skip

# The columns of a finding. A finding is reported when it starts and ends, and every REFRESH rows
# between, so that the second stage needs no history.
ROW, KIND, CHANNEL, PHASE, ONSET, STRENGTH, OBSERVED, EXPECTED, DETAIL, FINDING_FIELDS = range(10)
LIMIT, STUCK, DROPOUT, OUT_OF_RANGE, ANOMALY, JOINT, FOREST = range(1, 8)
ENDED, FADING, FIRM = range(3)
REFRESH = 16
