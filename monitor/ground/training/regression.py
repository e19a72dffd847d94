"""The peers' model: each number from the other inputs and their lags, and the spread about that.

Every channel leaves out different features (its own, and its duplicates'), yet one inverse of
the whole Gram matrix serves them all.
"""

from itertools import chain

import numpy as np

from kernels.scoring.inputs import PEER_LAGS as LAGS
from kernels.tuning import DUPLICATE, FOLDS, PARTNERS, TAIL, WORTH
from monitor.ground.training.design import Design
from monitor.model import Part

RIDGES = (1e9, 10, 1, 0.1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8)
SPREAD_RIDGES = (1e9, 1.0, 0.1, 0.01)
LONG_RECORD = 1000  # frames; fewer get neither lags nor a varying spread
LEAST_VARIANCE = 1e-12
FOREIGN_GAIN = 2.0  # another engine must divide a held-out variance by this


def _solve_without(
    inverse: np.ndarray, targets: np.ndarray, barred: list[np.ndarray]
) -> np.ndarray:
    """For each column of targets, the least-squares weights with its barred ones held at zero."""
    weights = inverse @ targets
    for c, own in enumerate(barred):
        weights[:, c] -= inverse[:, own] @ np.linalg.solve(
            inverse[np.ix_(own, own)], weights[own, c]
        )
        weights[own, c] = 0
    return weights


def _places(barred: np.ndarray, repeats: int) -> list[np.ndarray]:
    return [np.flatnonzero(np.tile(row, repeats)) for row in barred]


def _same_quantity(design: Design) -> np.ndarray:
    """bool[numbers, numbers]. A fault shows in both, so neither may explain the other."""
    m, now = design.monitored, design.changes[:, : design.inputs]
    left = now[:, :m] - now[:, m:] @ np.linalg.lstsq(now[:, m:], now[:, :m], rcond=1e-10)[0]
    left = np.diff(left, axis=0)
    left /= np.linalg.norm(left, axis=0) + 1e-300
    same = np.eye(design.numbers, dtype=bool)
    same[:m, :m] |= abs(left.T @ left) > DUPLICATE
    return same


def _unusable(design: Design, same: np.ndarray) -> np.ndarray:
    """bool[numbers, inputs]. What stands in for a condition comes from the other conditions alone,
    or it would follow a fault, and explain it away."""
    unusable = np.pad(same, ((0, 0), (0, len(design.terms))))
    unusable[design.monitored :, : design.monitored] = True
    for place, (i, j, level) in enumerate(design.terms, design.numbers):
        if np.isnan(level):
            unusable[[int(i), int(j)], place] = True
    return unusable


def _foreign(design: Design, engines: np.ndarray) -> np.ndarray:
    """bool[numbers, inputs]: for each monitored channel of an engine, the other engines' inputs."""
    owners = np.r_[engines[: design.numbers], engines[design.terms[:, :2].astype(int)].max(axis=1)]
    own = engines[: design.numbers, None] * (np.arange(design.numbers) < design.monitored)[:, None]
    return (own > 0) & (owners > 0) & (own != owners)


