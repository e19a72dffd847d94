import os
import subprocess
import sys

import pytest

from monitor.cli import GROUND_MODULES
from monitor.demo import show
from monitor.errors import UserError


def event(delay, fault=show.FAULT):
    return {"t": show.ONSET + delay, "evidence": {"diagnosis": [{"fault": fault}]}}


def test_the_demo_names_its_fault_without_the_ground_extra(tmp_path_factory):
    hidden, scratch = tmp_path_factory.mktemp("hidden"), tmp_path_factory.mktemp("t")
    (hidden / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({sorted(GROUND_MODULES)}))"
    )
    search = os.pathsep.join([str(hidden), str(show.MODEL.parents[2])])
    done = subprocess.run(
        [sys.executable, "-m", "monitor", "demo"],
        env=os.environ | {"PYTHONPATH": search, "TMPDIR": str(scratch)},
        cwd=scratch,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    healthy, faulty = done.stdout.split("The simulator adds")
    assert "ALERT" not in healthy
    assert "ALERT raised" in faulty
    assert f"likely {show.FAULT}" in faulty
    assert not any(scratch.iterdir())


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([], "raised no alert"),
        ([event(-1), event(5)], "the healthy engine raised an alert"),
        ([event(5), event(9, "oil leak")], "did not name"),
    ],
)
def test_the_demo_fails_unless_all_goes_as_told(events, message):
    with pytest.raises(UserError, match=message):
        show.conclusion(events)


def test_a_daemon_that_cannot_start_is_quoted(monkeypatch, tmp_path):
    monkeypatch.setattr(show, "MODEL", tmp_path / "lost.model")
    with pytest.raises(UserError, match=r"(?s)did not start.*lost\.model"):
        show.demonstrate(print)
