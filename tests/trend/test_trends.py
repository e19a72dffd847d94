import numpy as np
import pytest

from monitor.config import parse_config
from monitor.ground.maintenance import Maintenance
from monitor.ground.trend import find_trends
from tests.trend.rig import (
    DAY,
    JET,
    MARCH,
    PISTON,
    frames,
    jet,
    jet_life,
    piston_flight,
    series,
    summaries,
)

MARGIN = {"EGT": {"max": 900, "reference": {"TAT": 30, "N1": 95}, "exponent": 0}}
NEW_MARGIN = 900 - (1063.15 * (303.15 / 288.15) ** 0.8 - 273.15)  # 66 degrees


def trended(wear, seed=0, maintenance=(), **trend):
    life = jet_life(np.random.default_rng(seed), np.asarray(wear, float))
    [asset] = find_trends(*jet(life, **trend), maintenance).assets
    return asset


def test_a_drift_reads_true_and_moves_no_sibling_though_the_season_drifts_too():
    config, random = parse_config(PISTON), np.random.default_rng(0)
    drift = np.clip(np.arange(30) - 14, 0, 12) * 2.5
    levels = []
    for _ in range(5):
        flights = [piston_flight(random, day, day + random.normal(0, 8)) for day in range(30)]
        for flight, added in zip(flights, drift, strict=True):
            flight["CHT2"] += added
        flown = summaries(config, [frames(config, own, k) for k, own in enumerate(flights)])
        [asset] = find_trends(config, flown).assets
        assert next(iter(asset.level)) == "CHT2" and asset.steps == []
        levels.append([asset.level[name] for name in config.monitored])
    assert np.mean(levels, axis=0) == pytest.approx([0, 30, 0], abs=2)


def test_a_rare_way_of_flying_is_fitted_and_a_wild_reading_is_not():
    life = jet_life(np.random.default_rng(0), np.zeros(300))
    life["N1"] = np.where(np.arange(300) % 10 == 3, 60.0, 95.0)
    life["N2"] = life["N1"] + np.random.default_rng(1).normal(0, 0.1, 300)
    life["N2"][100] = 0
    [asset] = find_trends(*jet(life)).assets
    assert np.abs(np.delete(series(asset, "N2"), 100)).max() < 0.5 and asset.steps == []


def test_a_model_says_what_is_healthy():
    for count in (1, 40):
        life = jet_life(np.random.default_rng(0), np.zeros(count))
        [asset] = find_trends(*jet(life, deviations=25)).assets
        assert np.mean(series(asset, "EGT")) == pytest.approx(25, abs=2)


def test_one_flight_alone_has_no_deviation():
    assert trended([0]).flights[0].deviation == {}


def test_steps_are_dated_and_sized_either_way():
    flights = np.arange(400)
    asset = trended(0.1 * flights - 12 * (flights >= 100) + 15 * (flights >= 250))
    assert [(step.flight.number, list(step.sizes)) for step in asset.steps] == [
        (101, ["EGT"]),
        (251, ["EGT"]),
    ]
    assert [step.sizes["EGT"] for step in asset.steps] == pytest.approx([-12, 15], abs=3)
    assert [f.number for f in asset.flights if f.steps == ["EGT"]] == [101, 251]


def test_wear_ramps_and_wild_flights_are_no_steps():
    flights = np.arange(2000)
    wear = 0.02 * flights + 2.0 * np.clip(flights - 500, 0, 20) + np.exp((flights - 1900) / 25)
    wear[[300, 900, 901, 1500]] += 80
    assert trended(wear).steps == []


@pytest.mark.parametrize(("flights", "within"), [(200, 2), (2, 14)])
def test_a_margin_is_that_of_the_reference_day(flights, within):
    life = jet_life(np.random.default_rng(0), np.zeros(flights))
    if flights == 2:  # only θ can correct these, and the cold has hidden 90 degrees
        life |= {"N1": np.full(2, 95.0), "TAT": np.full(2, 0.0), "EGT": np.full(2, 745.5)}
    margins = {"EGT": MARGIN["EGT"] | {"exponent": 0.85}}
    [margin] = find_trends(*jet(life, margins=margins)).assets[0].margins
    assert margin.now == pytest.approx(NEW_MARGIN, abs=within)
    assert (margin.state, margin.remaining) == ("too early to tell", None)


