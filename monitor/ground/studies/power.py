"""Eklund's experiment: how often three tests find a shift between the recent past and now."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from kernels.rank import rank_p_values
from kernels.rank_table import least_p
from monitor.ground.evaluation.display import Result, table
from monitor.ground.progress import progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOISES = ("normal", "fat-tail")
TESTS = {"t": "Welch's t", "u": "U (normal approximation)", "rank": "rank permutation"}
ALTERNATIVES = {"both": "two-sided", "up": "greater", "down": "less"}
BATCH = 1000  # trials in memory at once


def draw_noise(kind: str, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    noise = rng.standard_normal(shape)
    if kind == "fat-tail":
        noise *= rng.choice([1, 3, 10], shape, p=[0.495, 0.495, 0.01]) / 3
    return noise


def p_values(x: np.ndarray, past: int, side: str) -> dict[str, np.ndarray]:
    """Each test's p for each row of `x`, whose first `past` values are the past."""
    before, now = x[:, :past], x[:, past:]
    options = {"axis": 1, "alternative": ALTERNATIVES[side]}
    return {
        "t": stats.ttest_ind(now, before, equal_var=False, **options).pvalue,
        "u": stats.mannwhitneyu(now, before, method="asymptotic", **options).pvalue,
        "rank": rank_p_values(x.T, past, now.shape[1], side=side)[-1],
    }


def study_power(
    shifts: Sequence[float],
    pasts: Sequence[int],
    nows: Sequence[int],
    significance: float,
    side: str,
    trials: int,
    seed: int,
) -> Result:
    """The share of trials that each test rejects. All tests and shifts share the same noise."""
    shifts = sorted(set(shifts))
    windows = list(product(NOISES, sorted(set(pasts)), sorted(set(nows))))
    cells = []
    with progress(len(windows) * trials, "Testing") as advance:
        for noise, past, now in windows:
            rng = np.random.default_rng([seed, NOISES.index(noise), past, now])
            found = {shift: dict.fromkeys(TESTS, 0) for shift in shifts}
            for done in range(0, trials, BATCH):
                x = draw_noise(noise, rng, (min(BATCH, trials - done), past + now))
                for shift, counts in found.items():
                    moved = x + shift * (np.arange(past + now) >= past)
                    for test, p in p_values(moved, past, side).items():
                        counts[test] += int((p <= significance).sum())
                advance(len(x))
            cells += [
                {"noise": noise, "past": past, "now": now, "shift": shift}
                | {test: count / trials for test, count in counts.items()}
                | {"least_p": least_p(past, now, side)}
                for shift, counts in found.items()
            ]
    return {"significance": significance, "side": side, "trials": trials, "cells": cells}


def describe(result: Result) -> list[str]:
    rows, short = [], False
    for cell in result["cells"]:
        powerless = cell["least_p"] > result["significance"]
        short |= powerless
        t, u, rank = (f"{100 * cell[test]:.1f}" for test in TESTS)
        rank = f"* {rank}" if powerless else rank
        rows.append([cell["noise"], cell["past"], cell["now"], f"{cell['shift']:g}", t, u, rank])
    notes = (
        f"{result['trials']:,} trials a row, so within "
        f"{98 / result['trials'] ** 0.5:.1f} points at 95%. A shift of 0 gives the false positives."
    )
    if short:
        notes += "\n* These windows cannot give so small a p, so the exact test never rejects."
    return [table(_title(result), ["noise", "past", "now", "shift", "t", "U", "rank"], rows), notes]


def draw(result: Result, figure: "Figure") -> None:
    panels: dict[tuple[str, int, int], list[Result]] = {}
    for cell in result["cells"]:
        panels.setdefault((cell["noise"], cell["past"], cell["now"]), []).append(cell)
    columns = len({now for _, _, now in panels})
    rows = len(panels) // columns
    figure.set_size_inches(max(7, 2.7 * columns), 1.2 + 2 * rows)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes, ((noise, past, now), cells) in zip(grid.flat, panels.items(), strict=True):
        shifts = [cell["shift"] for cell in cells]
        for (test, name), style in zip(TESTS.items(), ("o-", "s--", "x:"), strict=True):
            axes.plot(shifts, [100 * cell[test] for cell in cells], style, label=name, ms=5)
        axes.set_title(f"{noise}, past {past}, now {now}", size=10)
        axes.set_ylim(-4, 104)
    for axes in grid[-1]:
        axes.set_xlabel("shift")
    figure.suptitle(_title(result))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _title(result: Result) -> str:
    return f"% of shifts found at significance {result['significance']:g}, side {result['side']}"
