"""Every tuned constant of detection, with its unit and its reason.

The spans and budget shares of the statistics are in `kernels/detectors/table.py`, and what is
known of engines is in `monitor/knowledge/`.
"""

# Time
TICK = 5.0  # s: slow work is done this often; engine temperatures say nothing new sooner
SETTLE = 10.0  # s: for a gate, a stream or a sensor to be believed after it changes
LEAP = 60.0  # s: a longer step of the clock may be a bad stamp; slower data are snapshots
FLIGHT_GAP = 1200.0  # s: no engine stands this long within a flight
LEAST_FRAMES = 3  # frames: a fault outlasts this many, and an outlier does not

# Readings
GARBAGE = 1e3  # times the largest reading so far: no engine does that
QUIET_TIME = 30.0  # s: no shorter silence is a dropout, and no shorter calm ends an exceedance
LONG_TIME = 600.0  # s: to wait for a first reading, for an engine to warm, or for a relapse
RUN_FACTOR = 8.0  # times the longest healthy gap or run of equal readings: far beyond chance
LIMIT_MARGIN = 0.02  # of a limit: any closer is still hovering at it
UNMOVED = 0.25  # of a reading: a stopping engine's pressure and exhaust fall by more in seconds
WITNESSES = 0.8  # share of an engine's channels that must look alive to overrule its gate
AT_POWER = 3.0  # times the running gate, over a minute: above any taxi before a planned stop

# Residuals
LAGS = (8.0, 40.0, 200.0, 800.0)  # s: probes, exhaust, cylinder heads and oil follow this slowly
BAND = (4.0, 25.0)  # s: the band-pass for oscillation; the longer is also a jump's past
OUTLIER = 5.0  # standard deviations: a reading beyond them teaches nothing
MOST_STRANGE = 9.0  # times the variance: unfamiliar conditions dull the detectors, never blind
MOTION_ERROR = 0.2  # of how far an expected value has just moved: an engine's lags vary as much
COUNT_NOISE = 0.3  # counts: the standard deviation of rounding to a count
FLAT_COUNTS = 2.0  # counts: the least change of a flat channel, whose last digit may flicker

# References
LEARNING_TIME = 3600.0  # s: a level is then held, so that drift is not absorbed
LEARNING_FRAMES = 200  # frames: the same, for slow data
BASE_FLIGHTS = 8  # flights: the baseline is then held, as more would barely sharpen it
BASE_STEP = 1.5  # standard deviations: the most that a flight teaches, so creep is not absorbed
PAST_DELAY = 160.0  # s: the recent past ends here, so that an onset is judged before it is learned
PAST_MEMORY = 2000.0  # s: the recent past forgets over a stage of a flight
SLOPE_PRIOR = 0.3  # residual variances: how far an engine's slopes stray from the fleet's
WARM_UP = 64  # frames: without a model, the least that says what a channel's noise is
COOLED = 0.15  # of a group's highest reading: further below it is low power, or a start

# Statistics
DEVIATIONS = 4.0  # standard deviations that a least change counts for, and a healthy peak too
STEEPNESS = 8.0  # a score is whole at 8/7 least changes, and rises to that without a step
T2_FLOOR = (0.02, 0.1)  # variances left to a column, as duplicates exist; and to a peers' residual
T2_PRIOR = 1000.0  # values that the fleet's covariance counts for: about a flight of ticks
T2_WEIGHT = 8000.0  # values after which an asset's covariance is held, so wear is not absorbed
MOST_WHITENING = 0.5  # of the last value, taken from a rank test's input: more would erase a step
CUSUM_STEP = 2.0  # standard deviations: the least step that stands out of wandering noise
MOST_CAUTION = 30.0  # times a threshold: however little is known, a gross fault still counts
LEAST_BUDGET = 100.0  # frames: a budget in hours must not mean an alert on every flight

# Findings
ONE_FRAME = 0.45  # of a threshold: what is left of a lone outlier once it could count
CALM = 0.25  # of a threshold: a change is dated from when its score was last below this
RELEASE = 0.7  # of a threshold: hysteresis, so that a score near it does not chatter
PROOF = 4.0  # log-odds of health against the fault, that end a finding
PROOF_TIME = 16.0  # s: the least time in which they can be gathered; also between reports

# Alerts
TOGETHER = 60.0  # s: evidence that begins this close has one cause
WORSE = 2.0  # times the size last told: much worse, and so news
GRAVE = 3.0  # least changes, or thresholds where there is none: worth a caution
SURE = 0.6  # probability at which a diagnosis replaces another

# Training
FOLDS = 4  # each fold's model then sees most of the data
FITTED_PEAKS = 12  # the fewest peaks that say how a tail falls
CENSORED = 0.2  # share of those that count only as high, since a log may be unhealthy
AIMS = (0.125, 0.9)  # shares of the budget to spend: the shorter the record, the less sure the rate
WORTH = 0.9  # a more flexible fit must cut the held-out error to this share
TAIL = 5.0  # degrees of freedom of real residuals, for robust fits
WANDER_TAILS = (40.0, 10.0)  # the same for their means; and where no least change is known
YOUNG_SPREAD = 0.6  # the least null deviation of wear: young engines lie close to their own level
ALIKE = 0.8  # correlation of their residuals at which unnamed channels form a group
DUPLICATE = 0.995  # correlation of their changes at which two channels are one quantity
PARTNERS = 8  # inputs whose slopes an asset learns for each channel: a six's siblings, and two
UNITS = 24  # in a network's hidden layer: enough for a peak in the mixture curve
STRETCH = 3.0  # the most that RFAD's trees widen the healthy cloud, so its vote has room to rise