@pytest.mark.parametrize("bend", [1e-9, 0.02])
def test_the_interval_holds_the_truth_and_the_fleet_is_ranked(bend):
    random, flights, truth = np.random.default_rng(0), [], {}
    for engine in range(40):
        life, left = int(random.integers(180, 260)), 20 + 2 * engine
        wear = NEW_MARGIN * np.expm1(bend * np.arange(life - left + 1)) / np.expm1(bend * life)
        config, own = jet(jet_life(random, wear, noise=4), f"e{engine}", margins=MARGIN)
        flights, truth[f"e{engine}"] = flights + own, left
    assets = find_trends(config, flights).assets
    told = [(truth[asset.name], asset.margins[0].remaining) for asset in assets]
    assert 0.6 <= np.mean([left.low <= true <= left.high for true, left in told]) < 1
    assert np.median([abs(left.flights / true - 1) for true, left in told]) < 0.15
    assert np.corrcoef(np.arange(40), [true for true, _ in told])[0, 1] > 0.9


def test_a_hard_limit_is_judged_on_a_hard_day_and_can_be_reached():
    config = parse_config({"channels": JET["channels"] | {"EGT": {"limits": {"max": 900}}}})
    margins = []
    for wear in (0, 100):
        life = jet_life(np.random.default_rng(0), np.full(200, wear))
        flown = summaries(config, [frames(config, life, np.arange(200))])
        margins += find_trends(config, flown).assets[0].margins
        assert margins[-1].now == pytest.approx(900 - np.percentile(life["EGT"], 95), abs=4)
    assert [margin.state for margin in margins] == ["too early to tell", "reached"]


def test_a_forecast_starts_again_after_a_step_but_not_after_an_oil_change():
    wear = np.r_[0.4 * np.arange(100), 0.4 * np.arange(60)]
    oil_change = Maintenance("e", MARCH + 154.5 * DAY)
    [margin] = trended(wear, maintenance=[oil_change], margins=MARGIN).margins
    assert margin.remaining.flights == pytest.approx((NEW_MARGIN - wear[-1]) / 0.4, rel=0.2)


def test_a_derived_channel_is_trended():
    derived = {"twice": {"formula": "2 * EGT", "unit": "degC"}}
    asset = trended(np.r_[np.zeros(40), np.full(10, 20)], derived=derived)
    assert asset.level["twice"] == pytest.approx(2 * asset.level["EGT"], abs=0.1)


@pytest.mark.parametrize(
    ("after", "verdict"), [(0, "restored"), (15, "improved"), (30, "no change"), (50, "worse")]
)
@pytest.mark.parametrize("channels", [(), ("EGT",)])
def test_before_against_after(after, verdict, channels):
    work = Maintenance("E", MARCH + 29.5 * DAY, channels, "new nozzle")
    [repair] = trended([0] * 28 + [30] * 2 + [after] * 6, maintenance=[work]).repairs
    assert (repair.verdict, repair.flight.number, list(repair.changes)) == (verdict, 31, ["EGT"])
    change = repair.changes["EGT"]
    assert (change.before, change.after) == pytest.approx((30, after), abs=4)


def test_a_failed_repair_does_not_read_as_healthy_once_the_model_has_relearned():
    wear = np.array([0.0] * 5 + [30] * 7)
    life = jet_life(np.random.default_rng(0), wear, noise=0.5)
    relearned = np.column_stack([np.where(np.arange(12) < 8, wear, 0), np.zeros(12)])
    work = Maintenance("e", MARCH + 7.5 * DAY)
    [asset] = find_trends(*jet(life, deviations=relearned), [work]).assets
    assert asset.level["EGT"] == pytest.approx(30, abs=3)


