from dataclasses import replace

import numpy as np
import pytest

from kernels.tuning import MOST_STRANGE
from monitor.config import parse_config
from monitor.demo.simulator import CONFIG, fly
from monitor.detect.first_stage import FirstStage
from monitor.detect.pipeline import Pipeline
from monitor.detect.scored import WATCHING
from monitor.ground.training import train
from monitor.samples import category_number
from tests.detect.conftest import (
    CRUISE,
    PISTON,
    altered,
    block,
    configure,
    events,
    noise,
    pinned,
    piston_flight,
    story,
)


def flights(count, asset="new"):
    return [fly(900 + i, 1800, asset=asset) for i in range(count)]


def test_unseen_healthy_engines_are_quiet_and_inside_their_band(engine, model):
    pipeline = Pipeline(engine, model)
    judged = [pipeline.process(fly(500 + i, 1800, asset=f"new{i % 5}")) for i in range(40)]
    assert sum(e["state"] == "raised" for one in judged for e in one.events) <= 5  # 95% for 20 h
    last = judged[-1].scored
    assert np.nanstd(last.residuals[last.status == WATCHING]) == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize(("name", "size"), [("EGT", 30), ("EGT", -300), ("N2", 3), ("T3", 60)])
def test_a_step_is_blamed_on_its_own_channel_alone(engine, model, name, size):
    found = events(engine, altered(engine, flights(1)[0], name, size, 700), model=model)
    assert story(found) == [("raised", "anomaly", name)]
    assert {event["channels"][0] for event in found} == {name}
    assert 690 <= found[0]["onset"] <= 702 < found[0]["t"] < 730
    figures = found[-1]["evidence"]["channels"][name]
    assert figures["observed"] - figures["expected"] == pytest.approx(size, rel=0.4)


def test_a_fault_that_begins_between_flights_is_caught_and_stays(engine, model):
    logs = flights(8)
    logs[5:] = [altered(engine, log, "EGT", 40) for log in logs[5:]]
    pipeline = Pipeline(engine, model)
    found = [story(pipeline.process(log).events) for log in logs]
    assert found == [[]] * 5 + [[("raised", "anomaly", "EGT")], [], []]


def test_a_reset_clears_the_alert_and_learns_the_new_level(engine, model):
    pipeline, (first, second) = Pipeline(engine, model), flights(2)
    raised = pipeline.process(altered(engine, first, "EGT", 15, 700)).events[0]
    (cleared,) = pipeline.reset("new").events
    assert (cleared["id"], cleared["state"]) == (raised["id"], "cleared")
    assert pipeline.process(altered(engine, second, "EGT", 15)).events == []


@pytest.mark.parametrize("lost", [["N2"], ["Throttle"], ["N1", "N2", "FuelFlow"]])
def test_a_lost_input_does_not_spoil_its_neighbours(engine, model, lost):
    flight = flights(1)[0]
    for name in lost:
        flight = altered(engine, flight, name, np.nan, 500)
    found = events(engine, flight, model=model)
    assert {event["kind"] for event in found} == {"sensor"}
    assert set(found[-1]["channels"]) == set(lost)
    found = events(engine, altered(engine, flight, "Vibration", 3, 800), model=model)
    assert ("raised", "anomaly", "Vibration") in story(found)


def test_a_second_fault_does_not_join_the_first(engine, model):
    flight = altered(engine, altered(engine, flights(1)[0], "EGT", 80, 600), "OilPressure", 40, 800)
    found = events(engine, flight, model=model)
    assert story(found) == [("raised", "anomaly", "EGT"), ("raised", "anomaly", "OilPressure")]


@pytest.mark.parametrize("name", ["EGT", "N2", "Throttle"])
def test_a_lone_outlier_raises_nothing(engine, model, name):
    flight = altered(engine, flights(1)[0], name, -1e6, 700, 701)
    assert events(engine, flight, model=model) == []


def test_a_gap_in_the_data_raises_nothing(engine, model):
    flight = flights(1)[0]
    assert events(engine, flight.cut(0, 300), flight.cut(600, 1800), model=model) == []


def test_a_category_that_training_never_saw_is_evidence():
    config = configure({"a": {}, "b": {}, "valve": {"type": "category"}})
    values, number = noise(2000), category_number("jammed")
    values[:, 2] = np.arange(2000) // 100 % 2
    model = train(config, [block(values)])[0]
    values[700:, 2] = number
    raised = events(config, replace(block(values), texts={number: "jammed"}), model=model)[0]
    assert 700 <= raised["t"] < 710
    assert raised["summary"] == "valve shows 'jammed', which training never saw"


def test_a_changed_budget_moves_the_thresholds(engine, model):
    strict = parse_config(CONFIG | {"alerts": {"false_alert_every": "1000 h"}})
    usual, lower = (
        Pipeline(c, model).process(flights(1)[0]).scores[1000] for c in (engine, strict)
    )
    assert usual[:4].any() and (lower[:4] <= 0.9 * usual[:4]).all()


@pytest.mark.parametrize("with_model", [False, True])
def test_any_cut_into_blocks_gives_the_same_answers(engine, model, with_model):
    flight = altered(
        engine, fly(7, 2500, fault="turbine damage", onset=700), "N1", np.nan, 900, 1100
    )
    whole = Pipeline(engine, model if with_model else None).process(flight)
    assert whole.events
    for size in (1, 7, 333):
        pipeline = Pipeline(engine, model if with_model else None)
        parts = [pipeline.process(flight.cut(i, i + size)) for i in range(0, len(flight), size)]
        assert [event for part in parts for event in part.events] == whole.events
        np.testing.assert_array_equal(np.concatenate([part.scores for part in parts]), whole.scores)


