"""Gates, shutdowns, and the ways in which a monitor could be blind and say nothing."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.config import parse_config
from monitor.demo import piston
from monitor.demo.simulator import fly
from monitor.detect.first_stage import FirstStage
from monitor.detect.pipeline import Pipeline
from monitor.detect.scored import GATED, WATCHING
from monitor.ground.training import train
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
    play,
    raised,
    story,
    turns,
)

OWN = ["EGT1", "EGT2", "EGT3", "OilP", "RPM", "FFlow"]
CHANNELS = piston.CONFIG["channels"]
TWIN = configure(
    {f"{e} {n}": CHANNELS[n] | {"engine": e, "limits": []} for e in "LR" for n in OWN}
    | {"IAS": CHANNELS["IAS"]},
    running={f"{e} RPM": {"min": 500} for e in "LR"},
    flying={"IAS": {"min": 50}},
    detectors={"off": ["rfad"]},
)
GATES = {"IAS": {"min": 50}, "RPM": {"min": 500}}
WHOLE = parse_config(piston.CONFIG | {"running": {}, "flying": {}, "gate": GATES})


def twin_flight(day):
    """Both engines are run alike, and the right one reads a little differently."""
    flight, rng = piston.fly(day, "e"), np.random.default_rng(day)
    values = flight.values[:, [PISTON.names.index(name.split()[-1]) for name in TWIN.names]]
    right = np.char.startswith(TWIN.names, "R ")
    values[:, right] *= rng.normal(1.01, 0.002, (len(flight), len(OWN)))
    return replace(flight, values=values.round(2))


def stopped(flight, engine, start, stop=None):
    for name, seconds in zip(OWN, [15, 15, 15, 2, 1, 0.5], strict=True):
        left = np.exp(-np.arange(1, len(flight.t[start:stop]) + 1) / seconds)
        readings = flight.values[start:stop, TWIN.names.index(f"{engine} {name}")]
        flight = pinned(TWIN, flight, f"{engine} {name}", (readings * left).round(), start, stop)
    return flight


@pytest.fixture(scope="module", params=["with a model", "without"])
def twin_model(request):
    if request.param == "with a model":
        return train(TWIN, [twin_flight(day) for day in range(6)])[0]


@pytest.fixture(params=["with a model", "without", "whole-asset gates"])
def gated(request):
    if request.param == "with a model":
        return PISTON, request.getfixturevalue("piston_model")
    return PISTON if request.param == "without" else WHOLE, None


def test_one_engine_stops_in_flight_and_the_other_is_still_watched(twin_model):
    flight = altered(TWIN, stopped(twin_flight(50), "L", CRUISE), "R OilP", -45, CRUISE + 300)
    found = events(TWIN, flight.cut(0, CRUISE + 400), model=twin_model)
    assert story(found) == [("raised", "shutdown", "L RPM"), ("raised", "anomaly", "R OilP")]
    assert found[0]["severity"] == "warning"
    assert found[0]["onset"] - flight.t[CRUISE] == pytest.approx(0, abs=2)


@pytest.mark.parametrize("day", range(50, 54))
def test_one_engine_stops_in_flight_and_a_cylinder_of_the_other_is_still_watched(twin_model, day):
    size = 60 if twin_model else 150
    flight = altered(TWIN, stopped(twin_flight(day), "L", CRUISE), "R EGT2", size, CRUISE + 600)
    found = events(TWIN, flight.cut(0, CRUISE + 700), model=twin_model)
    assert story(found) == [("raised", "shutdown", "L RPM"), ("raised", "anomaly", "R EGT2")]


def test_a_stopped_engine_makes_the_other_no_stranger_to_the_model():
    model, whole = train(TWIN, [twin_flight(day) for day in range(6)])[0], twin_flight(50)
    both, one = (
        FirstStage(TWIN, model).process(flight).spread[CRUISE + 300 : CRUISE + 900]
        for flight in (whole, stopped(whole, "L", CRUISE))
    )
    right = np.char.startswith(TWIN.monitored, "R ")
    assert one[:, right] == pytest.approx(both[:, right], rel=0.2)


def test_a_channel_leans_on_the_other_engine_only_if_that_helps_much():
    """Each engine's cylinders move together, and so do the two oil pressures."""
    kinds = {"EGT1": "egt", "EGT2": "egt", "OilP": "oil pressure"}
    table = {f"{e} {n}": {"quantity": q, "engine": e} for e in "LR" for n, q in kinds.items()}
    config = configure(table, detectors={"off": ["rfad"]})

    def flown(seed):
        left, right, both = (5 * (noise(2000, 3, seed) - 100)).T
        moved = np.c_[left + both, left + both, both, right + both, right + both, both]
        return block(moved + noise(2000, 6, 50 + seed), asset=f"fleet{seed}")

    coupling = train(config, [*map(flown, range(4))])[0].parts["detection"]["coupling"]
    assert coupling[3:, :3].any(axis=0).tolist() == [False, False, True]


