"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from monitor.config import Config
    from monitor.model import Model

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
LOG = click.Path(exists=True, allow_dash=True, path_type=Path)

config_option = click.option(
    "-c", "--config", "config_path", type=FILE, required=True, help="The TOML configuration."
)
model_option = click.option(
    "-m", "--model", "model_path", type=FILE, help="A model from `onwing train`."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
logs_argument = click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=LOG)


def load(config_path: Path, model_path: Path | None = None) -> "tuple[Config, Model | None]":
    from monitor.config import load_config
    from monitor.errors import printable
    from monitor.model import load_model

    config = load_config(config_path)
    model = load_model(model_path, config) if model_path else None
    if model and (warning := model.outdated(config)):
        click.echo(printable(f"{model_path}: {warning}"), err=True)
    return config, model
