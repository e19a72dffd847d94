import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.config import parse_config
from monitor.demo.show import MODEL
from monitor.demo.simulator import CONFIG, CONFIG_FILE, write_csv


def run(*args):
    return CliRunner().invoke(main, ["evaluate", *map(str, args)], catch_exceptions=False)


@pytest.fixture
def evaluate(tmp_path):
    """Runs the command on simulated flights, with the demonstration's model."""

    def on(flights, *args):
        paths = [tmp_path / f"{number}.csv" for number in range(len(flights))]
        for flight, path in zip(flights, paths, strict=True):
            write_csv(flight, parse_config(CONFIG), path)
        return run("-c", CONFIG_FILE, "-m", MODEL, *args, *paths)

    return on


@pytest.fixture
def evaluate_table(tmp_path):
    """Runs the command with no model on columns of numbers, whose channels are x and y."""

    def on(columns, *args, settings=""):
        config, log = tmp_path / "engine.toml", tmp_path / "log.csv"
        config.write_text(f'[channels.x]\nlimits.max = 1e5\n[channels.y]\nunit = "$a$"\n{settings}')
        rows = [columns, *zip(*columns.values(), strict=True)]
        log.write_text("\n".join(",".join(map(str, row)) for row in rows) + "\n")
        return run("-c", config, *args, log)

    return on
