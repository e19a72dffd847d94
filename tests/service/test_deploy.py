import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "onwing.service"
    text = (ROOT / "deploy/onwing.service").read_text()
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
    for needed in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
