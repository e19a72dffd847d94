"""What is known of engines: the data files in `monitor/knowledge/`, and a user's additions."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from monitor.config.base import Name, Section

# The quantities that say how hard an engine works, best first.
POWER = ("n1", "epr", "torque", "fuel flow", "manifold pressure", "throttle", "rpm")

Names = Annotated[tuple[Name, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Range = Annotated[
    tuple[float, float], BeforeValidator(lambda v: (v, v) if isinstance(v, int | float) else v)
]


class Quantity(Section):
    unit: str = ""
    typical: float | None = Field(default=None, gt=0)
    least_change: float = Field(default=0, ge=0)
    least_noise: float = Field(default=0, ge=0)
    idling: float = Field(default=3, ge=1)
    settles: float = Field(default=0, ge=0)
    follows: float = Field(default=0, ge=0)
    running: float | None = None
    vital: bool = False


class Effect(Section):
    """What a fault does to one quantity. Each range is drawn from afresh for each example."""

    quantity: Names  # the first that the engine has
    size: Range  # in the quantity's unit
    form: Literal["step", "ramp", "oscillation", "noise", "dropouts"] = "step"
    seconds: Range = (5, 5)  # a step's lag, a ramp's length, a period, or a dropout's length
    regime: Literal["any", "low power", "high power"] = "any"
    percent: bool = False  # the size is a percentage of the reading


class Fault(Section):
    effects: tuple[Effect, ...] = Field(min_length=1)  # the first is the plainest sign
    needs: Names = ()  # an engine has this fault only if it has one of these quantities
    cylinders: tuple[int, ...] = ()  # how many it may touch; none is the whole engine
    begins: Literal["any time", "in flight", "between flights"] = "any time"
    check: str = Field(default="", max_length=80)  # what a mechanic does about it
    urgent: bool = False

    @model_validator(mode="after")
    def _some(self) -> Self:
        if any(count < 1 for count in self.cylinders):
            raise ValueError("cylinders counts them, so each is 1 or more")
        return self


@cache
def built_in(name: str) -> dict[str, Any]:
    return tomllib.loads((files("monitor.knowledge") / f"{name}.toml").read_text("utf-8"))


def with_built_in(name: str, given: Any) -> Any:
    """A user's tables laid over the data file's, key by key."""
    if not isinstance(given, dict):
        return given
    tables = dict(built_in(name))
    for key, table in given.items():
        key = " ".join(key.casefold().split())
        tables[key] = tables.get(key, {}) | table if isinstance(table, dict) else table
    return tables