class Regression:
    """Chooses each channel's flexibility by cross-validation; then fits any fold, or all.

    `engines` has each channel's. Another engine may stop, so a channel leans on one only if it has
    no siblings in `groups`, and gains much by that.
    """

    def __init__(self, design: Design, engines: np.ndarray, groups: list[list[int]]) -> None:
        self._design = design
        self._same = _same_quantity(design)
        self._unusable = _unusable(design, self._same)
        self._bounds = np.quantile(design.activity, [0.002, 0.998], axis=0)
        activity = np.clip(design.activity, *self._bounds)
        self._activity_centre, self._activity_scale = (
            activity.mean(axis=0),
            activity.std(axis=0) + 1e-6,
        )
        activity = (activity - self._activity_centre) / self._activity_scale
        self._activity = activity = np.c_[activity, np.ones(len(activity))]
        everything, weights = np.ones(len(activity), bool), np.ones(len(activity))
        for _ in range(2):  # the second time, noisy and wild rows count for less
            self._choose_ridges(weights)
            squares = self._residuals(design.changes, self._weights()) ** 2
            variance = np.exp(
                self._activity @ self._spread(squares, everything, np.full(design.numbers, 0.1))
            )
            noise = (TAIL * variance + squares) / np.median(variance, axis=0)
            weights = 1 / noise[:, : design.monitored].mean(axis=1)
        self._choose_inputs(weights, _foreign(design, engines), [*chain(*groups)])
        self._choose_spread_ridges(self._residuals(design.changes, self._weights()) ** 2)

    def _residuals(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return features[:, : self._design.numbers] - features @ weights

    def _ridge(self, gram: np.ndarray, ridge: float, lags: int, channels: np.ndarray) -> np.ndarray:
        width = self._design.inputs * (1 + lags)
        inverse = np.linalg.inv(gram[:width, :width] + ridge * np.eye(width))
        weights = np.zeros((len(gram), len(channels)))
        barred = _places(self._unusable[channels], 1 + lags)
        weights[:width] = _solve_without(inverse, gram[:width, channels], barred)
        return weights

    def _choose_ridges(self, row_weights: np.ndarray) -> np.ndarray:
        """Returns each channel's held-out error."""
        design, channels = self._design, np.arange(self._design.numbers)
        roots = np.sqrt(row_weights / row_weights.sum())[:, None]
        folds = [design.changes[design.fold == f] * roots[design.fold == f] for f in range(FOLDS)]
        self._grams = [rows.T @ rows for rows in folds]
        total, least = sum(self._grams), np.full(design.numbers, np.inf)
        self._choices = np.zeros((design.numbers, 2))
        now = design.changes[:, : design.numbers]
        independent = ((now[10:] - now[:-10]) ** 2).sum(axis=0) / (20 * now.var(axis=0) + 1e-300)
        first_worth = WORTH**3 * np.exp(-6 / np.maximum(independent, 1))  # what chance gains
        lagged = len(roots) * design.stride >= max(LONG_RECORD, 4 * design.inputs * LAGS)
        for lags in (0, LAGS) if lagged else (0,):
            for ridge in RIDGES[bool(lags) :]:
                error = sum(
                    (
                        self._residuals(rows, self._ridge(total - gram, ridge, lags, channels)) ** 2
                    ).sum(axis=0)
                    for rows, gram in zip(folds, self._grams, strict=True)
                )
                worth = np.where(self._choices[:, 1] < lags, WORTH, WORTH**0.1)
                better = error < least * np.where(
                    self._choices[:, 0] == RIDGES[0], first_worth, worth
                )
                least[better], self._choices[better] = np.asarray(error)[better], (ridge, lags)
        return least

    def _choose_inputs(
        self, row_weights: np.ndarray, foreign: np.ndarray, members: list[int]
    ) -> None:
        error, barred = self._choose_ridges(row_weights), self._unusable
        if foreign.any():
            self._unusable = barred | foreign
            alone = self._choose_ridges(row_weights) < FOREIGN_GAIN * error
            alone[members] = True
            self._unusable = barred | (foreign & alone[:, None])
            self._choose_ridges(row_weights)

    def _weights(self, fold: int | None = None) -> np.ndarray:
        gram = np.sum([gram for f, gram in enumerate(self._grams) if f != fold], axis=0)
        weights = np.zeros((len(gram), self._design.numbers))
        for choice in np.unique(self._choices, axis=0):
            channels = np.flatnonzero((self._choices == choice).all(axis=1))
            weights[:, channels] = self._ridge(gram, choice[0], int(choice[1]), channels)
        return weights

    def _spread(self, squares: np.ndarray, rows: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """Weights for the logarithm of the variance, by the likelihood of Student's t."""
        activity, squares, numbers = (
            self._activity[rows],
            squares[rows] + LEAST_VARIANCE,
            self._design.numbers,
        )
        weights = np.zeros((activity.shape[1], numbers))
        weights[-1] = np.log(np.minimum(squares, np.quantile(squares, 0.95, axis=0)).mean(axis=0))
        least = weights[-1] - 6
        gram, penalised = activity.T @ activity / len(activity), np.r_[np.ones(len(weights) - 1), 0]
        for ridge in np.unique(ridges[ridges < SPREAD_RIDGES[0]]):
            channels = np.flatnonzero(ridges == ridge)
            inverse, barred = (
                np.linalg.inv(gram + np.diag(ridge * penalised)),
                _places(self._same[channels], LAGS),
            )
            own, observed = weights[:, channels], squares[:, channels]
            for _ in range(10):
                ratio = observed / np.exp(np.maximum(activity @ own, least[channels]))
                slope = activity.T @ ((TAIL + 1) * ratio / (TAIL + ratio) - 1) / len(activity)
                own += _solve_without(inverse, slope - ridge * penalised[:, None] * own, barred)
            weights[:, channels] = own
        return weights

    def _choose_spread_ridges(self, squares: np.ndarray) -> None:
        numbers, half = self._design.numbers, self._design.fold % 2 == 0
        self._spread_ridges, least = np.full(numbers, SPREAD_RIDGES[0]), np.full(numbers, np.inf)
        if half.all() or not half.any() or len(half) * self._design.stride < LONG_RECORD:
            return
        for ridge in SPREAD_RIDGES:
            loss = np.zeros(numbers)
            for rows in (half, ~half):
                logarithm = self._activity[~rows] @ self._spread(
                    squares, rows, np.full(numbers, ridge)
                )
                tails = (TAIL + 1) * np.log1p(squares[~rows] / np.exp(logarithm) / TAIL)
                loss += (logarithm + tails).sum(axis=0) / 2 / len(half)
            better = (loss < least + np.log(WORTH) / 5) & (
                (np.median(squares, axis=0) > 1e-4 * squares.mean(axis=0)) | np.isinf(least)
            )
            least[better], self._spread_ridges[better] = loss[better], ridge

    def fit(self, fold: int | None = None) -> Part:
        """The model's arrays, from all rows but a fold's."""
        design, m = self._design, self._design.monitored
        rows = (
            design.fold != fold if (design.fold != fold).any() else np.ones(len(design.fold), bool)
        )
        weights = self._weights(fold)
        spread = self._spread(
            self._residuals(design.changes, weights) ** 2, rows, self._spread_ridges
        )[:, :m]
        residuals = self._residuals(design.features, weights)
        intercept = np.median(residuals[rows], axis=0)
        spread[:-1] /= self._activity_scale[:, None]
        spread[-1] -= self._activity_centre @ spread[:-1]
        by_lag = weights.reshape(1 + LAGS, design.inputs, -1)
        effect = np.maximum(abs(by_lag[0]), abs(by_lag.sum(axis=0)))[:, :m]
        behind = design.features[rows].reshape(-1, 1 + LAGS, design.inputs)
        doubt = [
            ((behind[:, 1 + k] - behind[:, 0]) @ by_lag[1 + k]).var(axis=0) for k in range(LAGS)
        ]
        importance = np.where(self._same, -1, abs(by_lag).sum(axis=0)[: design.numbers])[:, :m]
        count = min(PARTNERS, design.numbers - self._same.sum(axis=0).max())
        arrays = {
            "peers": np.vstack([weights if self._choices[:, 1].any() else by_lag[0], intercept]),
            "peer spread": spread if spread[:-1].any() else spread[-1:],
            "activity bounds": self._bounds,
            "coupling": effect**2,
            "lag doubt": np.array(doubt)[:, :m],
        }
        return {name: np.ascontiguousarray(a, np.float32) for name, a in arrays.items()} | {
            "partners": np.ascontiguousarray(
                np.argsort(-importance, axis=0, kind="stable")[:count]
            ),
            "error": residuals.var(axis=0),
        }
