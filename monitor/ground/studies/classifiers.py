"""Classifiers simulated from their confusion matrices, under Goebel's three output models."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator
from scipy.special import ndtr, ndtri

from monitor.config import read_toml
from monitor.config.base import Section
from monitor.errors import UserError

EXAMPLE = Path(__file__).with_name("classifiers.toml")
MODELS = ("one-sided Gaussian", "bivariate Gaussian", "bivariate uniform")  # Goebel's best first

# Names head the columns of the case sheet, so none may begin like a spreadsheet's formula.
Name = Annotated[str, Field(pattern=r"^\w([\w ./-]*\w)?$")]
Matrix = list[list[Annotated[float, Field(ge=0)]]]


class Design(Section):
    classes: list[Name] = Field(min_length=2, max_length=32)  # healthy first
    classifiers: dict[Name, Matrix] = Field(min_length=2, max_length=16)
    mean: float = Field(default=0.75, ge=0.5, le=1)  # of the bivariate Gaussian model
    spread: float = Field(default=0.2, ge=0.02, le=100)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for names in (self.classes, self.classifiers):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"a name is repeated in {', '.join(names)}")
        if "healthy" in (name.casefold() for name in self.classes[1:]):
            raise ValueError("the healthy class must come first")
        size = len(self.classes)
        for name, matrix in self.classifiers.items():
            if len(matrix) != size or any(len(row) != size or not any(row) for row in matrix):
                raise ValueError(
                    f"{name!r} needs {size} rows of {size} numbers, one for each class, "
                    "and no row of only zeros"
                )
        return self

    @property
    def rates(self) -> np.ndarray:
        """[true class, classifier, class]: how often the classifier answers with that class."""
        counts = np.array(list(self.classifiers.values())).transpose(1, 0, 2)
        return counts / counts.sum(axis=2, keepdims=True)


def load_design(path: Path) -> Design:
    try:
        return Design.model_validate(read_toml(path))
    except ValidationError as error:
        first = error.errors()[0]
        cause = [".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")]
        raise UserError(": ".join(filter(None, [str(path), *cause]))) from None


def simulate(design: Design, model: str, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Outputs[case, classifier, class], each above a half as often as its confusion matrix says."""
    rates = design.rates[truth]
    is_true = truth[:, None, None] == np.arange(len(design.classes))
    reliability = np.where(is_true, rates, 1 - rates)
    draws = rng.random(rates.shape)

    # The error is an output's distance from the right answer: 1 for the true class, else 0.
    if model == "one-sided Gaussian":
        z = ndtri((1 + reliability) / 2)
        error = np.minimum(0.5 * ndtri((1 + draws) / 2) / np.maximum(z, 1e-9), 1)
    else:
        start = np.where(rng.random(rates.shape) < reliability, 0, 0.5)  # of the half it falls in
        if model == "bivariate uniform":
            error = start + draws / 2
        else:  # the normal curve, cut to that half; counted from above, where the tail is exact
            centre = 1 - design.mean
            high, low = (ndtr((centre - edge) / design.spread) for edge in (start, start + 0.5))
            error = centre - design.spread * ndtri(high - draws * (high - low))
    return np.where(is_true, 1 - error, error)
