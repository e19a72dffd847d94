import math
from pathlib import Path

import click

from monitor.cli._options import FILE, config_option, logs_argument
from monitor.errors import UserError


@click.command()
@config_option
@click.option(
    "--speed",
    type=click.FloatRange(0, min_open=True),
    help="Pace the samples: 1 is real time, 60 is a minute each second. By default, flat out.",
)
@click.option("--key", type=FILE, help="The publisher's secret key, if the sensor bus uses CURVE.")
@logs_argument
def command(
    config_path: Path, speed: float | None, key: Path | None, logs: tuple[Path, ...]
) -> None:
    """Publish logs on the sensor bus, losing nothing.

    It binds the first address in [bus] sensors, waits up to a minute for the daemon, and ends
    when the daemon has judged every sample.

    \b
    Examples:
      onwing replay -c engine.toml flights/
      onwing replay -c engine.toml --speed 10 flight.csv
    """
    from monitor.client import Keys, NoAnswer, Publisher
    from monitor.config import load_config
    from monitor.ground.logs import find_logs
    from monitor.ground.replay import replay

    config = load_config(config_path)
    endpoint, curve, paths = config.bus.sensors[0], config.bus.curve, find_logs(logs)
    if bool(key) != bool(curve and endpoint in curve.sensors):
        raise click.UsageError(f"give --key if, and only if, [bus.curve] sensors lists {endpoint}")
    if speed and math.isnan(speed):
        raise click.BadParameter("it is not a number", param_hint="--speed")
    keys = Keys.load(key, [curve.key]) if key and curve else None
    with Publisher(endpoint, lossless=True, keys=keys) as publisher:
        try:
            publisher.wait(2.0)
        except NoAnswer:
            click.echo(f"Waiting for `onwing run` to connect to {endpoint}", err=True)
        rows, failures = replay(publisher, config, paths, speed)
    click.echo(f"Logs: {len(paths) - len(failures)}. Rows: {rows:,}.", err=True)
    if failures:
        raise UserError("\n".join(failures))
