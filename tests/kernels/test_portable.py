"""The same small cases as plain Python, which checks every index, and without wide vectors."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FILES = [f"tests/kernels/test_{name}.py" for name in ("rank", "hotelling", "forest", "codes")]


@pytest.mark.parametrize(
    "setting",
    [{"NUMBA_DISABLE_JIT": "1"}, {"NUMBA_CPU_NAME": "generic"}],
    ids=["python", "generic"],
)
def test_other_ways_of_running(setting):
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-k",
            "test_small",
            *FILES,
        ],
        cwd=Path(__file__).parents[2],
        env=os.environ | setting,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
