"""What every statistic must do. A new row of the table is tested here without a line more."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from kernels.detectors.table import DETECTORS, TABLE
from monitor.detect import statistics
from monitor.detect.pipeline import Pipeline
from monitor.ground.training import train
from tests.detect.conftest import (
    WEARING,
    block,
    configure,
    events,
    life,
    noise,
    play,
    raised,
    restarted,
    story,
)

CHANNELS = {"a": {}, "b": {}, "c": {}, "power": {"role": "condition", "quantity": "throttle"}}
CONFIG = configure(CHANNELS)
RATE, DAY = 2, 86400  # two rows in a frame, so that it has a scatter
CASES = [
    pytest.param(row, modelled, id=f"{row.name} {'with' if modelled else 'without'} a model")
    for row in TABLE
    for modelled in (True, False)
    if row.model in (None, modelled)
]


def flight(day, seconds=3600, asset="e"):
    """White noise. The power is low for the first third, and has no effect."""
    t = np.arange(RATE * seconds) / RATE
    values = noise(len(t), 4, seed=day)
    values[: len(t) // 3, 3] -= 70
    return replace(block(values, DAY * day + t, asset=asset), new_log=True)


@pytest.fixture(scope="module")
def white_model():
    return train(CONFIG, [flight(day, asset=f"fleet{day // 4}") for day in range(28)])[0]


def faulty(source):
    """Flights of which the last have the kind of fault that a source is there to show."""
    if source in ("low flight", "high flight"):
        logs, first, start = [flight(100 + day, 600) for day in range(40)], 32, 0
    elif source in ("baseline", "low power", "high power"):
        logs, first, start = [flight(100 + day, 1500) for day in range(4)], 3, 0
    else:
        logs, first, start = [flight(100)], 0, RATE * 3000
    for log in logs[first:]:
        t = log.t[start:]
        log.values[start:, 1] += {
            "band": 3 * np.sin(t / 10),
            "difference": 3 * (noise(len(t), 1)[:, 0] - 100),
            "scatter": 4 * (-1.0) ** np.arange(len(t)),
        }.get(source, 6)
    return logs, logs[first].t[start]


def without_forest(model, **changes):
    return replace(model, parts={"detection": model.parts["detection"] | changes})


@pytest.fixture
def alone(request, monkeypatch):
    """Gives the model, if any, with which one row is the only one that runs."""

    def isolate(row, modelled):
        if not modelled:
            monkeypatch.setattr(statistics, "TABLE", (row,))
            return None
        model = request.getfixturevalue("wear_model" if row.wear else "white_model")
        part = model.parts["detection"]
        own = [name == row.name for name, *_ in part["table"]]
        return without_forest(model, thresholds=np.where(own, part["thresholds"], np.inf))

    return isolate


def assert_fires_and_survives_restarts(config, model, detector, logs, onset):
    wanted = events(config, *logs, model=model)
    first = next(event for event in wanted if event["t"] >= onset)
    assert first["state"] == "raised" and (first["channels"] == ["b"] or config is WEARING)
    assert list(first["evidence"]["detectors"]) == [detector]
    pipeline, found = Pipeline(config, model), []
    for log in logs:
        cuts = np.searchsorted(log.t, [onset - 100, first["t"] - 1.5, first["t"] + 5]).tolist()
        for start, stop in zip([0, *cuts], [*cuts, len(log)], strict=True):
            if start < stop:
                found += play(pipeline, log.cut(start, stop))
                pipeline = restarted(pipeline, config, model) if stop < len(log) else pipeline
    assert found == wanted


@pytest.mark.parametrize(("row", "modelled"), CASES)
def test_a_row_fires_alone_and_survives_restarts(alone, row, modelled):
    config, logs, onset = CONFIG, *faulty(row.source)
    if row.source == "jump" and not modelled:
        config = configure(CHANNELS | {"b": {"least_change": 1.5}})
    if row.wear:
        config, logs, onset = WEARING, [replace(life(99, 400, 0.004), asset="e")], 1e6
    assert_fires_and_survives_restarts(config, alone(row, modelled), row.detector, logs, onset)


def test_the_forest_fires_alone_and_survives_restarts(white_model):
    config = configure(CHANNELS, detectors={"off": [d for d in DETECTORS if d != "rfad"]})
    assert_fires_and_survives_restarts(config, white_model, "rfad", *faulty("level"))


@pytest.mark.parametrize("modelled", [True, False])
@pytest.mark.parametrize("fresh", [True, False], ids=["fresh assets", "one asset"])
def test_the_budget_holds(white_model, modelled, fresh):
    hours, pipeline, count = 100, Pipeline(CONFIG, white_model if modelled else None), 0
    for day in range(1000, 1000 + hours):
        count += len(raised(play(pipeline, flight(day, asset=f"e{day * fresh}"))))
    assert count <= stats.poisson.ppf(0.9, hours / 10)


@pytest.mark.parametrize("modelled", [True, False])
@pytest.mark.parametrize("off", DETECTORS)
def test_turning_one_detector_off_changes_no_other(white_model, modelled, off):
    def scores(config):
        pipeline = Pipeline(config, white_model if modelled else None)
        return np.concatenate([pipeline.process(flight(day, 1500)).scores for day in (50, 51)])

    every, fewer = scores(CONFIG), scores(configure(CHANNELS, detectors={"off": [off]}))
    others = np.array(DETECTORS) != off
    assert np.isnan(fewer[:, ~others]).all()
    np.testing.assert_array_equal(fewer[:, others], every[:, others])


SCRIPT = """import pickle, sys
from monitor.detect.pipeline import Pipeline
config, model, logs = pickle.load(sys.stdin.buffer)
pipeline = Pipeline(config, model)
done = [*map(pipeline.process, logs), pipeline.finish("e")]
pickle.dump([(one.scores, one.events) for one in done], sys.stdout.buffer)"""


@pytest.mark.parametrize("modelled", [True, False])
def test_plain_python_agrees_with_the_compiled_kernels(white_model, modelled):
    rank = {} if modelled else {"rank": {"past": 20, "now": 5, "offset": 0}}
    config, log = configure(CHANNELS, detectors=rank), flight(60, 420)
    log.values[-80:, 1] += 6
    log.values[: len(log) // 3, 3] += 70
    model = white_model if modelled else None
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=pickle.dumps((config, model, [log])),
        stdout=subprocess.PIPE,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        check=True,
    )
    (scores, found), _ = pickle.loads(ran.stdout)
    compiled = Pipeline(config, model).process(log)
    assert story(found) == story(compiled.events) == [("raised", "anomaly", "b")]
    assert found[0]["t"] == compiled.events[0]["t"]
    np.testing.assert_allclose(scores, compiled.scores, atol=0.02, rtol=0.01)


def only(detector, channels="abc", **rank):
    off = [other for other in DETECTORS if other != detector]
    return configure(channels, detectors={"off": off, "rank": rank})


def test_the_rank_test_starts_afresh_with_other_windows():
    values, pipeline = noise(4000), Pipeline(only("rank"))
    values[3500:, 0] += 6
    play(pipeline, block(values).cut(0, 2000))
    after = restarted(pipeline, only("rank", now=4)).process(block(values).cut(2000, 4000))
    assert story(after.events) == [("raised", "anomaly", "a")] and after.events[0]["t"] > 3500
    assert np.nanmax(after.scores) < 1.5  # no four ranks of 104 say more


def test_t2_goes_on_learning_when_a_channel_is_added():
    values, pipeline = noise(6000), Pipeline(only("t2", "bc"))
    values[:, 0] = values[:, 1] + 0.2 * (values[:, 0] - 100)
    values[5000:, 0] = 200 - values[5000:, 0]
    play(pipeline, block(values[:1000, 1:]))
    found = play(restarted(pipeline, only("t2")), block(values).cut(1000, 6000))
    assert 5000 < found[0]["t"] < 5100


def test_a_checkpoint_does_not_override_a_new_models_covariance(white_model):
    old = white_model.parts["detection"]["covariances"]
    wider = without_forest(white_model, covariances={name: 9 * c for name, c in old.items()})
    pipeline = Pipeline(CONFIG, without_forest(white_model))
    play(pipeline, flight(70, 600))
    kept, fresh = (
        one.process(flight(71, 600)).scores[:, DETECTORS.index("t2")]
        for one in (restarted(pipeline, CONFIG, wider), Pipeline(CONFIG, wider))
    )
    usual = pipeline.process(flight(71, 600)).scores[:, DETECTORS.index("t2")]
    assert np.nanmax(kept) == pytest.approx(np.nanmax(fresh), abs=0.02)
    assert np.nanmax(kept) < np.nanmax(usual) / 2


def test_without_a_model_the_budget_is_a_hundred_samples_at_least():
    made = block(noise(500), DAY * np.arange(500))
    short, floor, long = (
        Pipeline(configure("abc", alerts={"false_alert_every": every})).process(made).scores
        for every in ("10 h", "100 samples", "1000 samples")
    )
    np.testing.assert_array_equal(short, floor)
    assert np.nanmean(long[:, 0]) < np.nanmean(floor[:, 0])
