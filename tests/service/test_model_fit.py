"""A model that loads, but does not fit the asset or the settings, is never used in silence."""

from dataclasses import replace

import pytest

from benchmarks.daemon_rig import Rig, toml
from monitor import api
from monitor.config import parse_config
from monitor.demo import piston
from monitor.demo.show import MODEL, PISTON_ASSET, PISTON_MODEL
from monitor.demo.simulator import CONFIG, fly, write_csv
from monitor.model import load_model
from tests.logs.conftest import onwing
from tests.logs.test_init import noise, table
from tests.service import support

PISTON = parse_config(piston.CONFIG)
SMALL = {
    "channels": {"a": {"quantity": "egt"}, "b": {}, "rpm": {"role": "condition"}},
    "running": {"rpm": {"min": 50}},
    "detectors": {"off": ["rfad"]},
    "log": {"time": "t"},
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A configuration, the model that `train` made with it, and the log."""
    folder = tmp_path_factory.mktemp("small")
    columns = {"a": noise(1400, 2000), "b": noise(70, 2000), "rpm": noise(99, 2000)}
    log = table(folder / "e.csv", {"t": range(2000)} | columns)
    (folder / "e.toml").write_text(toml(SMALL))
    assert onwing("train", "-c", folder / "e.toml", "-o", folder / "e.model", log).exit_code == 0
    return folder / "e.toml", folder / "e.model", log


def test_scan_says_once_that_the_model_has_no_baseline_for_an_asset(tmp_path, capsys):
    for name in (PISTON_ASSET, "engine", "other"):
        write_csv(piston.fly(60, name).cut(0, 600), PISTON, tmp_path / f"{name}.csv")
    api.scan(PISTON, tmp_path / f"{PISTON_ASSET}.csv", PISTON_MODEL)
    assert "no baseline" not in capsys.readouterr().err
    (config := tmp_path / "engine.toml").write_text(toml(piston.CONFIG))
    result = onwing("scan", "-c", config, "-m", PISTON_MODEL, "--json", tmp_path)
    (said,) = (line for line in result.stderr.splitlines() if "no baseline" in line)
    assert "for 'engine'" in said and repr(PISTON_ASSET) in said
    assert result.exit_code == 0 and "no baseline" not in result.stdout


def test_a_model_of_a_fleet_takes_a_new_engine_without_remark(tmp_path, capsys):
    write_csv(fly(1, 600, "new"), parse_config(CONFIG), tmp_path / "new.csv")
    api.scan(CONFIG, tmp_path, MODEL)
    assert "no baseline" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"running": {"rpm": {"min": 60}}}, "[running]"),
        ({"gate": {"rpm": {"min": 60}}}, "[gate]"),
        ({"channels": SMALL["channels"] | {"b": {"quantity": "cht"}}}, "cylinder of 'b'"),
        ({"faults": {"fouled plug": {"cylinders": [1, 2]}}}, "[faults]"),
        ({"detectors": {}}, "rfad"),
        ({"detectors": {"off": ["rfad", "t2"]}, "codes": {"ignore": ["x"]}}, None),
        ({"channels": SMALL["channels"] | {"b": {"limits": {"max": 99}}}}, None),
    ],
)
def test_a_setting_that_has_changed_since_training_is_named(small, tmp_path, change, named):
    _, model, log = small
    (config := tmp_path / "new.toml").write_text(toml(SMALL | change))
    for command, *logs in (["check"], ["scan", log]):
        result = onwing(command, "-c", config, "-m", model, *logs)
        assert result.exit_code == 0
        assert named in result.stderr if named else "rain again" not in result.stderr


def test_the_daemon_says_both_for_as_long_as_they_hold(small, tmp_path):
    model = load_model(small[1], parse_config(SMALL))
    with Rig(tmp_path, SMALL | {"gate": {"rpm": {"min": 60}}}, model, forked=True) as rig:
        publisher = rig.publisher()
        rig.start()
        for asset in ("e", "engine"):
            publisher.send(asset, 0, {"a": 1400, "b": 70, "rpm": 99})
        problems = rig.until(lambda status: "unknown asset" in status["problems"])["problems"]
        assert "for 'engine'" in problems["unknown asset"] and "'e'" in problems["unknown asset"]
        assert "[gate]" in problems["outdated model"]
        assert problems["unknown asset"] in rig.log.read_text()
        rig.configure(SMALL, model)
        rig.reload()
        support.onwing(rig, "reset", "engine")
        rig.until(lambda status: not status["problems"])


def test_training_over_a_model_with_named_faults_keeps_it_and_says_so(small, tmp_path):
    config, plain, log = small
    model = load_model(plain, parse_config(SMALL))
    named = replace(model, parts=model.parts | {"diagnosis": {"labels": ["healthy", "bad duct"]}})
    named.save(output := tmp_path / "e.model")
    before = output.read_bytes()
    said = onwing("train", "-c", config, "-o", output, log).stderr
    assert "'bad duct'" in said and "e.model.replaced" in said
    assert "replaced" not in onwing("train", "-c", config, "-o", output, log).stderr
    assert (tmp_path / "e.model.replaced").read_bytes() == before != output.read_bytes()
