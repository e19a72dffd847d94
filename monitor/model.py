"""The model file: everything that training learned, in one sealed file."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from monitor.config import Config
from monitor.errors import UserError, suggestion
from monitor.packing import pack, seal, unseal, write_atomically
from monitor.units import known_unit

FORMAT = 2
MAX_BYTES = 512 * 2**20

Part = dict[str, Any]  # numbers, text, lists, maps and arrays


def describe_channels(config: Config) -> dict[str, str]:
    return {name: f"{c.role} {c.type}" for name, c in sorted(config.channels.items())}


def describe_settings(config: Config) -> dict[str, str]:
    """What training learns under, though a model can run under others."""
    tables = config.model_dump(include={"gate", "running", "flying", "faults"}, exclude_none=True)
    settings = {f"[{name}]": table for name, table in tables.items()}
    settings["[detectors.rfad]"] = config.detectors.rfad.model_dump()
    settings |= {f"whether {name} is off": True for name in config.detectors.off}
    for name, c in config.channels.items():
        settings[f"the quantity, engine or cylinder of {name!r}"] = c.quantity, c.engine, c.cylinder
    for fault in settings["[faults]"].values():  # these are read as an alert is told
        del fault["check"], fault["urgent"]
    return {name: json.dumps(value, sort_keys=True) for name, value in settings.items()}


@dataclass(frozen=True)
class Model:
    channels: dict[str, str]  # name -> role and type
    parts: dict[
        str, Part
    ]  # by the detector that reads it: "detection", "rfad", "library", "diagnosis"
    settings: dict[str, str] = field(default_factory=dict)  # empty if they were not recorded

    def with_part(self, name: str, part: Part) -> "Model":
        return replace(self, parts=self.parts | {name: part})

    def trained_under(self, config: Config) -> "Model":
        return replace(self, settings=describe_settings(config))

    def outdated(self, config: Config) -> str:
        """A warning, if settings that training learned under have changed since."""
        now = describe_settings(config)
        changed = "; ".join(name for name, was in self.settings.items() if now.get(name) != was)
        return changed and f"train again: the model has not learned the change to {changed}"

    def digest(self, part: str) -> str:
        """Names a part's content, so that state learned under another can be told apart."""
        return hashlib.sha256(pack(self.parts.get(part))).hexdigest()[:16]

    def save(self, path: Path | str) -> None:
        content = {"channels": self.channels, "parts": self.parts, "settings": self.settings}
        write_atomically(Path(path), seal("model", FORMAT, content))

    def check(self, config: Config) -> None:
        """Refuse a configuration whose channels are not the ones trained on."""
        wanted = describe_channels(config)
        faults = [
            f"{name!r} is not in the model{suggestion(name, self.channels.keys() - wanted.keys())}"
            if name not in self.channels
            else f"{name!r} was trained as a {self.channels[name]} but is configured as a {kind}"
            for name, kind in wanted.items()
            if self.channels.get(name) != kind
        ]
        faults += [f"{name!r} is not configured" for name in self.channels if name not in wanted]
        units = self.parts.get("detection", {}).get("units", {})
        if not isinstance(units, dict) or not all(isinstance(u, str) for u in units.values()):
            raise UserError("the model file is damaged: its units are not text")
        for name, unit in units.items():
            now = config.channels[name].unit if name in wanted else ""
            if unit and now and (known_unit(unit) or unit) != (known_unit(now) or now):
                faults.append(f"{name!r} was trained in {unit} but is configured in {now}")
        if faults:
            raise UserError(
                "the model's channels differ from the configuration's: " + "; ".join(faults)
            )


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        if not file.peek().startswith(b"onwing model "):
            raise UserError("not an onwing model file")
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"a model may have {MAX_BYTES >> 20} MiB at most")
        return file.read()


def read_model(path: Path) -> tuple[int, Model]:
    """Its format, and the model as it was stored."""
    version, content = unseal("model", FORMAT, _read(path))
    match content:
        case {"channels": dict(channels), "parts": dict(parts)} if (
            isinstance(settings := content.get("settings", {}), dict)
            and all(isinstance(name, str) for name in (*channels, *settings))
            and all(isinstance(part, dict) for part in parts.values())
        ):
            return version, Model(channels, dict(parts), settings)
    raise UserError("the model file is damaged: it lacks its channels or its parts")


def load_model(path: Path | str, config: Config) -> Model:
    try:
        version, model = read_model(Path(path))
        model.check(config)
        if version == 1:
            from monitor.released import upgrade_parts  # which loads the kernels

            model = Model(model.channels, upgrade_parts(model.parts, config))
        if "detection" not in model.parts:
            raise UserError("the model file is damaged: it lacks its detection part")
    except UserError as error:
        raise type(error)(f"{path}: {error}") from None
    return model


def array(part: Part, name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """An array of a part, proved to have the type and shape that kernels index blindly."""
    value = part.get(name)
    if (
        not isinstance(value, np.ndarray)
        or value.dtype != dtype
        or value.ndim != len(shape)
        or any(want not in (None, have) for want, have in zip(shape, value.shape, strict=True))
    ):
        raise UserError(f"the model file is damaged: {name!r} is missing or has the wrong shape")
    return value
