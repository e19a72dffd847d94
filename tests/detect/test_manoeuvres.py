"""Without a model, on an engine whose conditions never rest."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.detect import statistics
from monitor.detect.pipeline import Pipeline
from tests.detect.conftest import (
    PISTON,
    altered,
    block,
    configure,
    events,
    noise,
    pinned,
    piston_flight,
    play,
    restarted,
    story,
    turns,
)

CLIMB = 520  # a row in every flight's climb
STEPS = [("OilP", -25), ("OilT", 35), ("CHT2", -60), ("EGT3", -160)]


def anomalies(found):
    return [event for event in found if event["kind"] == "anomaly"]


def test_healthy_flights_raise_nothing():
    assert events(PISTON, *map(piston_flight, range(12))) == []


@pytest.mark.parametrize(("name", "size"), STEPS)
@pytest.mark.parametrize("day", range(3))
def test_a_sudden_fault_in_the_climb_is_one_alert_for_as_long_as_it_stands(day, name, size):
    first = altered(PISTON, piston_flight(day), name, size, CLIMB)
    later = [altered(PISTON, piston_flight(day + k), name, size) for k in (1, 2)]
    found = anomalies(events(PISTON, first, *later))
    assert story(found) == [("raised", "anomaly", name)]
    assert found[0]["t"] - first.t[CLIMB] < 15
    figures = found[0]["evidence"]["channels"][name]
    assert figures["observed"] - figures["expected"] == pytest.approx(size, rel=0.3)


@pytest.mark.parametrize(("name", "size"), STEPS)
def test_it_ends_when_it_jumps_back_even_over_a_restart(name, size):
    flight = altered(PISTON, piston_flight(0), name, size, CLIMB, CLIMB + 900)
    pipeline = Pipeline(PISTON)
    found = play(pipeline, flight.cut(0, CLIMB + 100))
    found += play(restarted(pipeline, PISTON), flight.cut(CLIMB + 100, len(flight)))
    assert story(anomalies(found)) == [("raised", "anomaly", name), ("cleared", "anomaly", name)]
    assert 0 < turns(anomalies(found))[1]["t"] - flight.t[CLIMB + 900] < 60


def test_a_further_jump_at_another_power_is_news():
    flight = altered(PISTON, piston_flight(0), "OilT", -30, 300)
    found = anomalies(events(PISTON, altered(PISTON, flight, "OilT", -28, 1300)))
    news = next(event for event in found if event["t"] >= flight.t[1300])
    assert news["t"] < flight.t[1315]
    assert news["evidence"]["escalation"] > found[0]["evidence"]["escalation"]


@pytest.mark.parametrize("seconds", [20, 60, 120])
def test_a_loss_of_oil_pressure_in_the_climb_is_seen(seconds):
    flight = piston_flight(0)
    lost = -60 * np.minimum(np.arange(len(flight) - CLIMB) / seconds, 1)
    found = anomalies(events(PISTON, altered(PISTON, flight, "OilP", lost, CLIMB).cut(0, 900)))
    assert story(found) == [("raised", "anomaly", "OilP")]


@pytest.mark.parametrize("rows", [1, 2])
def test_a_spike_is_no_jump(rows):
    flight = altered(PISTON, piston_flight(0), "OilT", -100, CLIMB, CLIMB + rows)
    assert events(PISTON, flight) == []


def test_the_same_holds_for_a_log_with_a_row_every_six_seconds():
    flight = altered(PISTON, piston_flight(0), "OilT", -35, 900)
    slow = replace(flight, t=flight.t[::6], values=flight.values[::6], labels=None)
    assert story(events(PISTON, slow)) == [("raised", "anomaly", "OilT")]


def test_a_power_setting_that_rests_exactly_is_not_stuck():
    config = configure({"a": {}, "FF": {"role": "condition", "quantity": "fuel flow"}})
    flow = np.interp(np.arange(4000), [0, 200, 400, 600, 2000, 2200], [2, 5, 20, 12, 12, 3])
    assert events(config, block(np.c_[noise(4000, 1), flow[:, None]][100:])) == []


@pytest.mark.parametrize("reading", [0, np.nan])
@pytest.mark.parametrize("failed", ["FFlow", "MAP"])
def test_a_failed_condition_makes_no_manoeuvre_a_fault(failed, reading):
    flight = pinned(PISTON, piston_flight(0), failed, reading, CLIMB)
    assert anomalies(events(PISTON, flight)) == []


def test_a_dip_of_a_few_seconds_is_soon_over():
    flight = altered(PISTON, piston_flight(0), "OilP", -30, CLIMB, CLIMB + 5)
    found = events(PISTON, flight.cut(0, CLIMB + 200))
    assert story(anomalies(found)) == [
        ("raised", "anomaly", "OilP"),
        ("cleared", "anomaly", "OilP"),
    ]


@pytest.mark.parametrize("seconds", [3, 15])
def test_a_gap_over_the_onset_hides_no_jump(seconds):
    flight = altered(PISTON, piston_flight(0), "OilP", -45, CLIMB).cut(0, CLIMB + 60)
    dropout = pinned(PISTON, flight, "OilP", np.nan, CLIMB - seconds, CLIMB)
    rows = np.r_[: CLIMB - seconds, CLIMB : len(flight)]
    gap = replace(flight, t=flight.t[rows], values=flight.values[rows], labels=None)
    for one in (dropout, gap):
        assert story(anomalies(events(PISTON, one))) == [("raised", "anomaly", "OilP")]


def test_conditions_that_are_read_seldom_make_no_jumps(monkeypatch):
    monkeypatch.setattr(statistics, "TABLE", [r for r in statistics.TABLE if r.source == "jump"])
    flights = [piston_flight(day) for day in range(6)]
    for flight in flights:
        flight.values[np.arange(len(flight)) % 10 > 0, len(PISTON.monitored) :] = np.nan
    assert anomalies(events(PISTON, *flights)) == []
