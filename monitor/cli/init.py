from pathlib import Path

import click

from monitor.cli._options import logs_argument


@click.command()
@logs_argument
def command(logs: tuple[Path, ...]) -> None:
    """Print a configuration that fits your logs.

    It names the time columns, the likely engine channels and conditions with their units, and a
    gate. It works as it stands; its comments say what was guessed and what was left out.

    \b
    Example:
      onwing init flights/ > engine.toml
    """
    from monitor.ground.init import draft_config
    from monitor.ground.logs import find_logs

    click.echo(draft_config(find_logs(logs), show_progress=True).encode(), nl=False)
