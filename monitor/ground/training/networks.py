"""The networks that read the conditions alone: of expected values, and of each signal's spread.

scikit-learn trains them, and `kernels.scoring.dense` runs them from plain arrays.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from kernels.scoring.inputs import COUNT, context_size
from kernels.tuning import FOLDS, LEAP, TAIL, UNITS, WORTH
from monitor.config import Config
from monitor.detect.columns import role
from monitor.ground.training.design import Design
from monitor.ground.training.regression import LONG_RECORD
from monitor.model import Part

RIDGES = (1e9, 1, 0.1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8)
MOST_ROWS = 8000
QUIETEST = 0.15
BATCH = 16  # signals that are worked on at a time, to spare memory


def run_network(context: np.ndarray, hidden: np.ndarray, output: np.ndarray) -> np.ndarray:
    seen = context[:, : len(hidden) - 1]
    units = np.maximum(seen @ hidden[:-1] + hidden[-1], 0)
    return np.c_[seen[:, : len(output) - 1 - units.shape[1]], units] @ output[:-1] + output[-1]


def _train(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, loss: str = "squared_error"
) -> tuple[np.ndarray, np.ndarray]:
    """The hidden and the output layer, each with its bias last."""
    rows = np.random.default_rng(seed).permutation(len(x))[:MOST_ROWS]
    mean, spread = x.mean(axis=0), np.where(x.std(axis=0) > 1e-6, x.std(axis=0), np.inf)
    net = MLPRegressor(
        loss=loss, hidden_layer_sizes=(UNITS,), alpha=0.1, batch_size=min(200, len(rows)),
        learning_rate_init=0.01, max_iter=40, tol=0, random_state=seed, warm_start=True,
    )  # fmt: skip
    inputs, targets = ((x[rows] - mean) / spread).astype("f4"), y[rows].astype("f4")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, passes in ((0.01, 30), (0.002, 10)):
            net.set_params(learning_rate_init=rate, max_iter=passes)
            net.fit(inputs, targets.squeeze(axis=1) if y.shape[1] == 1 else targets, weights[rows])
    first = net.coefs_[0] / spread[:, None]
    hidden = np.vstack([first, net.intercepts_[0] - mean @ first])
    return hidden, np.vstack([net.coefs_[1], net.intercepts_[1]])


def _visible(config: Config, design: Design, engine: int, period: float) -> dict[str, int]:
    """The features of the context that an engine may be predicted from, its own and the air's, each
    under a name that is the same for a like engine."""
    own = [config.engine_of(name) in (0, engine) or not engine for name in config.names]
    roles = [repr(role(config, name) if engine else name) for name in config.names]
    conditions = range(design.monitored, design.numbers)
    features = [(own[c], roles[c]) for c in conditions]
    for i, j, level in design.terms:
        pair = int(i), int(j)
        features.append((all(own[c] for c in pair), f"{sorted(roles[c] for c in pair)} {level}"))
    dynamic = period < LEAP and len(design.log) * design.stride >= LONG_RECORD
    cold = dynamic and bool(config.running) and len(conditions) > 0
    features += [(cold, "cold"), (cold, "very cold")]
    features += [(own[c] and dynamic, f"{roles[c]} {k}") for k in range(COUNT) for c in conditions]
    return _by_name((name, place) for place, (seen, name) in enumerate(features) if seen)


def _by_name(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    named: dict[str, int] = {}
    for name, place in sorted(pairs):
        named[f"{name} {place}" if name in named else name] = place
    return named


def _ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray, fold: np.ndarray) -> list[np.ndarray]:
    """Each fold's weights, bias last, with each target's penalty chosen on held-out rows."""
    mean, spread = x.mean(axis=0), x.std(axis=0) + 1e-6
    z = np.c_[(x - mean) / spread, np.ones(len(x))]
    weighted = z * (weights / weights.sum())[:, None]
    sums = [
        (weighted[fold != f].T @ z[fold != f], weighted[fold != f].T @ y[fold != f])
        for f in range(FOLDS)
    ]
    best, least = np.zeros((FOLDS, z.shape[1], y.shape[1])), np.full(y.shape[1], np.inf)
    for ridge in RIDGES:
        penalty = np.diag(np.r_[np.full(x.shape[1], ridge), 1e-12])
        fits = np.array([np.linalg.solve(gram + penalty, cross) for gram, cross in sums])
        error = sum(
            weights[fold == f] @ (y[fold == f] - z[fold == f] @ fits[f]) ** 2 for f in range(FOLDS)
        )
        better = error < least * WORTH**0.1
        best[..., better], least[better] = fits[..., better], np.asarray(error)[better]
    best[:, :-1] /= spread[:, None]
    best[:, -1] -= mean @ best[:, :-1]
    return list(best)


def _held_out(x: np.ndarray, fold: np.ndarray, fits: list[np.ndarray]) -> np.ndarray:
    return np.choose(fold[:, None], [x @ fit[:-1] + fit[-1] for fit in fits])


def _robust(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's scale, and each row's weight under Student's t."""
    scale = 1.48 * np.median(abs(residuals), axis=0) + 0.1 * residuals.std(axis=0) + 1e-9
    weights = 1 / (TAIL + ((residuals / scale) ** 2).mean(axis=1))
    return scale, weights / weights.mean()


