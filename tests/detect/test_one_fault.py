"""A fault raises no second alert on another channel, and does not clear on the model's errors."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.daemon_rig import channels, healthy
from kernels.detectors import statistic
from kernels.scoring.blame import _most_moved
from monitor.config import parse_config
from monitor.detect.pipeline import Pipeline
from monitor.ground.training import train
from tests.detect.conftest import (
    PISTON,
    altered,
    block,
    configure,
    events,
    pinned,
    piston_flight,
    play,
    restarted,
    story,
    turns,
)

EIGHT = parse_config(channels(8) | {"alerts": {"false_alert_every": "10000 h"}})
LONE = configure({"CHT": {"quantity": "cht", "unit": "degF"}}, detectors={"off": ["rfad"]})


@pytest.fixture(scope="module")
def models():
    logs = [block(healthy(2000, 8, k), asset=f"fleet{k}") for k in range(8)]
    return [train(EIGHT, half)[0] for half in (logs[:4], logs[4:])]


def run(seed):
    return block(healthy(6000, 8, 100 + seed))


@pytest.mark.parametrize("seed", range(4))
def test_the_first_frames_of_a_huge_fault_do_not_spoil_the_level(models, seed):
    flight = altered(EIGHT, run(seed), "c003", -5000, 400, 550)
    found = events(EIGHT, flight, model=models[0])
    assert story(found) == [("raised", "anomaly", "c003"), ("cleared", "anomaly", "c003")]


@pytest.mark.parametrize("seed", range(4))
def test_a_level_that_was_learned_under_a_fault_is_learned_again(models, seed):
    flight = altered(EIGHT, run(seed), "c004", -500, 500, 2000)
    flight = altered(EIGHT, flight, "c004", -100, 990, 2000)  # too late to be told
    pipeline = Pipeline(EIGHT, models[0])
    found = play(pipeline, flight.cut(0, 1000))
    found += play(restarted(pipeline, EIGHT, models[1]), flight.cut(1000, 6000))
    assert story(found) == [("raised", "anomaly", "c004"), ("cleared", "anomaly", "c004")]


@pytest.mark.parametrize(("day", "name", "size"), [(14, "OilT", 45), (3, "OilP", -30)])
def test_a_faulty_channel_that_drops_out_and_returns_moves_no_other(piston_model, day, name, size):
    flight = altered(PISTON, piston_flight(day), name, size, 1200)
    found = events(PISTON, pinned(PISTON, flight, name, np.nan, 1500, 1700), model=piston_model)
    assert story(e for e in found if e["kind"] == "anomaly") == [("raised", "anomaly", name)]


@pytest.mark.parametrize("row", [200, 700])
def test_a_log_that_begins_with_the_engine_running_is_no_jump_from_the_last(piston_model, row):
    late = replace(piston_flight(1).cut(row, 2800), new_log=True)
    assert events(PISTON, piston_flight(0), late, model=piston_model) == []


def wandering(day, rows=5000):
    """A cylinder head that strays for minutes from anything that could be expected of it."""
    rng = np.random.default_rng(day)
    strayed = lfilter([1], [1, -0.995], rng.normal(0, 1.5, rows + 1000))[1000:]
    made = block(350 + strayed, day * 86400 + np.arange(rows))
    made.new_log = True
    return made


@pytest.fixture(scope="module")
def lone_model():
    return train(LONE, [wandering(day) for day in range(8)])[0]


@pytest.mark.parametrize("day", range(20, 26))
def test_a_fault_outlasts_errors_of_the_model_that_are_as_large(lone_model, day):
    standing = altered(LONE, wandering(day), "CHT", 100, 1000)
    dipped = altered(LONE, standing, "CHT", -90 * np.hanning(400), 4000, 4400)
    assert story(events(LONE, dipped, model=lone_model)) == [("raised", "anomaly", "CHT")]


@pytest.mark.parametrize("day", range(20, 23))
def test_yet_it_clears_promptly_when_it_jumps_back(lone_model, day):
    flight = altered(LONE, wandering(day), "CHT", 150, 1000, 4000)
    _, cleared = turns(events(LONE, flight, model=lone_model))
    assert 0 < cleared["t"] - flight.t[4000] < 60


def test_a_probe_that_fails_every_few_minutes_is_one_alert(lone_model):
    flight = wandering(20)
    for start in range(1000, 4000, 400):
        flight = altered(LONE, flight, "CHT", -200, start, start + 12)
    found = story(events(LONE, flight, model=lone_model))
    assert found == [("raised", "anomaly", "CHT"), ("cleared", "anomaly", "CHT")]


@pytest.mark.parametrize(
    ("moved", "blamed"), [([-9, 0.5], 0), ([-9, 9], 0), ([0.3, 12], 1), ([0.3, -12], 0)]
)
def test_a_direction_does_not_blame_a_channel_that_stood_still(moved, blamed):
    """A loss of oil is looked for against the other engine, whose pressure may rise instead."""
    weights, signs = [-1, 1], [-1, 0]
    plan = SimpleNamespace(directions=np.array([[weights, signs]]))
    plan.settings = [SimpleNamespace(blamable=2)]
    bank = np.ones((len(statistic.BANK_FIELDS), 2), np.float32)
    bank[statistic.TOTAL] = bank[statistic.RAW] = moved
    assert _most_moved(plan, bank, 0) == blamed
