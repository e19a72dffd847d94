"""Reading the model's diagnosis part, with every value proved before it is used."""

from typing import Any

import numpy as np

from monitor.errors import UserError
from monitor.model import Part, array


def require(holds: Any, name: str) -> None:
    if not holds:
        raise UserError(f"the model file is damaged: {name!r} of its diagnosis is not valid")


def section(part: Part, name: str) -> Part:
    require(isinstance(part.get(name), dict), name)
    return part[name]


def numbers(part: Part, name: str, *shape: int | None) -> np.ndarray:
    values = array(part, name, np.float32, *shape)
    require(np.isfinite(values).all(), name)
    return values


def scales(part: Part, name: str, *shape: int | None) -> np.ndarray:
    """Numbers to divide by."""
    values = numbers(part, name, *shape)
    require((values > 0).all(), name)
    return values


def indices(part: Part, name: str, limit: int | tuple[int, ...], *shape: int | None) -> np.ndarray:
    values = array(part, name, np.int32, *shape)
    require(((values >= 0) & (values < limit)).all(), name)
    return values
