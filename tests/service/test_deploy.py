import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.stage import stage
from monitor.cli import main
from monitor.config import load_config
from monitor.errors import UserError

ROOT = Path(__file__).parents[2]
CHANNELS = "[channels]\nEGT = {}\n"
CURVE = '[bus.curve]\nkey = "keys/daemon.key_secret"\nallowed = "keys/daemon.key"\n'


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("name", ["onwing.service", "onwing-bridge@.service"])
def test_the_unit_is_valid_and_hardened(tmp_path, name):
    unit = tmp_path / name.replace("@", "@left")
    text = (ROOT / "deploy" / name).read_text()
    unit.write_text(text.replace("/opt/onwing/bin/onwing", sys.executable))  # it must exist
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], check=True)
    command = ["systemd-analyze", "security", "--offline=true", unit]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = (ROOT / "deploy/requirements.txt").read_text().splitlines()
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pairs}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["bridge"]
    for needed in map(Requirement, wanted):
        assert pins[canonicalize_name(needed.name)] in needed.specifier


def onwing(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def staged(tmp_path):
    """Stages a configuration with these settings, and loads the result."""
    (tmp_path / "staged").mkdir()

    def staged(settings):
        (tmp_path / "engine.toml").write_text(CHANNELS + settings)
        stage(tmp_path / "engine.toml", Path("/etc/onwing"), tmp_path / "staged")
        return load_config(tmp_path / "staged/onwing.toml")

    return staged


def test_sockets_beside_the_file_are_installed_where_the_service_can_write(staged, tmp_path):
    bus = staged(
        "[bus]\nsensors = ['IPC://./a', 'ipc:///srv/b']\n"
        'alerts = "ipc://alerts.sock"\ncatch_up = "ipc://state/past"\n'
    ).bus
    assert bus.sensors == ("ipc:///run/onwing/a", "ipc:///srv/b")
    assert bus.alerts == "ipc:///run/onwing/alerts.sock"
    assert bus.catch_up == f"ipc://{tmp_path}/staged/state/past"


def test_keys_are_installed_and_never_replaced(staged, tmp_path):
    with pytest.raises(UserError, match="neither beside the configuration nor installed"):
        staged(CURVE)
    onwing("keygen", tmp_path / "keys/daemon")
    curve = staged(CURVE).bus.curve
    secret = curve.key.read_bytes()
    assert secret == (tmp_path / "keys/daemon.key_secret").read_bytes()
    assert [key.stat().st_mode & 0o777 for key in (curve.key, *curve.allowed)] == [0o600, 0o644]
    shutil.rmtree(tmp_path / "keys")
    staged(CURVE)
    onwing("keygen", tmp_path / "keys/daemon")
    with pytest.raises(UserError, match="differs from the installed"):
        staged(CURVE)
    assert curve.key.read_bytes() == secret


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('[bus]\nalerts = "ipc://missing/alerts"', "its folder is not there"),
        ('[bus]\nalerts = "ipc:///etc/alerts.sock"', "a service cannot write to /etc"),
        ('[bus]\ncatch_up = "ipc://engine.toml"', "a file is in the way"),
        ('[bus]\nsensors = "ipc://engine.toml"', "it is not a socket"),
        ('[state]\ndir = "engine.toml/state"', "cannot be written"),
    ],
)
def test_check_names_a_place_that_cannot_be_used(tmp_path, settings, cause):
    (path := tmp_path / "engine.toml").write_text(CHANNELS + settings)
    lenient, strict = onwing("check", "-c", path), onwing("check", "--strict", "-c", path)
    assert lenient.exit_code == 0 and cause in lenient.stdout and "OK" not in lenient.stdout.split()
    assert strict.exit_code == 1 and cause in strict.stderr


def test_check_passes_places_that_are_yet_to_be_made(tmp_path):
    settings = '[bus]\nsensors = "ipc://later/bus"\nalerts = "ipc://state/alerts"'
    (path := tmp_path / "engine.toml").write_text(CHANNELS + settings)
    result = onwing("check", "--strict", "-c", path)
    assert result.exit_code == 0 and result.stdout.endswith("is not there yet\nOK\n")
    assert list(tmp_path.iterdir()) == [path]


def test_an_upgrade_keeps_the_model_until_it_is_deleted(tmp_path):
    """With a Python whose environments only stage the settings, and note what was checked."""
    bundle, etc = tmp_path / "bundle", tmp_path / "root/etc/onwing"
    shutil.copytree(ROOT / "deploy", bundle)
    subprocess.run("sha256sum install >SHA256SUMS", shell=True, cwd=bundle, check=True)
    (python := tmp_path / "python").write_text(f"""#!/bin/sh
        case "${{0##*/}} $2" in
        "python venv") mkdir "$3/bin"; for x in python pip onwing; do ln -s "$0" "$3/bin/$x"; done;;
        "python "*stage.py) exec {sys.executable} "$@";;
        onwing*) [ $# = 3 ] || cat "$5";;
        esac""")
    python.chmod(0o755)
    (config := tmp_path / "engine.toml").write_text(CHANNELS)
    (model := tmp_path / "engine.model").write_text("the model's bytes")

    def runs_with_a_model(*files):
        environment = os.environ | {"ROOT": str(tmp_path / "root"), "PYTHON": str(python)}
        said = subprocess.check_output([bundle / "install", *files], env=environment, text=True)
        used = "-m /etc/onwing/onwing.model" in (etc / "environment").read_text()
        assert used == ("the model's bytes" in said)
        return used

    assert not runs_with_a_model(config)
    assert runs_with_a_model(config, model)
    assert runs_with_a_model(config)
    (etc / "onwing.model").unlink()
    assert not runs_with_a_model(config)
