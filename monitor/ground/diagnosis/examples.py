"""Training examples: the labelled rows as recorded, and as they might have gone another time.

A few runs show a fault at one size, on one asset, beginning at one moment. Copies of them vary all
three, by way of the healthy rows' own deviations, before the features are computed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from monitor.detect.diagnosis.features import Deviations, Tracker
from monitor.ground.diagnosis.runs import Run, episodes, stretches

EXAMPLES = 16_000  # in all, shared equally among the labels
MOST_PER_LABEL = 2500
COPIES = 4  # of each log, the first as recorded
LEAD_IN = 60  # healthy rows before a copy
ONSET = 40  # rows after a splice that count as the start of a fault
ONSET_SHARE = 0.2  # of the examples
SIZE = 0.25  # standard deviation of the logarithm of a copy's fault size
ABSORBED = 0.25  # of the copies, those in which the asset's baseline has absorbed the fault
NOISE, WANDER = 0.4, 1.5  # healthy deviations added to a copy: as they are, and smoothed


@dataclass
class Examples:
    features: np.ndarray  # float32[examples, candidates]
    rows: np.ndarray  # the labelled row behind each, counted through all the runs; sorted
    recorded: np.ndarray  # bool: is it that row as recorded?


class Variations:
    def __init__(self, healthy: np.ndarray, source: Deviations, rng: np.random.Generator) -> None:
        self.healthy, self.rng = healthy, rng
        self.residuals = source.residuals
        self.numbers = slice(source.residuals.stop)  # a category's flags are left as they are

    def excerpt(self, count: int) -> np.ndarray:
        """Consecutive healthy rows, half the time mirrored."""
        start = self.rng.integers(len(self.healthy))
        rows = self.healthy.take(np.arange(start, start + count), axis=0, mode="wrap")
        rows[:, self.numbers] *= self.rng.choice([-1, 1])
        return rows

    def vary(self, rows: np.ndarray, faulty: np.ndarray) -> np.ndarray:
        """LEAD_IN healthy rows, then `rows` with another size of fault and other noise."""
        copy = np.concatenate([self.excerpt(LEAD_IN), rows])
        size = np.exp(SIZE * self.rng.standard_normal())
        copy[LEAD_IN:, self.numbers] *= np.where(faulty, size, self.rng.choice([-1, 1]))[:, None]
        if self.rng.random() < ABSORBED:
            copy[:, self.residuals] = self.excerpt(len(copy))[:, self.residuals]
        noise, slow = (np.nan_to_num(self.excerpt(len(copy))[:, self.numbers]) for _ in range(2))
        copy[:, self.numbers] += NOISE * noise + WANDER * lfilter([0.1], [1, -0.9], slow, axis=0)
        return copy


def make_examples(
    runs: Sequence[Run],
    deviations: np.ndarray,
    source: Deviations,
    tracker: Tracker,
    rng: np.random.Generator,
) -> Examples:
    usable = np.concatenate([run.usable for run in runs])
    origin = np.flatnonzero(usable)  # other rows leave no trace in the features
    every_truth = np.concatenate([run.truth for run in runs])
    truth = every_truth[usable]
    log = np.repeat(np.arange(len(runs)), [len(run.truth) for run in runs])[usable]
    rows = deviations[usable]
    variations = Variations(rows[truth == 0], source, rng)

    features, taken, recorded = [], [], []
    for start, stop, wanted, varied in _plan(truth, log, episodes(runs)[usable], rng):
        copy = rows[start:stop]
        if varied:
            copy = variations.vary(copy, truth[start:stop] != 0)
        marks = np.concatenate([np.zeros(len(copy) - len(wanted), bool), wanted])
        features.append(tracker(tracker.new_state(), copy, np.ones(len(copy), bool), marks))
        taken.append(origin[start:stop][wanted])
        recorded.append(np.full(len(taken[-1]), not varied))
    behind = np.concatenate(taken)
    order = _balance(every_truth[behind])
    order = order[np.argsort(behind[order], kind="stable")]
    return Examples(np.concatenate(features)[order], behind[order], np.concatenate(recorded)[order])


def _balance(truth: np.ndarray) -> np.ndarray:
    """Every example, with those of rare labels repeated, so that each label is as likely."""
    counts = np.bincount(truth)
    repeats = (np.resize(np.flatnonzero(truth == k), counts.max()) for k in range(len(counts)))
    return np.concatenate(list(repeats))


def _plan(
    truth: np.ndarray, log: np.ndarray, episode: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[int, int, np.ndarray, bool]]:
    """Stretches of rows to run: start, stop, the rows to keep, and whether to vary them."""
    labels = range(truth.max() + 1)
    quota = min(EXAMPLES // len(labels), MOST_PER_LABEL)
    rows_of = [np.flatnonzero(truth == label) for label in labels]
    for copy in range(COPIES):
        wanted = np.zeros(len(truth), bool)
        for rows in rows_of:
            wanted[rng.permutation(rows)[: int(quota * (1 - ONSET_SHARE) / COPIES)]] = True
        for start, stop in stretches(log):
            if wanted[start:stop].any():
                yield start, stop, wanted[start:stop], copy > 0

    spans = np.array([*stretches(episode)])
    for label, rows in zip(labels, rows_of, strict=True):
        own = spans[truth[spans[:, 0]] == label]
        left = min(int(quota * ONSET_SHARE), len(rows))
        while left > 0:
            start, stop = own[rng.integers(len(own))]
            if label == 0 or rng.random() < 0.5:  # a fault may also arrive fully grown
                start = rng.integers(start, stop)
            stop = min(stop, start + ONSET)
            wanted = np.arange(stop - start) % 2 == rng.integers(min(2, stop - start))
            left -= wanted.sum()
            yield start, stop, wanted, True