def test_a_shutdown_ends_when_the_engine_runs_again(twin_model):
    flight = stopped(twin_flight(50), "L", CRUISE, CRUISE + 200).cut(0, CRUISE + 600)
    found = story(events(TWIN, flight, model=twin_model))
    assert found == [("raised", "shutdown", "L RPM"), ("cleared", "shutdown", "L RPM")]


def test_whole_flights_raise_nothing(gated):
    assert events(gated[0], *map(piston_flight, range(3)), model=gated[1]) == []


def test_a_log_that_ends_in_flight_is_no_shutdown(any_model):
    config = parse_config(piston.CONFIG | {"flying": {}})
    logs = piston_flight(0).cut(0, CRUISE), piston_flight(1).cut(0, 100)
    assert events(config, *logs, model=any_model) == []


@pytest.mark.parametrize("name", ["IAS", "RPM"])
@pytest.mark.parametrize(("reading", "start"), [(0, CRUISE), (np.nan, CRUISE), (np.nan, 0)])
def test_a_failed_gate_is_an_alert_and_judging_goes_on(gated, name, reading, start):
    flight = altered(PISTON, piston_flight(0), "EGT2", 250, CRUISE + 400)
    found = events(gated[0], pinned(PISTON, flight, name, reading, start), model=gated[1])
    assert story(found)[:2] == [("raised", "sensor", name), ("raised", "anomaly", "EGT2")]
    assert "shutdown" not in {event["kind"] for event in found}


def test_rpm_that_reads_zero_from_the_start_is_doubted(gated):
    flight = altered(PISTON, piston_flight(0), "EGT2", 250, CRUISE + 400)
    found = events(gated[0], pinned(PISTON, flight, "RPM", 0), model=gated[1])
    assert story(found)[:2] == [("raised", "sensor", "RPM"), ("raised", "anomaly", "EGT2")]


def test_airspeed_that_reads_zero_from_the_start_is_doubted(any_model):
    found = events(PISTON, pinned(PISTON, piston_flight(0), "IAS", 0), model=any_model)
    assert ("raised", "sensor", "IAS") in story(found)


@pytest.mark.parametrize("day", range(4))
def test_airspeed_that_reads_zero_is_not_taken_for_a_lack_of_cooling(piston_model, day):
    found = events(PISTON, pinned(PISTON, piston_flight(day), "IAS", 0), model=piston_model)
    assert story(found) == [("raised", "sensor", "IAS")]


@pytest.mark.parametrize("reading", [0, np.nan])
def test_a_failed_tachometer_hides_no_sudden_loss_of_oil_pressure(piston_model, reading):
    flight = altered(
        PISTON, pinned(PISTON, piston_flight(0), "RPM", reading, 1200), "OilP", -25, 1800
    )
    found = events(PISTON, flight.cut(0, 1820), model=piston_model)
    assert story(found) == [("raised", "sensor", "RPM"), ("raised", "anomaly", "OilP")]


def test_a_switch_that_closes_a_gate_is_not_stuck():
    config = configure({"a": {}, "aloft": {"role": "condition"}}, gate={"aloft": {"min": 1}})
    values = noise(1000, 2)
    values[:, 1] = np.arange(1000) < 500
    done = Pipeline(config).process(block(values))
    assert done.events == [] and (done.scored.status[500:] == GATED).all()


@pytest.mark.parametrize(("reading", "start"), [(0, 700), (np.nan, 700), (np.nan, 0), (0, 0)])
def test_a_failed_gate_of_the_whole_asset_with_a_model(engine, model, reading, start):
    flight = altered(engine, fly(900, 1100, asset="new"), "OilPressure", -20, 1000)
    found = events(engine, pinned(engine, flight, "Mach", reading, start), model=model)
    assert story(found) == [("raised", "sensor", "Mach"), ("raised", "anomaly", "OilPressure")]


