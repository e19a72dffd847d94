"""What the benchmarks share: timing beside a peer, and the table of ratios."""

import math
import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


def best_times(
    *jobs: Callable[[], object], rounds: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each job's least time in seconds, after a warm-up.

    The jobs take turns, so that a busy spell on the machine falls on all of them.
    """
    best = [math.inf] * len(jobs)
    for job in jobs:
        job()
    for _ in range(rounds):
        for i, job in enumerate(jobs):
            start = clock()
            job()
            best[i] = min(best[i], clock() - start)
    return best


@dataclass(frozen=True)
class Comparison:
    work: str
    seconds: float  # onwing's, for one unit of the work
    peer: str
    peer_seconds: float
    target: float | None = None  # the least speed-up wanted

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        return f"{self.target:.3g}x {'met' if self.ratio >= self.target else 'MISSED'}"


def duration(seconds: float) -> str:
    """A time in the unit that suits it, such as "41 ns"."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table whose columns line up."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def print_comparisons(comparisons: Iterable[Comparison]) -> None:
    print_table(
        ("Work", "onwing", "Peer", "Peer's time", "Speed-up", "Target"),
        (
            (
                c.work,
                duration(c.seconds),
                c.peer,
                duration(c.peer_seconds),
                f"{c.ratio:.3g}x",
                c.verdict,
            )
            for c in comparisons
        ),
    )


def machine() -> str:
    """The hardware and Python that the figures come from."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{next(names, platform.processor())} ({platform.machine()}), {os.cpu_count()} cores, "
        f"Python {platform.python_version()}"
    )
