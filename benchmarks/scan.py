"""Time `scan` beside river, its growth with channels and rows, and the other ground commands."""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from threadpoolctl import threadpool_limits

from benchmarks.daemon import model_for, river_seconds
from benchmarks.daemon_rig import channels, healthy, toml
from benchmarks.timing import (
    Comparison,
    best_times,
    duration,
    machine,
    print_comparisons,
    print_table,
)
from monitor import api
from monitor.cli import main as onwing

USUAL_ROWS = 36_000  # ten hours at 1 Hz

Row = tuple[object, ...]


def table(rows: int, count: int, seed: int = 0) -> pa.Table:
    """Two decimals, as avionics write."""
    columns = dict(
        zip(channels(count)["channels"], healthy(rows, count, seed).round(2).T, strict=True)
    )
    return pa.table({"t": np.arange(rows), **columns})


def write(path: Path, rows: int, count: int, seed: int = 0) -> Path:
    writer = pa.parquet.write_table if path.suffix == ".parquet" else pa.csv.write_csv
    writer(table(rows, count, seed), path)
    return path


def options(folder: Path, count: int) -> list[object]:
    (folder / "engine.toml").write_text(toml(channels(count)))
    model_for(count).save(folder / "engine.model")
    return ["-c", folder / "engine.toml", "-m", folder / "engine.model"]


def in_process(*arguments: object) -> None:
    """The whole command, but for starting Python and importing."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if onwing(list(map(str, arguments)), standalone_mode=False):
            raise RuntimeError(f"onwing {arguments[0]} failed")


def from_shell(*arguments: object) -> tuple[str, str]:
    """The wall time of a command, and the peak memory of its first process."""
    command = [sys.executable, "-m", "monitor", *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"onwing {arguments[0]} failed")
    return duration(time.perf_counter() - started), f"{peak / 1e6:.0f} MB"


def row_seconds(folder: Path, count: int, rows: int, ending: str = ".csv") -> float:
    log = write(folder / f"log{ending}", rows, count)
    job = partial(in_process, "scan", *options(folder, count), "--json", "-j", 1, log)
    return best_times(job, rounds=3, clock=time.perf_counter)[0] / rows  # as river is timed


def compare() -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        ours = row_seconds(Path(folder), 32, 3 * USUAL_ROWS)
    return [Comparison("scan, 32-channel CSV", ours, "river HalfSpaceTrees", river_seconds(), 3)]


def growth(folder: Path) -> Iterator[Row]:
    cases = [(count, USUAL_ROWS, ".csv") for count in (8, 32, 128, 512)]
    for count, rows, ending in [
        *cases,
        (32, 10 * USUAL_ROWS, ".csv"),
        (32, USUAL_ROWS, ".parquet"),
    ]:
        each = row_seconds(folder, count, rows, ending)
        yield count, f"{rows:,}", ending, duration(each), duration(each / count)


def commands(folder: Path) -> Iterator[Row]:
    both = options(folder, 32)
    (folder / "fleet").mkdir()
    for seed in range(100):
        write(folder / "fleet" / f"{seed}.csv", 3600, 32, seed)
    inputs = {
        "1 h": folder / "fleet" / "0.csv",
        "100 h, one log": write(folder / "long.csv", 10 * USUAL_ROWS, 32),
        "100 h, 100 logs": folder / "fleet",
    }
    yield "--help", "", *from_shell("--help")
    for size, logs in inputs.items():
        yield "init", size, *from_shell("init", logs)
        yield "scan", size, *from_shell("scan", *both, logs)
        yield "scan --scores", size, *from_shell("scan", *both, "--scores", folder / "s", logs)
        yield "report", size, *from_shell("report", *both, "-o", folder / "report.html", logs)
    yield "scan --jobs 1", size, *from_shell("scan", *both, "-j", 1, logs)
    for size, rows in (("1 h", 3600), ("100 h", 10 * USUAL_ROWS)):
        job = partial(api.scan, channels(32), table(rows, 32).to_pandas(), model_for(32))
        yield "api.scan", f"{size}, data frame", duration(best_times(job, rounds=2)[0]), ""


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["peer", "growth", "commands"]))
def main(parts: tuple[str, ...]) -> None:
    print(machine())
    if not parts or "peer" in parts:
        print_comparisons(compare())
    with tempfile.TemporaryDirectory() as folder:
        if not parts or "growth" in parts:
            print_table(("Channels", "Rows", "Log", "A row", "A reading"), growth(Path(folder)))
        if not parts or "commands" in parts:
            print_table(
                ("Command", "32 channels at 1 Hz", "Time", "Memory"), commands(Path(folder))
            )


if __name__ == "__main__":
    main()
