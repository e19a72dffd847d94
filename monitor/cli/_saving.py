"""How the training commands write a model."""

from contextlib import suppress
from pathlib import Path

import click

from monitor.errors import UserError, printable
from monitor.model import Model, read_model
from monitor.packing import write_atomically


def _labels(model: Model) -> set[str]:
    return set(model.parts.get("diagnosis", {}).get("labels", ())) - {"healthy"}


def save(model: Model, output: Path) -> None:
    """A model that it replaces is kept, if that one can name a fault that this one cannot."""
    lost: set[str] = set()
    with suppress(UserError):  # it is no model
        lost = _labels(read_model(output)[1]) - _labels(model) if output.is_file() else lost
    if lost:
        write_atomically(kept := Path(f"{output}.replaced"), output.read_bytes())
        text = (
            f"The new model has not learned {', '.join(map(repr, sorted(lost)))}: run "
            f"`onwing train-diagnosis` with their examples. The old model is kept as {kept}"
        )
        click.echo(printable(text), err=True)
    model.save(output)