@pytest.mark.parametrize(("rpm", "stops"), [(1000, 0), (1700, 1)])
def test_with_no_airspeed_a_stop_from_power_is_a_shutdown(rpm, stops):
    config = configure({"a": {}, "rpm": {"role": "condition"}}, running={"rpm": {"min": 500}})
    speed = np.r_[[2400] * 300, [rpm] * 200, [1800] * 15, [0] * 60]  # it clears its plugs first
    found = events(config, block(noise(len(speed), 2) * speed[:, None] / 100))
    assert sum(event["kind"] == "shutdown" for event in found) == stops


@pytest.mark.parametrize(("name", "modelled"), [("FFlow", True), ("MAP", True), ("FFlow", False)])
def test_a_stuck_condition_is_an_alert_and_judging_goes_on(piston_model, name, modelled):
    model = piston_model if modelled else None
    flight = altered(PISTON, piston_flight(0), "EGT2", 150, CRUISE + 600)
    found = events(PISTON, pinned(PISTON, flight, name, None, CRUISE), model=model)
    assert story(found) == [("raised", "sensor", name), ("raised", "anomaly", "EGT2")]


@pytest.mark.parametrize("start", [0, CRUISE - 200])
@pytest.mark.parametrize(("dead", "name", "size"), [("CHT1", "CHT3", 40), ("FFlow", "EGT2", 100)])
def test_one_dead_input_hides_no_fault(piston_model, dead, name, size, start):
    flight = altered(PISTON, piston_flight(0), name, size, CRUISE + 200)
    found = events(PISTON, pinned(PISTON, flight, dead, np.nan, start), model=piston_model)
    assert story(found) == [("raised", "sensor", dead), ("raised", "anomaly", name)]
    assert raised(found)[1]["t"] < flight.t[CRUISE + 260]


@pytest.mark.parametrize("day", range(4))
def test_leaning_with_a_dead_fuel_flow_is_no_anomaly(piston_model, day):
    flight = pinned(PISTON, piston_flight(day), "FFlow", np.nan)
    assert story(events(PISTON, flight, model=piston_model)) == [("raised", "sensor", "FFlow")]


def test_a_cylinder_that_is_dead_on_the_ground_is_seen_before_take_off(piston_model):
    flight = piston_flight(0)
    taxi = flight.cut(0, np.argmax(flight.values[:, PISTON.names.index("IAS")] > 20))
    for name in ("EGT3", "CHT3"):
        warm = taxi.values[:, PISTON.names.index(name)]
        taxi = pinned(PISTON, taxi, name, (warm[0] + (warm - warm[0]) / 5).round())
    found = events(PISTON, taxi, model=piston_model)
    assert len(turns(found)) == 1 and {"EGT3", "CHT3"} <= set(found[-1]["channels"])


def test_an_engine_that_is_mostly_unwatched_is_an_alert_until_it_is_watched(any_model):
    flight, pipeline = piston_flight(0), Pipeline(PISTON, any_model)
    for name in PISTON.monitored[:7]:
        flight = pinned(PISTON, flight, name, np.nan, 0, 1000)
    found = play(pipeline, flight.cut(0, 1000))
    assert pipeline.first.health("e")["blind"]
    assert any(f[0] == 6 for f in pipeline.second.open_findings("e"))
    found += play(pipeline, flight.cut(1000, 2500))
    assert not pipeline.first.health("e")["blind"]
    assert pipeline.second.open_alerts("e") == []
    assert len(raised(found)) == 1


def test_a_gate_that_never_stays_open_long_enough_is_not_silent():
    config = configure({"a": {}, "rpm": {"role": "condition"}}, running={"rpm": {"min": 50}})
    values, pipeline = noise(2000, 2), Pipeline(config)
    values[::8, 1] = 0
    (found,) = play(pipeline, block(values))
    assert "not being watched" in found["summary"] and pipeline.first.health("e")["blind"]


def test_a_healthy_engine_is_never_called_blind(any_model):
    flight, pipeline, states = piston_flight(0), Pipeline(PISTON, any_model), set()
    flight.values[:20, : len(PISTON.monitored)] = np.nan  # its monitor comes on with the engine
    for row in [*range(120), *range(120, len(flight), 50)]:
        done = pipeline.process(flight.cut(row, row + (1 if row < 120 else 50)))
        assert not pipeline.first.health("e")["blind"]
        states.update(done.scored.status.tolist())
    assert {GATED, WATCHING} <= states