def test_conditions_unlike_training_widen_the_band_but_do_not_blind(engine, model):
    flight = flights(1)[0]
    high = altered(engine, flight, "Altitude", 15_000)
    usual, wide = (FirstStage(engine, model).process(f).spread[900] for f in (flight, high))
    assert np.median(wide / usual) == pytest.approx(MOST_STRANGE**0.5, rel=0.3)
    assert 2 <= (wide / usual).min() < (wide / usual).max() < 4.5


@pytest.mark.parametrize("row", [0, 900])
@pytest.mark.parametrize(("name", "change"), [("EGT", np.nan), ("EGT", -600), ("Throttle", -60)])
def test_one_bad_reading_spoils_nothing(engine, model, name, change, row):
    flight = altered(engine, flights(1)[0], name, change, row, row + 1)
    assert events(engine, flight, model=model) == []


@pytest.mark.parametrize("start", [0, 700])
@pytest.mark.parametrize("name", ["Throttle", "N2", "TAT", "Bleed"])
def test_an_input_that_comes_back_spoils_nothing(engine, model, name, start):
    found = events(engine, altered(engine, flights(1)[0], name, np.nan, start, 1000), model=model)
    assert story(found) == [("raised", "sensor", name), ("cleared", "sensor", name)]


def test_a_stuck_sensor_leaves_no_evidence_behind(engine, model):
    flight = flights(1)[0]
    egt = flight.values[:, engine.names.index("EGT")]
    egt[600:1000] = egt[600]
    pipeline = Pipeline(engine, model)
    found = pipeline.process(flight).events
    assert ("cleared", "sensor", "EGT") in story(found) and pipeline.second.open_alerts("new") == []
    assert all(event["t"] < 1000 for event in found if event["state"] == "raised")


def test_a_recurring_unseen_code_is_named(engine, model):
    flight = flights(1)[0]
    flight.codes = sorted([*flight.codes, *((row, "ZZ") for row in range(900, 1100, 5))])
    assert "'ZZ'" in events(engine, flight, model=model)[0]["summary"]


@pytest.mark.parametrize("reading", [0, np.nan])
@pytest.mark.parametrize("condition", PISTON.conditions)
def test_a_failed_condition_raises_its_own_alert_and_hides_no_fault(
    piston_model, condition, reading
):
    flight = pinned(PISTON, piston_flight(0), condition, reading, CRUISE)
    flight = altered(PISTON, flight, "OilP", -45, CRUISE + 600).cut(0, CRUISE + 660)
    found = story(events(PISTON, flight, model=piston_model))
    assert found == [("raised", "sensor", condition), ("raised", "anomaly", "OilP")]


def test_a_loose_probe_is_one_alert(piston_model):
    flight, rng = piston_flight(0), np.random.default_rng(0)
    for start in CRUISE + np.cumsum(rng.integers(30, 110, 14)):
        flight = altered(PISTON, flight, "EGT3", -200, start, start + 6)
    found = [e for e in events(PISTON, flight, model=piston_model) if e["t"] < flight.t[start]]
    assert story(found) == [("raised", "anomaly", "EGT3")]


def test_an_alert_from_taxiing_hides_no_fault_of_its_channel_in_cruise(piston_model):
    flight = piston_flight(0)
    power = flight.values[:, PISTON.names.index("FFlow")]
    take_off = int(np.argmax(power > 0.9 * np.nanmax(power)))
    flight = altered(PISTON, flight, "EGT1", 400, 100, take_off - 5)
    found = events(PISTON, altered(PISTON, flight, "EGT1", -120, CRUISE), model=piston_model)
    before, news = ([e for e in found if (e["t"] > flight.t[CRUISE]) == late] for late in (0, 1))
    assert story(before) == [("raised", "anomaly", "EGT1")]
    assert news[0]["t"] < flight.t[CRUISE + 60] and news[0]["evidence"]["escalation"]
    figures = news[0]["evidence"]["channels"]["EGT1"]
    assert figures["observed"] < figures["expected"] - 60


def test_a_dead_probe_on_one_twin_takes_no_noise_from_another_aircraft():
    pair = {f"p{k}": {"quantity": "oil pressure", "engine": str(k)} for k in (1, 2)}
    config = configure(pair, detectors={"off": ["rfad"]})
    model = train(config, [block(noise(900, 2, k), asset=f"fleet{k}") for k in range(4)])[0]
    values, other = noise(600, 2, 7), block(100 + 20 * (noise(600, 2, 8) - 100), asset="other")
    values[200:, 1], values[:, 0] = np.nan, 100 + 5 * (values[:, 0] - 100)
    alone, among = Pipeline(config, model), Pipeline(config, model)
    for start in range(0, 600, 50):
        among.process(other.cut(start, start + 50))
        found, wanted = (p.process(block(values).cut(start, start + 50)) for p in (among, alone))
        np.testing.assert_array_equal(found.scores, wanted.scores)


def test_a_glitch_in_training_does_not_excuse_a_dropout():
    config, logs = configure("abc"), [noise(1500, 3, k) for k in range(5)]
    logs[2][700:900, 0] += 200
    model = train(config, [block(values, asset=f"fleet{k}") for k, values in enumerate(logs)])[0]
    values = noise(400, 3, 9)
    values[300:, 0] = np.nan
    assert story(events(config, block(values), model=model)) == [("raised", "sensor", "a")]
