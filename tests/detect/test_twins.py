"""The first stage's kernels against slow, obvious twins."""

from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from kernels import findings as of
from kernels import tuning
from kernels.detectors import cusum, ewma, rank, t2
from kernels.detectors import statistic as at
from kernels.detectors.table import KINDS, TABLE
from kernels.intake.state import NOISE
from kernels.lanes import LANES, lanes, padded
from kernels.records import records
from kernels.scoring import blame, dense, slopes, state
from kernels.scoring.self_calibration import caution, rare_deviate, smoothed_correlation
from monitor.detect import statistics
from monitor.detect.first_stage import FirstStage
from monitor.detect.intake import Intake
from tests.detect.conftest import block, configure, noise

COLUMNS, WINDOWS, PHI = 3, (30, 5, 2), 0.3


def test_frames_are_means_of_each_second_and_slow_channels_are_carried():
    rng = np.random.default_rng(0)
    t = np.concatenate([s + np.r_[0, np.sort(rng.uniform(0, 0.9, 8))] for s in range(200)])
    values = noise(len(t), 2)
    values[rng.random(len(t)) < 0.3, 0] = np.nan
    values[np.arange(len(t)) % 27 != 4, 1] = np.nan
    intake = Intake(configure("ab"))
    framed = intake.take(intake.new_state(), block(values, t))
    assert len(framed.frames) == 199
    for second in range(12, 199):
        own = values[t // 1 == second, 0]
        own, slow = own[~np.isnan(own)], values[t < second + 1, 1]
        assert framed.frames["t"][second] == t[t < second + 1][-1]
        assert framed.data[second, 0] == pytest.approx([own.mean(), slow[~np.isnan(slow)][-1]])
        assert framed.data[second, NOISE, 0] == pytest.approx(np.mean(np.diff(own) ** 2) / 2)


@pytest.mark.parametrize("lasting", [0, 5, 20])
def test_exceedances(lasting):
    rng, wanted = np.random.default_rng(lasting), []
    x = np.concatenate(
        [np.r_[rng.uniform(111, 150, rng.integers(1, 40)), [90] * 40] for _ in range(30)]
    )
    for beyond, run in groupby(range(len(x)), lambda row: x[row] > 110):
        if beyond and len(rows := list(run)) > lasting:
            end = rows[-1] + tuning.QUIET_TIME
            wanted.append((rows[0], rows[lasting], end, x[rows].max(), len(rows) - 1))
    intake = Intake(configure({"a": {"limits": {"max": 110, "for": lasting}}}), period=1)
    lines = intake.take(intake.new_state(), block(x)).findings
    found = [
        (end.onset, lines["t"][lines["onset"] == end.onset][0], end.t, end.observed, end.amount)
        for end in lines[lines["phase"] == of.ENDED]
    ]
    assert len(wanted) > 10 and found == wanted


def plain_ewma(x):
    """A mean over ten frames, in deviations of white noise."""
    return (
        abs(lfilter([1], [1, -0.9], x, axis=0))
        / np.sqrt(np.cumsum(0.81 ** np.arange(len(x))))[:, None]
    )


def plain_cusum(x):
    """The best log-odds of a step, over every start since the reading was last low."""
    x, step, z = x.clip(-cusum.CLIP, cusum.CLIP), tuning.CUSUM_STEP, np.zeros(x.shape)
    for (now, c), _ in np.ndenumerate(x):
        for y in (np.r_[0, x[: now + 1, c]], -np.r_[0, x[: now + 1, c]]):
            innovations = y[1:] - PHI * y[:-1]
            for start in range(now, -1, -1):
                if max(y[start], y[start + 1]) <= 0:
                    break
                for first in (step, step * (1 - PHI)):  # its first value may have been missed
                    means = np.r_[first, np.full(now - start, step * (1 - PHI))]
                    odds = means @ (innovations[start:] - means / 2) / (1 - PHI**2)
                    z[now, c] = max(z[now, c], np.sqrt(2 * np.clip(odds, 0, cusum.MOST)))
    return z


def plain_rank(x):
    (past, now, offset), z = WINDOWS, np.full(x.shape, np.nan)
    whitened = lfilter([1, -PHI], [1], x, axis=0)
    for end in range(past + now + offset, len(x) + 1):
        recent, earlier = whitened[end - now : end], whitened[: end - now - offset][-past:]
        up, down = (
            stats.mannwhitneyu(recent, earlier, alternative=side, method="exact").pvalue
            for side in ("greater", "less")
        )
        z[end - 1] = stats.norm.isf(np.where(x[end - 1] > 0, up, down))
    return np.where(z > 1, z, np.nan)


def plain_t2(x):
    """The highest over the columns, as it goes to one of them."""
    covariance, weight, z = np.eye(COLUMNS), tuning.T2_PRIOR, []
    for row in x:
        z.append(stats.norm.isf(stats.chi2.sf(row @ np.linalg.solve(covariance, row), COLUMNS)))
        covariance += (np.outer(row, row) - covariance) / (weight := weight + 1)
    return np.maximum(z, 0)


TWINS = {ewma: plain_ewma, cusum: plain_cusum, rank: plain_rank, t2: plain_t2}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_each_kind_of_statistic(kind):
    x = noise(70, COLUMNS) - 100
    x[55:, 1] += 2.5
    setup = at.Setup(COLUMNS, WINDOWS, 0, np.eye(COLUMNS))
    own, table = kind.new_state(setup), kind.constants(setup)
    bank = padded(np.zeros((len(at.BANK_FIELDS), COLUMNS), np.float32))
    scale = padded(np.array([[1], [1], [PHI]], np.float32).repeat(COLUMNS, axis=1), 1)
    yes, found = padded(np.ones(COLUMNS, bool)), []
    no, least = np.zeros_like(yes), np.zeros_like(bank[0])
    frame = at.Frame(kind is rank, False, 1.0, no, no, yes, yes, yes, np.zeros((2, len(yes))))
    for row in x:
        source = np.array([padded(row), yes, no], np.float32)
        ewma.smooth(bank, source, scale, least, 0.1 if kind is ewma else 1.0, np.inf, np.inf, True)
        kind.score(0.0, bank, scale, own, table, frame)
        kind.learn(bank, own, frame)
        found.append(bank[at.Z, :COLUMNS].copy())
    wanted = TWINS[kind](x)
    found = np.max(found, axis=1) if wanted.ndim == 1 else np.array(found)
    assert np.nanmax(wanted) > 2.5
    np.testing.assert_allclose(found[~np.isnan(wanted)], wanted[~np.isnan(wanted)], atol=0.05)


@pytest.mark.parametrize("direct", [0, 7])
def test_a_network(direct):
    rng = np.random.default_rng(0)
    features, hidden = rng.normal(size=7), rng.normal(size=(8, 5))
    output, out = rng.normal(size=(direct + 6, 3)), np.zeros(LANES)
    dense.network(features, *dense.padded_network(hidden, output), np.zeros(LANES), out)
    units = np.maximum(np.r_[features, 1] @ hidden, 0)
    np.testing.assert_allclose(out[:3], np.r_[features[:direct], units, 1] @ output)


def test_the_slopes_are_a_kalman_filter():
    rng, count, variance = np.random.default_rng(0), 3, 0.25
    own, noises = np.zeros((count + 1, count, LANES)), np.ones((state.NOISE_FIELDS, LANES))
    covariance, estimate = np.eye(count) * 2, np.zeros(count)
    own[:count, :, 0] = covariance
    plan = SimpleNamespace(partners=np.zeros((1, LANES), int))
    flags = np.zeros((state.FLAGS, LANES), bool)
    work = SimpleNamespace(gain=np.zeros((2, count, LANES)), flags=flags)
    for _ in range(200):
        u = np.r_[1, rng.normal(size=2)]
        y, slot = u @ [0.5, -1, 2] + rng.normal(0, 0.5), np.zeros((slopes.QUEUE_ROWS, LANES))
        rows = [slopes.SUM, slopes.WEIGHT, slopes.PREDICTED, slopes.INPUTS]
        slot[rows, 0] = y / variance, 1 / variance, *u[1:]
        slopes._learn(plan, noises, own, work, slot, tuning.TICK, lanes(0))
        gain = covariance @ u / (u @ covariance @ u + variance)
        rate, prior = tuning.TICK / tuning.PAST_MEMORY, tuning.SLOPE_PRIOR
        drift = np.r_[variance * rate**2, prior * rate * (np.diag(covariance)[1:] < prior)]
        estimate += gain * (y - u @ estimate)
        covariance += np.diag(drift) - np.outer(gain, u @ covariance)
    np.testing.assert_allclose(own[:, :, 0], np.vstack([covariance, estimate]), atol=1e-9)
    assert estimate == pytest.approx([0.5, -1, 2], abs=0.3)


def test_a_finding_begins_when_its_score_lasts_and_ends_when_health_is_proved(monkeypatch):
    monkeypatch.setattr(statistics, "TABLE", [row for row in TABLE if row.name == "shift.level"])
    x = noise(26000, 1)
    for k, start in enumerate(range(8000, 25000, 1500)):
        x[start : start + (2, 5, 40, 300)[k % 4]] += 30 * (-1) ** k
    stage = FirstStage(configure("a"))
    scored = stage.process(block(x))
    memory = stage.snapshot("e")["scoring"]["noise"]["fields"][""][state.MEMORY, 0]
    lines, spread = scored.findings, float(scored.spread[-1, 0])
    begun = lines[np.unique(lines["onset"], return_index=True)[1]]
    sizes = zip(begun["proof_size"] / spread, begun["amount"] / spread, strict=True)
    wanted, run, size, amount, proof = [], 0, 0.0, 0.0, 0.0
    for t, score, error in zip(scored.t, scored.scores[:, 0], scored.residuals[:, 0], strict=True):
        if not size:
            run = run + 1 if score >= 1 else 0
            if run == tuning.LEAST_FRAMES:
                (size, amount), proof, run = next(sizes), 0.0, 0
                wanted.append(t)
            continue
        odds = size * (size / 2 - error) / memory
        odds = np.clip(odds, -tuning.PROOF, tuning.PROOF / tuning.PROOF_TIME)
        returned = score >= 1 and abs(error) > max(1, tuning.CALM * abs(amount))
        proof = 0.0 if returned else max(proof + odds, 0.0)
        if not proof:
            amount += (error - amount) / min(t - wanted[-1] + 1, 2 * tuning.BAND[1])
            size *= max(amount / size / tuning.DEVIATIONS, 1)
        if proof >= tuning.PROOF:
            size = 0.0
            wanted.append(t)
    found = sorted([*begun["t"], *lines["t"][lines["phase"] == of.ENDED]])
    assert len(wanted) >= 16 and found == wanted


@pytest.mark.parametrize("tests", [1e3, 1e6, 1e10])
def test_thresholds_without_a_model(tests):
    z = stats.norm.isf(1 / tests)
    assert rare_deviate(tests) == pytest.approx(z, abs=0.05)
    for freedom in (10, 30, 1000):
        assert z * caution(z, freedom) == pytest.approx(stats.t.isf(1 / tests, freedom), rel=0.05)


@pytest.mark.parametrize("phi", [0, 0.8, 0.95])
def test_the_correlation_of_a_smoothed_channel(phi):
    response = lfilter([1], np.convolve([1, -phi], [1, -0.8]), np.arange(1000) == 0)
    wanted = response[5:] @ response[:-5] / (response @ response)
    assert smoothed_correlation(phi, 0.8, 5) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(("moved", "coupling", "blamed"), [(6, 1, 0), (1, 1, 1), (6, 0.01, 1)])
def test_a_channel_that_seems_to_leave_its_peers_yields_to_one_that_moved(moved, coupling, blamed):
    rows = records(at.ROW, 2, smooths=1, source=[at.PAST, at.LEVEL])
    bank, flags = np.zeros((2, len(at.BANK_FIELDS), 2)), np.zeros((state.FLAGS, 2), bool)
    bank[:, at.WEIGHT], flags[state.PRESENT] = 1, True
    bank[0, at.TOTAL, 1], bank[1, [at.TOTAL, at.RAW], 0] = -3, moved
    settings = records(state.SETTINGS, monitored=2)
    plan = SimpleNamespace(table=rows, settings=settings, coupling=coupling * (1 - np.eye(2)))
    work = SimpleNamespace(flags=flags, tally=np.zeros((6, 2)))
    assert blame.true_cause(plan, SimpleNamespace(bank=bank), work, 1) == blamed
