from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from benchmarks.daemon_rig import toml
from monitor.cli import main
from monitor.config import parse_config
from monitor.demo.show import MODEL
from monitor.demo.simulator import CONFIG, fly, write_csv

SETTINGS = parse_config(CONFIG)
MARCH = 1709280000  # 2024-03-01 08:00 UTC


class Fleet(NamedTuple):
    options: tuple  # the configuration and the model
    logs: Path


def flight(day, asset, seconds=1500, **fault):
    """A simulated flight on a day in March."""
    block = fly(day, seconds, asset, **fault)
    return replace(block, t=block.t + MARCH + 86400 * day)


def onwing(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Three engines, three flights each. Two engines fail on their last."""
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "engine.toml").write_text(toml(CONFIG))
    (folder / "logs").mkdir()
    for asset, fault in {"left": "turbine damage", "right": "oil leak", "spare": None}.items():
        for day in range(3):
            block = flight(day, asset, fault=fault if day == 2 else None, onset=700)
            write_csv(block, SETTINGS, folder / "logs" / f"{asset}-{day}.csv")
    return Fleet(("-c", folder / "engine.toml", "-m", MODEL), folder / "logs")
