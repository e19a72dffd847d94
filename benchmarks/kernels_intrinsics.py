"""What each intrinsic buys: time a kernel with it, and with plain code in its place."""

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.kernels import rfad_forest
from benchmarks.lanes_block import plain_dense, plain_smooth
from benchmarks.timing import Comparison, best_times, machine, print_comparisons
from kernels.compile import kernel, step
from kernels.detectors.statistic import BANK_FIELDS
from kernels.forest import BATCH
from kernels.hotelling import new_hotelling
from kernels.hotelling_matrix import SIDE, TILE, place
from kernels.lanes import padded
from kernels.rank import HEADER, _starts, new_rank
from kernels.rank_groups import BATCH as GROUP_BATCH
from kernels.rank_groups import FEW, LOWEST, MAX_GROUPS, NOW, PADDING
from kernels.rank_table import rank_table
from monitor.detect.forest import Forest
from monitor.ground.forest import export_forest

GROUPS, T2 = "kernels.rank_groups", "kernels.hotelling"

Kernel = Callable[..., None]
Work = Callable[[Kernel], np.ndarray]


@step
def count_untied(row: np.ndarray, new: int, aged: int, entering: int, gone: int) -> tuple:
    now, offset = _starts(row)
    a, b, c, d = np.int32(new), np.int32(aged), np.int32(entering), np.int32(gone)
    past, recent, lead, same = row[HEADER:now], row[now:offset], np.int32(0), np.int32(0)
    for i in range(len(past)):
        lead = np.int32(lead + (past[i] < a) + (b < past[i]))
        same = np.int32(same + (past[i] == a) + (past[i] == c))
    for i in range(len(recent)):
        key = a if recent[i] == b else recent[i]
        lead = np.int32(lead + (c < key) + (key < d))
        same = np.int32(same + (key == a) + (key == c))
    return 2 * (lead - offset + HEADER), same != 1 + (entering == gone)


@step
def find_groups(windows: np.ndarray, now_start: int, room: np.ndarray) -> int:
    room[FEW:] = PADDING
    key, found, end = np.int32(LOWEST), -1, np.int32(0)
    while key != PADDING:
        if found == MAX_GROUPS:
            return 0
        above = np.int32(PADDING)
        for i in range(len(windows)):
            end = np.int32(end + (windows[i] == key) * (1 if i < now_start else NOW))
            above = min(above, windows[i] if windows[i] > key else np.int32(PADDING))
        if found >= 0:
            room[found] = end
            if found < FEW:
                room[FEW + found] = key
        key, found = above, found + 1
    room[found : (found + GROUP_BATCH - 1) & -GROUP_BATCH] = end
    return found


@step
def multiply(tiles: np.ndarray, x: np.ndarray, out: np.ndarray) -> float:
    out[:] = 0
    for i in range(0, len(x), SIDE):
        for j in range(0, i + 1, SIDE):
            tile, across, mirror = tiles[place(i, j) :], x[j:], out[j:]
            for r in range(SIDE):
                own, weight = 0.0, x[np.uint64(i + r)] if j < i else 0.0
                for c in range(SIDE):
                    own += tile[r * SIDE + c] * across[c]
                    mirror[c] += tile[r * SIDE + c] * weight
                out[np.uint64(i + r)] += own
    form = 0.0
    for j in range(len(x)):
        form += out[j] * x[j]
    return form


@step
def subtract_outer(tiles: np.ndarray, u: np.ndarray, sign: float) -> None:
    for i in range(0, len(u), SIDE):
        for j in range(0, i + 1, SIDE):
            tile, down, across = tiles[place(i, j) :], u[i:], u[j:]
            for k in range(TILE):
                tile[k] -= sign * down[k // SIDE] * across[k % SIDE]


@step
def above(inputs: np.ndarray, column: int, threshold: np.float32) -> int:
    batch, rows = inputs[column * BATCH :], 0
    for i in range(BATCH):
        rows |= int(threshold < batch[i]) << i
    return rows


@step
def lowest_bit(word: int) -> int:
    """By that bit's exponent as a float."""
    return (np.float64(word & -word).view(np.int64) >> 52 & 0x7FF) - 1023


@step
def flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1)


@step
def borrow(argument: Any) -> Any:
    return argument


