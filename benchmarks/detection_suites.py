"""The five detection suites: their data, their injected faults and their measures."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import poisson

from benchmarks.diagnosis import ONSET, PERIOD, UNSEEN

SAME_NEWS = 60  # rows; events closer than this are one interruption
LONG_ALERT = 1800  # rows in a false alert that count as another
# Each kind of sensor's step, in the log's units, and its time constant in seconds.
FAULTS = {"EGT": (60, 10), "CHT": (20, 30), "OilP": (-6, 5), "OilT": (12, 60)}


@dataclass
class Verdict:
    raised: np.ndarray  # rows
    news: np.ndarray  # rows at which an alert was raised or updated
    open: np.ndarray  # bool[rows]
    blamed: dict[int, list[str]] | None = None  # a peer names no channel


@dataclass(eq=False)
class Case:
    rows: pd.DataFrame
    window: range | None = None  # the rows in which its fault must be reported
    channel: str | None = None
    twin: "Case | None" = None  # the same stream, healthy
    faulty: np.ndarray | None = None  # bool[rows]
    verdict: Verdict = field(init=False)


@dataclass
class Trial:
    healthy: list[pd.DataFrame]
    cases: list[Case]
    period: float
    budget: str
    conditions: list[str] = field(default_factory=list)
    gate: dict[str, float] = field(default_factory=dict)  # each channel's least value


@dataclass
class Suite:
    trials: list[Trial]
    measure: Callable[[list[Case]], tuple[float, float]]  # the merit, and the false alerts
    allowed: float

    @property
    def cases(self) -> list[Case]:
        return [case for trial in self.trials for case in trial.cases]


def false_alerts(cases: list[Case]) -> int:
    count = 0
    for verdict in (case.verdict for case in cases if case.window is None):
        late = verdict.news[np.diff(verdict.news, prepend=-np.inf) > SAME_NEWS]
        count += len(np.union1d(verdict.raised, late)) + int(verdict.open.sum()) // LONG_ALERT
    return count


def first_report(case: Case) -> int | None:
    """The first news in the window that names the channel, and that the twin did not have too."""
    echoes = case.twin.verdict.news if case.twin else np.zeros(0)
    for row in case.verdict.news.tolist():
        named = case.verdict.blamed is None or case.channel in case.verdict.blamed[row][:3]
        if row in (case.window or ()) and named and not (abs(echoes - row) <= SAME_NEWS).any():
            return row
    return None


def caught(cases: list[Case]) -> tuple[float, float]:
    found = [first_report(case) is not None for case in cases if case.window]
    return 100 * float(np.mean(found)), false_alerts(cases)


def warning(cases: list[Case]) -> tuple[float, float]:
    leads = [
        len(case.rows) - case.verdict.raised[0]
        if len(case.verdict.raised) and case.verdict.raised[0] in case.window
        else 0
        for case in cases
        if case.window
    ]
    return float(np.median(leads)), false_alerts(cases)


def _pooled(cases: list[Case]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([c.verdict.open for c in cases]), np.concatenate(
        [c.faulty for c in cases]
    )


def coverage(cases: list[Case]) -> tuple[float, float]:
    alert, faulty = _pooled(cases)
    return 100 * alert[faulty].mean(), 100 * alert[~faulty].mean()


def f1(cases: list[Case]) -> tuple[float, float]:
    alert, faulty = _pooled(cases)
    return 200 * (alert & faulty).sum() / (alert.sum() + faulty.sum()), coverage(cases)[1]


def _on_budget(trials: list[Trial], rows_between: int) -> float:
    """The false alerts that a detector exactly on budget stays within, 19 times in 20."""
    rows = sum(len(case.rows) for trial in trials for case in trial.cases if case.window is None)
    return poisson.ppf(0.95, rows / rows_between)


def _inject(healthy: Case, rng: np.random.Generator, drift: bool) -> Case:
    channel = str(rng.choice([name for name in healthy.rows if re.search("|".join(FAULTS), name)]))
    size, lag = next(fault for kind, fault in FAULTS.items() if kind in channel)
    size *= rng.choice([-1, 1]) if "EGT" in channel else 1
    flying = healthy.rows.IAS.to_numpy() > 55
    starts = np.flatnonzero(flying[:-900] & flying[900:])
    onset = int(rng.choice(starts[starts > starts[0] + 300]))
    window = range(onset, onset + (900 if drift else 300))
    rows = healthy.rows.iloc[: window.stop + SAME_NEWS].copy()
    age = np.arange(len(rows) - onset)
    rows.loc[onset:, channel] += (
        size * (2 * np.minimum(age / 600, 1) if drift else 1 - np.exp(-age / lag))
    ).round(2)
    return Case(rows, window, channel, healthy)


def flights(data: Path, rng: np.random.Generator) -> Suite:
    trials = []
    for airframe in sorted({path.name.split("_")[0] for path in data.glob("flights/*.csv*")}):
        logs = [pd.read_csv(path) for path in sorted(data.glob(f"flights/{airframe}_*.csv*"))]
        conditions = list(logs[0].filter(regex="RPM|FFlow|MAP|^IAS|OAT|AltMSL"))
        logs = [log[[*log.filter(regex="|".join(FAULTS)), *conditions]] for log in logs]
        gate = {"IAS": 55.0} | {name: 500.0 for name in conditions if "RPM" in name}
        for fold in range(3):
            cases = [Case(log) for log in logs[fold::3]]
            cases += [_inject(case, rng, k % 2 == 1) for case in cases for k in range(10)]
            others = [log for i, log in enumerate(logs) if i % 3 != fold]
            trials.append(Trial(others, cases, 1, "10 h", conditions, gate))
    return Suite(trials, caught, _on_budget(trials, 36000))


def _ageless(engines: list[pd.DataFrame], rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    """For each engine, 200 of the fleet's early flights, moved to that engine's level."""
    early = pd.concat([engine[:30] for engine in engines], ignore_index=True)
    sensors, owner = early.filter(regex=r"^s\d"), early.index // 30
    levels = (
        (sensors - sensors.groupby(early.altitude.round()).transform("mean"))
        .groupby(owner)
        .mean()
        .to_numpy()
    )
    decimals = {
        name: next(d for d in range(9) if x.round(d).equals(x)) for name, x in sensors.items()
    }
    for level in levels:
        donors = rng.choice(len(early), 200, replace=False)
        rows = early.iloc[donors].reset_index(drop=True)
        yield rows.assign(**(rows[sensors.columns] + level - levels[owner[donors]]).round(decimals))


def turbofan(data: Path, rng: np.random.Generator) -> Suite:
    conditions, trials = ["altitude", "mach", "throttle"], []
    names = [*conditions, *(f"s{i}" for i in range(1, 22))]
    for path in sorted(data.glob("turbofan/train_*")):
        table = pd.read_csv(path, sep=r"\s+", names=["unit", "cycle", *names])
        engines = [rows[names].reset_index(drop=True) for _, rows in table.groupby("unit")]
        cases = [Case(engine, range(30, len(engine))) for engine in engines[1::2]]
        cases += map(Case, _ageless(engines[1::2], rng))
        trials.append(
            Trial([e[:40] for e in engines[::2]], cases, 21600, "1000 samples", conditions)
        )
    return Suite(trials, warning, _on_budget(trials, 1000))


def plant(data: Path, rng: np.random.Generator) -> Suite:
    healthy, cases = [], []
    for path in sorted([*data.glob("plant/d00.dat*"), *data.glob("plant/d??_te.dat*")]):
        fault, values = int(path.name[1:3]), np.loadtxt(path)
        rows = pd.DataFrame(values.T if len(values) == 52 else values).rename(
            columns=lambda c: f"x{c + 1}"
        )
        if fault:
            rows = rows[:ONSET] if fault in UNSEEN else rows
            cases.append(Case(rows, faulty=np.arange(len(rows)) >= ONSET))
        else:
            healthy.append(rows)
    return Suite([Trial(healthy, cases, PERIOD, "1000 samples")], coverage, 2)


def pump(data: Path, rng: np.random.Generator) -> Suite:
    trials = []
    for path in sorted(data.glob("pump/*.csv*")):
        table = pd.read_csv(path, sep=";")
        case = Case(table.iloc[400:, 1:9], faulty=table.anomaly.to_numpy()[400:] > 0)
        trials.append(Trial([table.iloc[:400, 1:9]], [case], 1, "30 min"))
    return Suite(trials, f1, 13.55)


def _ugly(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    white = rng.standard_normal((6, rows))
    fat = white[1] * rng.choice([1, 3, 10], rows, p=[0.495, 0.495, 0.01])
    channels = {
        "white": white[0],
        "fat": fat / fat.std(),
        "ar5": lfilter([0.75**0.5], [1, -0.5], white[2]),
        "ar9": lfilter([0.19**0.5], [1, -0.9], white[3]),
        "coarse": (white[4] / 2).round() * 2,
        "gappy": np.where(rng.random(rows) < 0.3, np.nan, white[5]),
    }
    return (pd.DataFrame(channels) + 700).round(3)


def noise(data: Path, rng: np.random.Generator) -> Suite:
    cases = [Case(_ugly(36000, rng)) for _ in range(10)]
    for channel in list(cases[0].rows) * 10:
        onset = int(rng.integers(2400, 3600))
        rows = _ugly(onset + 180, rng)
        rows.loc[onset:, channel] += rng.choice([-2, 2])
        cases.append(Case(rows, range(onset, onset + 120), channel))
    trials = [Trial([], cases, 1, "10 h")]
    return Suite(trials, caught, _on_budget(trials, 36000))


SUITES = {suite.__name__: suite for suite in (flights, turbofan, plant, pump, noise)}