def _fit_engines(
    x: np.ndarray, y: np.ndarray, fold: np.ndarray, asset: np.ndarray, curved: bool
) -> tuple[list[np.ndarray], list[tuple[np.ndarray, np.ndarray]]]:
    """For each fold: a ridge regression, and a network for as much of the rest as it predicts."""
    weights, own, counts = np.ones(len(x)), y, np.bincount(asset)[:, None]
    for _ in range(3):  # each asset's own offset is no part of the fleet's model
        fits = _ridge(x, own, weights, fold)
        left = y - (x @ np.mean(fits, axis=0)[:-1] + np.mean(fits, axis=0)[-1])
        offsets = np.array([np.bincount(asset, c) for c in left.T]).T / np.maximum(counts, 1)
        offsets = (offsets - offsets[asset].mean(axis=0))[asset]
        own, (scale, weights) = y - offsets, _robust(left - offsets)
    nets = [(np.zeros((x.shape[1] + 1, 0)), np.zeros((1, y.shape[1])))] * FOLDS
    if curved:
        nets = []
        for f, fit in enumerate(fits):
            rows = fold != f
            left = (own - x @ fit[:-1] - fit[-1])[rows] / scale
            nets.append(_train(x[rows], left.clip(-8, 8), np.sqrt(weights[rows]), f))
        guess = np.choose(fold[:, None], [run_network(x, *net) for net in nets]) * scale
        left = own - _held_out(x, fold, fits)
        share = np.clip((weights @ (guess * left)) / (weights @ guess**2 + 1e-300), 0, 1)
        share *= weights @ (left - share * guess) ** 2 < WORTH * (weights @ left**2)
        used = slice(None if share.any() else 0)
        nets = [
            (hidden[:, used], np.vstack([out[:-1][used], out[-1]]) * scale * share)
            for hidden, out in nets
        ]
    return fits, nets


def fit_means(config: Config, design: Design, period: float) -> list[Part]:
    """The network of expected values for each fold, and last the mean of them all."""
    m, size = design.monitored, context_size(design.inputs, design.monitored, design.numbers)[0]
    alike = defaultdict(list)  # engines of one kind share a model, so that its errors cancel
    for engine in sorted({config.engine_of(name) for name in config.monitored}):
        names = (name for name in config.monitored if config.engine_of(name) == engine)
        targets = _by_name((repr(role(config, name)), config.names.index(name)) for name in names)
        visible = _visible(config, design, engine, period)
        alike[*visible, *targets].append(([*visible.values()], [*targets.values()]))
    direct = np.zeros((FOLDS, size + 1, m))
    layers: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in range(FOLDS)]
    for engines in alike.values():
        xs = [design.context[:, seen].astype(float) for seen, _ in engines]
        ys = [design.features[:, own] for _, own in engines]
        assets = [design.asset * len(engines) + k for k in range(len(engines))]
        fold, curved = np.tile(design.fold, len(xs)), xs[0].size and len(xs[0]) >= LONG_RECORD
        fits, nets = _fit_engines(
            np.vstack(xs), np.vstack(ys), fold, np.hstack(assets), bool(curved)
        )
        for (seen, own), x, y in zip(engines, xs, ys, strict=True):
            for f, (fit, (hidden, output)) in enumerate(zip(fits, nets, strict=True)):
                left = (y - x @ fit[:-1] - run_network(x, hidden, output))[design.fold != f]
                direct[f][np.ix_(seen, own)] = fit[:-1]
                offset = np.median(left, axis=0) if len(engines) > 1 and len(left) else fit[-1]
                direct[f][-1, own] = offset + output[-1]
                into, out = np.zeros((size + 1, hidden.shape[1])), np.zeros((hidden.shape[1], m))
                into[[*seen, -1]], out[:, own] = hidden, output[:-1]
                layers[f].append((into, out))

    def joined(linear: np.ndarray, nets: list[tuple[np.ndarray, np.ndarray]], share: float) -> Part:
        output = np.vstack([linear[:-1], *(share * out for _, out in nets), linear[-1:]])
        hidden = np.hstack([into for into, _ in nets])
        return {"mean hidden": hidden.astype("f4"), "mean output": output.astype("f4")}

    used = np.unique(design.fold)
    everything = [net for f in used for net in layers[f]]
    parts = [joined(direct[f], layers[f], 1) for f in range(FOLDS)]
    return [*parts, joined(direct[used].mean(axis=0), everything, 1 / len(used))]


