"""The TOML configuration, checked."""

import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from monitor.config.base import Section
from monitor.config.detection import Alerts, Bounds, Channel, Codes, Detectors
from monitor.config.knowledge import Fault, Quantity, with_built_in
from monitor.config.log import Log
from monitor.config.service import Bus, Service, State
from monitor.config.trend import Trend
from monitor.errors import UserError, suggestion

MAX_CHANNELS = 512
MAX_ENGINES = 32
CYCLE_SECONDS = 7200.0  # what a cycle counts for, where a time is asked for
MAX_TOML_BYTES = 2**20


class Config(Section):
    channels: dict[str, Channel] = Field(min_length=1, max_length=MAX_CHANNELS)
    gate: dict[str, Bounds] = Field(default_factory=dict)  # of the whole asset
    running: dict[str, Bounds] = Field(default_factory=dict)  # of the named channel's engine
    flying: dict[str, Bounds] = Field(default_factory=dict)  # tells flight from ground running
    alerts: Alerts = Alerts()
    codes: Codes = Codes()
    quantities: dict[str, Quantity] = Field(default={}, validate_default=True)
    faults: dict[str, Fault] = Field(default={}, validate_default=True)
    detectors: Detectors = Detectors()
    trend: Trend = Trend()
    log: Log = Log()
    bus: Bus = Bus()
    state: State = Field(default={}, validate_default=True)  # its folder depends on the file's
    service: Service = Service()

    @field_validator("quantities", "faults", mode="before")
    @classmethod
    def _add_built_in(cls, given: Any, info: ValidationInfo) -> Any:
        return with_built_in(str(info.field_name), given)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.monitored:
            raise ValueError(
                "every channel is a condition or a category, so there is nothing to monitor"
            )
        named = [("gate", gates) for gates in (self.gate, self.running, self.flying)]
        named += [("when", limit.when) for c in self.channels.values() for limit in c.limits]
        for what, name, bounds in ((w, *pair) for w, table in named for pair in table.items()):
            if name not in self.channels:
                hint = suggestion(name, self.channels)
                raise ValueError(f"{what} {name!r} is not a channel{hint}")
            if self.channels[name].type == "category":
                raise ValueError(f"{what} {name!r} is a category; a {what} needs a number")
            if bounds.empty:
                raise ValueError(f"{what} {name!r} needs min, max or both")
        for name in self.log.optional:
            if name not in self.channels:
                hint = suggestion(name, self.channels)
                raise ValueError(f"log.optional: {name!r} is not a channel{hint}")
        if len(self.engines) > MAX_ENGINES + 1:
            raise ValueError(f"an asset may have {MAX_ENGINES} engines at most")
        for name, channel in self.channels.items():
            if channel.quantity and channel.quantity not in self.quantities:
                hint = suggestion(channel.quantity, self.quantities)
                raise ValueError(
                    f"{name!r} has the unknown quantity {channel.quantity!r}{hint}; "
                    "a new one needs a table under [quantities]"
                )
        for name, fault in self.faults.items():
            for quantity in (q for effect in fault.effects for q in effect.quantity):
                if quantity not in self.quantities:
                    hint = suggestion(quantity, self.quantities)
                    raise ValueError(f"fault {name!r} has the unknown quantity {quantity!r}{hint}")
        self.trend.check(self.channels)
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The column order of every array: monitored numbers, other numbers, then categories.

        Each group is sorted, so that the order of the file does not matter.
        """
        return (*self.monitored, *self.conditions, *self.categories)

    @cached_property
    def monitored(self) -> tuple[str, ...]:
        return self._select("number", "monitored")

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        return self._select("number", "condition")

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return self._select("category", "monitored", "condition")

    @cached_property
    def engines(self) -> tuple[str, ...]:
        """The airframe, which has no name, and then each engine."""
        return tuple(sorted({"", *(channel.engine for channel in self.channels.values())}))

    @property
    def time_scale(self) -> float:
        """The seconds in one unit of `t`."""
        return CYCLE_SECONDS if self.log.cycles else 1.0

    def engine_of(self, name: str) -> int:
        return self.engines.index(self.channels[name].engine)

    def quantity_of(self, name: str) -> Quantity:
        return self.quantities.get(self.channels[name].quantity) or Quantity()

    def _select(self, kind: str, *roles: str) -> tuple[str, ...]:
        chosen = (n for n, c in self.channels.items() if c.type == kind and c.role in roles)
        return tuple(sorted(chosen))


def parse_config(
    table: dict[str, Any], source: str = "configuration", folder: Path = Path()
) -> Config:
    """Check a parsed TOML table. Relative paths in it start from `folder`."""
    if "channels" not in table:
        hint = next((f" (not [{key}])" for key in table if suggestion(key, ["channels"])), "")
        raise UserError(f"{source}: it needs [channels]{hint}; `onwing init LOG...` drafts them")
    try:
        return Config.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        lines = [
            ": ".join(filter(None, [source, ".".join(map(str, e["loc"])), e["msg"]]))
            for e in error.errors()
        ]
        raise UserError("\n".join(lines).replace("Value error, ", "")) from None


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_TOML_BYTES + 1)
    if len(data) > MAX_TOML_BYTES:
        raise UserError(f"{path}: too large for a configuration, which may have 1 MiB at most")
    try:
        return tomllib.loads(data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None


def load_config(path: Path | str) -> Config:
    path = Path(path)
    return parse_config(read_toml(path), str(path), path.absolute().parent)
