import pytest

from monitor.config import load_config, parse_config
from monitor.errors import UserError

ONE = {"channels": {"EGT": {}}}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, r"needs \[channels\]"),
        (ONE | {"alert": {}}, "unknown key 'alert' .did you mean 'alerts'"),
        (
            {"channels": {"EGT": {"limit": {}}}},
            "channels.EGT: unknown key 'limit' .did you mean 'limits'",
        ),
        ({"channels": {"EGT": {"limits": {"min": 2, "max": 1}}}}, "min .2. is above max"),
        ({"channels": {"EGT": {"limits": {"max": float("nan")}}}}, "finite"),
        ({"channels": {"RPM": {"role": "condition"}}}, "nothing to monitor"),
        ({"channels": {"Valve": {"type": "category"}}}, "nothing to monitor"),
        (ONE | {"gate": {"egt": {"min": 1}}}, "not a channel .did you mean 'EGT'"),
        (ONE | {"alerts": {"false_alert_every": "10 parsecs"}}, "not a unit of time"),
        (ONE | {"alerts": {"false_alert_every": 10}}, "a number and a unit"),
    ],
)
def test_a_mistake_is_named(table, message):
    with pytest.raises(UserError, match=message):
        parse_config(table)


@pytest.mark.parametrize(
    ("text", "samples"), [("10 h", 18000), ("30MIN", 900), ("1000 samples", 1000)]
)
def test_the_budget_is_a_time_or_a_count(text, samples):
    config = parse_config(ONE | {"alerts": {"false_alert_every": text}})
    assert config.alerts.false_alert_every.samples(period=2) == samples


def test_a_file_from_a_windows_editor_loads_in_any_order(tmp_path):
    (tmp_path / "c.toml").write_bytes(b"\xef\xbb\xbf[channels.b]\r\n[channels.a]\r\n")
    assert load_config(tmp_path / "c.toml").names == ("a", "b")
