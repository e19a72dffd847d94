"""A designed set of conceptual cases, as a sheet in which the user rates each class."""

import csv
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monitor.config import parse_config
from monitor.errors import UserError, suggestion
from monitor.ground.logs import open_log
from monitor.ground.studies.classifiers import Design

CONFIDENCES = np.array([0.9, 0.75, 0.6])


class Rated(NamedTuple):
    lines: np.ndarray  # of the sheet
    outputs: np.ndarray  # [case, classifier, class]
    ratings: np.ndarray  # [case, class]


def covering_array(levels: list[int]) -> np.ndarray:
    """Runs[run, factor] in which any two factors meet in every pair of their levels.

    It is the orthogonal array over a prime, folded down to each factor's number of levels.
    """
    prime = next(n for n in count(max(*levels, len(levels))) if all(n % k for k in range(2, n)))
    slope, start = np.divmod(np.arange(prime**2), prime)
    runs = (start[:, None] + slope[:, None] * np.arange(len(levels))) % prime % levels
    return runs[np.sort(np.unique(runs, axis=0, return_index=True)[1])]


def _columns(design: Design) -> tuple[list[str], list[str], list[str]]:
    return (
        [f"{name} says" for name in design.classifiers],
        [f"{name} confidence" for name in design.classifiers],
        [f"rating {name}" for name in design.classes],
    )


def write_cases(design: Design, path: Path) -> int:
    """Write the sheet with its ratings blank. Returns the number of cases."""
    says, confidences, ratings = _columns(design)
    runs = covering_array([len(design.classes), len(CONFIDENCES)] * len(says))
    try:
        with path.open("x", newline="", encoding="utf-8") as file:
            header = [name for pair in zip(says, confidences, strict=True) for name in pair]
            writer = csv.DictWriter(file, header + ratings)
            writer.writeheader()
            for run in runs:
                row = dict(zip(says, np.take(design.classes, run[::2]), strict=True))
                writer.writerow(row | dict(zip(confidences, CONFIDENCES[run[1::2]], strict=True)))
    except FileExistsError:
        raise UserError(f"{path} exists, and may hold ratings; write to another file") from None
    return len(runs)


def read_ratings(design: Design, path: Path) -> Rated:
    """The cases that have a rating. Among those, a blank rating is 0."""
    says, confidences, ratings = _columns(design)
    channels: dict[str, dict] = {name: {} for name in confidences + ratings}
    channels |= {name: {"type": "category"} for name in says}
    config = parse_config({"channels": channels, "log": {"period": 1}})
    with open_log(path, config, note=lambda remark: None) as reader:
        pieces = [piece for sheet in reader.pieces() for piece in sheet]
    values = np.vstack([piece.block.values for piece in pieces])
    answers, sure, rated = (
        values[:, [config.names.index(name) for name in group]] for group in _columns(design)
    )
    kept = ~np.isnan(rated).all(axis=1)
    if not kept.any():
        raise UserError(f"{path}: no case is rated yet; fill in the rating columns, from 0 to 1")
    lines = np.concatenate([piece.lines for piece in pieces])[kept]
    answers, sure, rated = answers[kept], sure[kept], np.nan_to_num(rated[kept])

    texts = {number: text for piece in pieces for number, text in piece.block.texts.items()}
    classes = [name.casefold() for name in design.classes]
    named = np.zeros((*answers.shape, len(classes)), bool)
    for case, line in enumerate(lines):
        for column, value in zip(confidences + ratings, [*sure[case], *rated[case]], strict=True):
            if not 0 <= value <= 1:
                raise UserError(f"{path}: line {line}: {column!r} must be from 0 to 1")
        for classifier, number in enumerate(answers[case]):
            text = texts.get(number, "")
            if text.casefold() not in classes:
                hint = suggestion(text, design.classes)
                raise UserError(f"{path}: line {line}: {text!r} is not a class{hint}")
            named[case, classifier, classes.index(text.casefold())] = True
    return Rated(lines, np.where(named, sure[..., None], 1 - sure[..., None]), rated)
