import pytest

from monitor import api
from monitor.config import parse_config
from monitor.demo import piston
from monitor.demo.show import PISTON_ASSET, PISTON_MODEL
from monitor.demo.simulator import write_csv
from tests.logs.conftest import onwing


@pytest.mark.parametrize(("date", "alerted"), [("2025-01-01", True), ("2025-05-01", False)])
def test_only_work_since_training_discards_the_baseline(tmp_path, date, alerted):
    """A fault that is there from the start shows only against the baseline in the model."""
    flight = piston.fly(60, PISTON_ASSET, "advanced timing")
    write_csv(flight, parse_config(piston.CONFIG), tmp_path / "flight.csv")
    (shop := tmp_path / "shop.csv").write_text(f"date,asset\n{date},{PISTON_ASSET}\n")
    events = api.scan(piston.CONFIG, tmp_path / "flight.csv", PISTON_MODEL, maintenance=shop).events
    assert any(event["kind"] == "anomaly" for event in events) == alerted


@pytest.mark.parametrize("command", ["scan", "trend"])
def test_work_with_no_time_on_a_day_with_a_flight_is_pointed_out(fleet, tmp_path, command):
    shop = tmp_path / "shop.csv"
    shop.write_text("date,asset\n2024-03-02,LEFT\n2024-03-03 06:00,left\n2024-03-04,left\n")
    said = onwing(command, *fleet.options, "--maintenance", shop, fleet.logs).stderr
    assert said.count("give its time") == 1 and "left flew on 2024-03-02" in said
