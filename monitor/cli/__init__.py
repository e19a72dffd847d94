"""The `onwing` command. Each subcommand is the `command` of a module here, and imports lazily."""

import importlib
import pkgutil
from typing import Any

import click

from monitor.errors import UserError, printable

GROUND_MODULES = {"jinja2", "matplotlib", "pyarrow", "scipy", "sklearn"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in modules if not name.startswith("_"))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (UserError, OSError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in GROUND_MODULES:
                raise
            raise click.ClickException(
                f"this command needs the ground extra ({error.name} is missing): "
                "run pip install '.[ground]' in the onwing source folder"
            ) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="onwing")
def main() -> None:
    """Watch aircraft engines for anomalies. Advisory maintenance software, not a crew alert.

    \b
    Examples:
      onwing demo
      onwing init logs/ > engine.toml
      onwing train -c engine.toml -o engine.model logs/
      onwing scan -c engine.toml -m engine.model new-flight.csv
      onwing run -c engine.toml -m engine.model
    """
