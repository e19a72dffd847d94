"""The commands that the README and the docs show."""

import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir
from pathlib import Path

import click
import numpy as np
import pytest

from monitor import api
from monitor.cli import main
from monitor.demo.simulator import write_csv
from tests.logs.conftest import SETTINGS, flight, onwing

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def commands(page, language="sh|bash"):
    """Each `onwing` line's arguments, and what follows them: a redirection, a pipe or an &."""
    for line in "".join(blocks(page, language)).replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:\$ )?(?:\S*/)?onwing ([^>|&#]*)([^#]*)", line):
            yield shlex.split(found[1]), found[2].split()


@pytest.mark.parametrize("page", sorted(PAGES))
def test_commands_options_and_links_exist(page):
    for arguments, _ in commands(page, "sh|bash|console"):
        command, context = main, click.Context(main)
        while isinstance(command, click.Group) and not arguments[0].startswith("-"):
            name, *arguments = arguments
            command = command.get_command(context, name)
            assert command, f"no command {name}"
        given, _, _ = command.make_parser(context).parse_args(arguments)
        missing = [p.name for p in command.params if p.required and p.name not in given]
        assert not missing or "help" in given
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", PAGES[page]):
        assert (folder / link).exists(), link


def test_a_newcomer_can_follow_the_pages(tmp_path):
    """The walk-through, then each other command of the README and the ground pages."""
    (tmp_path / "flights").mkdir()
    for day in range(4):
        write_csv(flight(day, "left"), SETTINGS, tmp_path / "flights" / f"{day}.csv")
    faulty = flight(9, "left", 3000, fault="turbine damage", onset=800)
    write_csv(faulty, SETTINGS, tmp_path / "new-flight.csv")
    printed = {}
    with chdir(tmp_path), ExitStack() as stack:
        for page in ("walkthrough.md", "README.md", "logs.md", "reports.md"):
            for arguments, after in commands(page):
                if arguments[0] != "demo" and tuple(arguments) not in printed:  # tested by itself
                    printed[tuple(arguments)] = follow(arguments, after, stack)
    said = {arguments[0]: output for arguments, output in reversed(printed.items())}
    first = said["scan"].splitlines()[0]
    assert "raised" in first and "EGT" in said["scan"] and first in said["alerts"]
    assert "EGT" in (tmp_path / "journal.html").read_text()


def follow(arguments, after, stack):
    if arguments[0] == "run":
        daemon = stack.enter_context(
            subprocess.Popen([sys.executable, "-m", "monitor", *arguments])
        )
        stack.callback(daemon.terminate)
        return ""
    if arguments[0] == "watch":  # it runs until Ctrl-C
        return ""
    result = onwing(*arguments)
    assert result.exit_code == 0, f"{arguments}: {result.stderr}"
    if after[:1] == [">"]:
        [bus] = blocks("walkthrough.md", "toml")
        Path(after[1]).write_text(result.stdout + bus * (arguments[0] == "init"))
    return result.stdout


def test_the_api_example(tmp_path, capsys):
    [example] = blocks("api.md", "python")
    names = {}
    with chdir(tmp_path):
        exec(example, names)
    event = names["result"].events[0]
    assert (event["asset"], event["channels"]) == ("left", ["EGT"])
    assert 2000 <= event["t"] < 2100 and event["summary"] in capsys.readouterr().out
    assert (tmp_path / "notebook.model").exists()


def test_the_fault_that_the_docs_add_is_learned_and_named():
    [table] = blocks("diagnosis.md", "toml")
    config = tomllib.loads(table) | {"log": {"period": "1 s"}}

    def flown(seed, leak=0):
        pressure, temperature = np.random.default_rng(seed).standard_normal((2, 900))
        lost = leak * np.clip((np.arange(900) - 400) / 200, 0, 1)
        return {"CoolP": 15 + 0.2 * pressure - 6 * lost, "CoolT": 190 + temperature + 15 * lost}

    model, report = api.train(config, map(flown, range(4)), asset="a")
    assert "coolant leak: from" in str(report)
    last = api.scan(config, flown(9, leak=1), model, asset="a").events[-1]
    assert "likely coolant leak" in last["summary"] and "at the hoses" in last["summary"]
