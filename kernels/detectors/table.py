"""The table of statistics. A model stores the rows that it was calibrated for."""

from kernels.detectors import cusum, ewma, rank, t2
from kernels.detectors.statistic import Statistic

TABLE = (
    Statistic("shift.mid", ewma, "past", 50, 6, 6),
    Statistic("shift.slow", ewma, "past", 130, 20, 12),
    Statistic("shift.jump", ewma, "jump", 8, 3, 4),
    Statistic("shift.sudden", ewma, "jump", 3, 3, 1, model=False),
    Statistic("shift.level", ewma, "level", 12, 6, 2, model=None),
    Statistic("shift.cusum", cusum, "level", 0, 1, 4, model=False),
    Statistic("drift.level", ewma, "level", 100, 30, 2, model=None),
    Statistic("drift.wear", ewma, "level", 100, 36, 40, wear=True),
    Statistic("drift.baseline", ewma, "baseline", 60, 10, 2),
    Statistic("drift.low", ewma, "low power", 900, 100, 2),
    Statistic("drift.high", ewma, "high power", 900, 100, 2),
    Statistic("oscillation", ewma, "band", 300, 40, 2),
    Statistic("noise", ewma, "difference", 180, 30, 2),
    Statistic("noise.scatter", ewma, "scatter", 120, 30, 1),
    Statistic("rank", rank, "level", 5, 1, 2, model=False),
    Statistic("rank.past", rank, "past", 5, 1, 2),
    Statistic("rank.high", rank, "high power", 10, 1, 1, every=15),
    Statistic("rank.flights", rank, "high flight", 0, 1, 1, windows=(20, 5, 0)),
    Statistic("t2.frame", t2, "level", 0, 1, 1, model=False),
    Statistic("t2", t2, "level", 20, 2, 2, every=10),
    Statistic("t2.past", t2, "past", 20, 4, 2, every=10),
    Statistic("t2.flights", t2, "high flight", 0, 1, 1),
)
KINDS = tuple(dict.fromkeys(row.kind for row in TABLE))
# In the order of the columns of scores. The forest is the second stage's.
DETECTORS = tuple(
    dict.fromkeys(["shift", "rank", "t2", "drift", "rfad", *(r.detector for r in TABLE)])
)
FOREST_SHARE = 2