def test_maintenance_that_cannot_be_judged_says_why():
    work = [Maintenance("e", MARCH + day * DAY) for day in (-5, 50)] + [Maintenance("f", MARCH)]
    trends = find_trends(*jet(jet_life(np.random.default_rng(0), np.zeros(20))), work)
    verdicts = [repair.verdict for repair in trends.assets[0].repairs]
    assert verdicts == ["no flight before", "too early to tell"]
    assert trends.remarks == ["there is maintenance of 'f', but no flight of it"]


def test_wear_that_shows_more_at_high_power_is_read_at_the_reference():
    random, wear = np.random.default_rng(0), np.linspace(0, 60, 600)
    life = jet_life(random, 0 * wear)
    life["N1"] = random.choice([60.0, 70, 95], 600, p=[0.45, 0.45, 0.1])
    life["EGT"] = (800 + wear) * life["N1"] / 95 + random.normal(0, 1, 600)
    margins = {"EGT": {"max": 900, "reference": {"N1": 95}}}
    [margin] = find_trends(*jet(life, margins=margins)).assets[0].margins
    assert margin.now == pytest.approx(40, abs=4)  # the mean over all flights would say 48
    assert margin.remaining.flights == pytest.approx(400, rel=0.15)


def test_among_few_flights_a_fault_on_the_hottest_day_is_not_taken_for_the_weather():
    config, random = parse_config(PISTON), np.random.default_rng(0)
    flights = [piston_flight(random, *day) for day in enumerate([9, 3, 12, 0, 11, 1, 24, 8])]
    flights[6]["CHT2"] += 40
    flown = summaries(config, [frames(config, own, k) for k, own in enumerate(flights)])
    [asset] = find_trends(config, flown).assets
    assert series(asset, "CHT2") == pytest.approx(40 * (np.arange(8) == 6), abs=5)


def test_a_limit_with_a_condition_is_judged_in_cruise_if_that_usually_holds():
    limits = [
        {"max": 500},
        {"max": 400, "for": "5 min"},
        {"max": 250, "when": {"FF": {"max": 3}}},
        {"min": 300, "when": {"FF": {"min": 8}}},
    ]
    config = parse_config(PISTON | {"channels": PISTON["channels"] | {"CHT1": {"limits": limits}}})
    flight = piston_flight(np.random.default_rng(0), 0)
    [asset] = find_trends(config, summaries(config, [frames(config, flight, 0)])).assets
    peak, cruise = flight["CHT1"][230:290].mean(), flight["CHT1"][700:1300].mean()
    assert {margin.name: margin.now for margin in asset.margins} == pytest.approx(
        {"CHT1 max": 500 - peak, "CHT1 cruise max": 400 - cruise, "CHT1 cruise min": cruise - 300},
        abs=1,
    )


def test_with_too_few_flights_for_a_scatter_the_largest_deviation_leads():
    life = jet_life(np.random.default_rng(0), np.zeros(2))
    config, sound = jet(life, "a", deviations=np.array([0.5, 0.1]))
    _, faulty = jet(life, "b", deviations=np.array([0.2, -3.0]))
    first, second = find_trends(config, sound + faulty).assets
    assert (first.name, list(first.level)) == ("b", ["N2", "EGT"])
    assert list(second.level) == ["EGT", "N2"]


def test_a_take_off_margin_is_not_made_from_the_mean_of_a_flight():
    """No channel tells the power, so there is no take-off."""
    flight = {"t": MARCH + np.arange(600), "EGT": np.where(np.arange(600) < 60, 890, 600)}

    def trends(**at):
        margins = {"EGT": {"max": 900, **at}}
        config = parse_config({"channels": {"EGT": {}}, "trend": {"margins": margins}})
        return find_trends(config, summaries(config, [frames(config, flight, 0)]))

    assert not trends().assets[0].margins and "no flight has a take-off" in trends().remarks[0]
    assert trends(at="flight").assets[0].margins[0].now == pytest.approx(271)