def copy_of(name: str, **plain: Any) -> Any:
    """A module with plain steps in place of those of the same names, and no kernel compiled."""
    spec = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(spec)
    with mock.patch("kernels.compile.kernel", lambda signature: lambda body: (signature, body)):
        spec.loader.exec_module(module)
    vars(module).update(plain)
    return module


def rebuilt(name: str, **plain: Any) -> Kernel:
    module, _, function = name.rpartition(".")
    signature, body = getattr(copy_of(module, **plain), function)
    entry = {"borrow": borrow} if "borrow" in plain else {}
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ONWING_CACHE=folder),
        mock.patch.dict("kernels.compile.__dict__", entry),
    ):
        return kernel(signature)(body)


def cases(rng: np.random.Generator) -> Iterator[tuple[str, str, Work, dict[str, dict[str, Any]]]]:
    """A kernel, some work for it, and the plain steps that stand in for each set of intrinsics."""
    noise = rng.normal(size=(8000, 32))

    def rank(x: np.ndarray) -> Work:
        def work(block: Kernel) -> np.ndarray:
            out = np.empty_like(x)
            block(new_rank(32, 100, 10), rank_table(100, 10), x, np.zeros(32, bool), out)
            return out

        return work

    def hotelling(block: Kernel) -> np.ndarray:
        out = np.empty(len(noise))
        block(new_hotelling(32), noise, out)
        return out

    fitted, healthy = rfad_forest(rng)
    forest = Forest(export_forest(fitted, classes=[1]), healthy.shape[1])
    faulty = healthy + 3 * healthy.std(0) * (rng.random(healthy.shape) < 0.15).astype(np.float32)

    def votes(mean: Kernel) -> np.ndarray:
        with mock.patch("monitor.detect.forest.forest_mean", mean):
            return forest(faulty)

    sources = padded(np.abs(rng.normal(size=(8000, 3, 37))).astype(np.float32))

    def means(block: Kernel) -> np.ndarray:
        bank, out = padded(np.zeros((len(BANK_FIELDS), 37), np.float32)), sources[:, 0].copy()
        block(bank, sources, np.ones_like(sources[0]), sources[0, 0], out)
        return out

    features, weights = rng.random((8000, 128), np.float32), padded(rng.random((129, 32), "f4"))

    def layer(block: Kernel) -> np.ndarray:
        out = np.empty((len(features), 32), np.float32)
        block(features, weights, out)
        return out

    plain = {"lanes": {"dense": plain_dense}}
    yield "Dense layer, 128 by 32", "benchmarks.lanes_block.dense_block", layer, plain
    plain = {"lanes": {"smooth": plain_smooth}}
    yield "EWMA, 37 columns", "benchmarks.lanes_block.smooth_block", means, plain
    plain = {"vectors": {"_count_untied": count_untied}, "borrow": {"borrow": borrow}}
    yield "Rank test", "kernels.rank.rank_block", rank(noise), plain
    plain = {"least": {"find_groups": find_groups}}
    yield "Rank test, 25 levels", "kernels.rank.rank_block", rank(np.round(5 * noise)), plain
    plain = {"lowest_bit": {"move_keys": copy_of(GROUPS, lowest_bit=lowest_bit).move_keys}}
    yield "Rank test, three levels", "kernels.rank.rank_block", rank(np.round(noise / 2)), plain
    learners = {
        "vectors, pair_sums": copy_of(T2, multiply=multiply, subtract_outer=subtract_outer),
        "flat": copy_of(T2, flat=flat),
    }
    plain = {name: {"hotelling_learn": module.hotelling_learn} for name, module in learners.items()}
    yield "T², 32 channels", "benchmarks.hotelling_block.hotelling_block", hotelling, plain
    plain = {"vectors, bits": {"_above": above}}
    yield "Forest, faulty rows", "kernels.forest.forest_mean", votes, plain


def compare() -> Iterator[Comparison]:
    for title, name, work, stand_ins in cases(np.random.default_rng(0)):
        ours = rebuilt(name)
        for intrinsics, plain in stand_ins.items():
            kernels = ours, rebuilt(name, **plain)
            answer, other = map(work, kernels)
            np.testing.assert_allclose(other, answer, rtol=1e-5)
            times = best_times(*(lambda k=k, work=work: work(k) for k in kernels), rounds=15)
            own, peer = (seconds / answer.size for seconds in times)
            yield Comparison(title, own, f"without {intrinsics}", peer)


if __name__ == "__main__":
    print(machine())
    print_comparisons(compare())
