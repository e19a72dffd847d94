"""Engines whose level differs from flight to flight, partly with the weather."""

import numpy as np
import pytest

from monitor.detect.pipeline import Pipeline
from monitor.ground.training import train
from tests.detect.conftest import altered, block, configure, events, story

CONFIG = configure({"a": {}, "b": {}, "c": {}, "weather": {"role": "condition"}})
DAY = 86400


def flight(day, rows=1500):
    rng = np.random.default_rng(day)
    weather = rng.uniform(0, 25)
    readings = 600 + 2 * weather + rng.normal(0, 3, 3) + rng.normal(0, 4, (rows, 3))
    made = block(np.c_[readings, rng.normal(weather, 0.2, rows)], day * DAY + np.arange(rows))
    made.new_log = True
    return made


@pytest.fixture(scope="module")
def model():
    return train(CONFIG, [flight(day) for day in range(12)])[0]


def test_weather_that_is_steady_in_a_flight_is_not_taken_for_noise(model):
    logs = [*map(flight, range(100, 106)), altered(CONFIG, flight(106), "b", 60)]
    assert story(events(CONFIG, *logs, model=model))[-1] == ("raised", "anomaly", "b")


@pytest.mark.parametrize("first", [100, 120, 140])
def test_an_alert_lasts_over_flights_and_clears_after_the_repair(model, first):
    logs = [flight(first + day) for day in range(7)]
    logs[2] = altered(CONFIG, logs[2], "b", 50, 800)
    logs[3:5] = [altered(CONFIG, log, "b", 50) for log in logs[3:5]]
    pipeline = Pipeline(CONFIG, model)
    found = [story(pipeline.process(log).events) for log in logs]
    assert found[2:6] == [[("raised", "anomaly", "b")], [], [], [("cleared", "anomaly", "b")]]


def test_a_lay_up_hides_no_fault_when_a_sample_is_a_flight():
    rng, config = np.random.default_rng(0), configure("abc")

    def life(name):
        return block(
            rng.normal(0, 3, 3) + rng.normal(0, 2, (200, 3)), np.arange(200) * DAY, asset=name
        )

    model, report = train(config, [life(f"h{i}") for i in range(15)])
    assert not report.suspects  # although the default budget is shorter than a sample
    faulty = altered(config, life("new"), "b", 25, 150)
    faulty.t[150:] += 60 * DAY
    assert story(events(config, faulty, model=model))[-1] == ("raised", "anomaly", "b")


def test_a_flat_channel_may_move_by_one_count_but_not_by_many():
    config = configure("ab")

    def log(seed):
        return block(np.c_[np.random.default_rng(seed).normal(50, 1, 2000), np.full(2000, 28)])

    model = train(config, [log(seed) for seed in range(4)])[0]
    assert events(config, altered(config, log(9), "b", 1, 1000), model=model) == []
    found = events(config, altered(config, log(9), "b", 10, 1000), model=model)
    assert story(found) == [("raised", "anomaly", "b")]