def _batches(count: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, count, BATCH)]


def _relative_sizes(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each size over its signal's usual one, or 1 where absent; and the usual ones."""
    sizes, there = abs(signals), np.isfinite(signals)
    place = (0.998 * there.sum(axis=0)).astype(int) % len(sizes)
    sizes = np.minimum(sizes, np.take_along_axis(np.sort(sizes, axis=0), place[None], 0))
    usual = np.maximum(np.nansum(sizes, axis=0) / np.maximum(there.sum(axis=0), 1), 1e-9)
    return np.where(there, sizes / usual, 1.0), usual


def _useful_share(sizes: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The share of each guessed logarithm that is likeliest under Laplace's distribution."""
    shares, guess = np.linspace(0, 1, 5), guess.clip(-TAIL, TAIL)
    gains = (sizes - share * guess - sizes * np.exp(-share * guess) for share in shares)
    return shares[np.argmax([g.clip(-TAIL, TAIL).mean(axis=0) for g in gains], axis=0)]


def fit_spreads(context: np.ndarray, signals: np.ndarray, fold: np.ndarray) -> list[Part]:
    """The network of log variances for each fold, and last the mean of them.

    Each is trained on the sizes of the signals in the half of the folds that it will not judge.
    What it says of a signal is shrunk as far as it proves wrong there.
    """
    y, usual = np.empty_like(signals), np.empty(signals.shape[1])
    for own in _batches(len(usual)):
        y[:, own], usual[own] = _relative_sizes(signals[:, own])
    live, odd = usual > 1e-9, fold % 2 == 1
    nets = [(np.zeros((context.shape[1] + 1, 0)), np.zeros((1, len(usual))))] * 2
    if min(odd.sum(), (~odd).sum()) >= LONG_RECORD // 4 and live.any() and context.shape[1] > 2:
        y = y[:, live]
        fits = [_train(context[on], y[on], np.ones(on.sum()), 0, "poisson") for on in (odd, ~odd)]
        useful = np.empty(y.shape[1])
        for own in _batches(len(useful)):
            guesses = [run_network(context, hidden, out[:, own]) for hidden, out in fits]
            useful[own] = _useful_share(y[:, own], np.choose(odd[:, None], guesses))
        if useful.any():
            nets = [(hidden, 2 * (out * useful) @ np.eye(len(usual))[live]) for hidden, out in fits]
    (first, a), (second, b) = nets
    nets.append((np.hstack([first, second]), np.vstack([a[:-1], b[:-1], a[-1] + b[-1]]) / 2))
    parts = []
    for hidden, output in nets:
        output = np.vstack([output[:-1], output[-1] + np.log(np.pi / 2 * usual**2)])
        said = (run_network(context, hidden, output[:, own]) for own in _batches(len(usual)))
        bounds = np.hstack([np.quantile(one, [QUIETEST, 1], axis=0) for one in said])
        arrays = {"spread hidden": hidden, "spread output": output, "spread bounds": bounds}
        parts.append({name: np.ascontiguousarray(a, np.float32) for name, a in arrays.items()})
    return [*(parts[f % 2] for f in range(FOLDS)), parts[-1]]


def fit_familiar(design: Design, effect: np.ndarray) -> list[Part]:
    """Where the conditions have been, for each fold and then all. Each weighs by its `effect`."""
    count, size = design.numbers - design.monitored, design.inputs - design.monitored
    envelope = np.zeros((size + 1, count), np.float32)
    envelope[range(count), range(count)] = effect
    places = design.context[:, :count] * effect

    def centres(rows: np.ndarray) -> np.ndarray:
        own = places[rows][:: 1 + rows.sum() // 2000]
        if not effect.any() or not len(own):
            return np.zeros((count + 1, 0), np.float32)
        clusters = min(UNITS, len(np.unique(own, axis=0)))
        found = KMeans(clusters, n_init=1, random_state=0).fit(own).cluster_centers_
        return np.ascontiguousarray(np.vstack([-2 * found.T, (found**2).sum(axis=1)]), np.float32)

    fits = [centres(design.fold != f) for f in range(FOLDS + 1)]
    familiar = 1.0
    if fits[-1].size:
        distances = (places @ fits[-1][:-1] + fits[-1][-1]).min(axis=1) + (places**2).sum(axis=1)
        familiar = max(float(np.quantile(distances, 0.95)), 1e-2 * float(effect @ effect))
    return [
        {"envelope": envelope, "centres": fit, "familiar": np.array([familiar])} for fit in fits
    ]
