"""Results as tables and plots. A result is a dict of plain values, so it is its own JSON."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.errors import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Result = dict[str, Any]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = (
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in lines
    )
    return "\n".join([printable(title), *body])


def shown(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def shares(matrix: Sequence[Sequence[float]]) -> np.ndarray:
    """Each row over its sum; a row of zeros stays so."""
    counts = np.array(matrix, float)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def confusion_table(title: str, labels: Sequence[str], matrix: Sequence[Sequence[float]]) -> str:
    """Columns are numbered, so that long names do not make it wider than a terminal."""
    rows = (
        [f"{number} {label}", *(f"{100 * share:.1f}" for share in row)]
        for number, (label, row) in enumerate(zip(labels, shares(matrix), strict=True))
        if row.any()
    )
    return table(
        f"{title}, % of each row", ["truth \\ answer", *map(str, range(len(labels)))], rows
    )


def draw_confusion(axes: "Axes", labels: Sequence[str], matrix: Sequence[Sequence[float]]) -> None:
    percent = 100 * shares(matrix)
    axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    for row, column in np.argwhere(percent >= 0.5):
        value = percent[row, column]
        axes.text(
            column,
            row,
            f"{value:.0f}",
            color="white" if value > 50 else "black",
            size=min(10, 120 / len(labels)),
            ha="center",
            va="center",
        )
    axes.set_xticks(range(len(labels)), labels, rotation=40, ha="right")
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="answer", ylabel="truth")


def save_plot(path: Path, draw: "Callable[[Result, Figure], None]", result: Result) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(layout="constrained", dpi=110)
        draw(result, figure)
        figure.savefig(path)
