"""scikit-learn's trees, as the plain arrays that `kernels.forest` walks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kernels.forest import LARGEST, NAN_JUMPS, NEGATED, VARIANTS
from monitor.model import Part


def export_forest(trees: Iterable[Any], classes: Sequence[int] | None = None) -> Part:
    """Export a fitted forest classifier, or a list of trees that share their classes.

    The outputs are the columns of `predict_proba`, or only those listed in `classes`.
    """
    laid = [_lay_out(tree.tree_) for tree in trees]
    sizes = [len(tree[0]) for tree in laid]
    roots = np.cumsum([0, *sizes[:-1]])
    source, threshold, jump, shares = map(np.concatenate, zip(*laid, strict=True))
    jump += np.repeat(roots, sizes)
    shares = (shares if classes is None else shares[:, classes]).astype(np.float32)
    # Shares are never negative, so the row of zeros sorts first.
    values, rows = np.unique(np.pad(shares, ((1, 0), (0, 0))), axis=0, return_inverse=True)
    jump[np.isnan(threshold)] = -rows.reshape(-1)[1:]
    sources, column = np.unique(source, return_inverse=True)
    return {
        "roots": roots.astype(np.uint32),
        "column": column.astype(np.uint32),
        "threshold": threshold,
        "jump": jump.astype(np.int32),
        "sources": sources.astype(np.int32),
        "values": values,
    }


def _lay_out(tree: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A tree's sources, thresholds and jumps, and its leaves' class shares, in running order."""
    left, right, weight = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    leaf = left < 0
    stays_left = weight[left] >= weight[right]
    away = np.where(stays_left, right, left)
    order = _runs(np.where(stays_left, left, right).tolist(), away.tolist())

    # The largest float32 that goes left. To stay right is x > limit, or -x <= the float below it.
    limit = np.minimum(tree.threshold, LARGEST).astype(np.float32)
    with np.errstate(over="ignore"):
        limit = np.where(limit > tree.threshold, np.nextafter(limit, -np.inf), limit)
        threshold = np.where(stays_left, limit, np.nextafter(-limit, -np.inf))
    threshold[leaf] = np.nan
    nan_jumps = tree.missing_go_to_left.astype(bool) != stays_left
    source = VARIANTS * tree.feature + NEGATED * ~stays_left + NAN_JUMPS * nan_jumps
    source[leaf] = 0
    shares = tree.value[order[leaf[order]], 0]
    return source[order], threshold[order], np.argsort(order)[away[order]], shares


def _runs(stay: list[int], away: list[int]) -> np.ndarray:
    """Every node, each followed by the child that most rows go to."""
    order, heads = [], [0]
    for node in heads:
        while stay[node] >= 0:
            order.append(node)
            heads.append(away[node])
            node = stay[node]
        order.append(node)
    return np.array(order)
