"""`onwing train`"""

from pathlib import Path

import click

from monitor.cli._options import NEW_FILE, config_option, load, logs_argument
from monitor.cli._scanning import spare


@click.command()
@config_option
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The model file to write.")
@logs_argument
def command(config_path: Path, output: Path, logs: tuple[Path, ...]) -> None:
    """Learn a model from healthy logs.

    Thresholds follow from the configuration's false_alert_every. It reports the rate that it
    could verify, the size at which each library fault is caught, and any log that looks unhealthy.

    A LOG may also be a pack from `onwing offload` or a state folder. Of what the daemon recorded,
    it learns from the frames under no alert, or only under alerts that were judged false.

    \b
    Examples:
      onwing train -c engine.toml -o engine.model logs/healthy/
      onwing train -c engine.toml -o engine.model logs/healthy/ packs/
    """
    from monitor.cli._saving import save
    from monitor.ground.training import train
    from monitor.ground.training_logs import find_training_logs
    from monitor.service.store.packs import is_stored

    found = find_training_logs(logs)
    spare(output, [config_path, *found.logs, output if is_stored(output) else None])
    config, _ = load(config_path)
    model, report = train(config, found.healthy(config), show_progress=True)
    save(model, output)
    click.echo(f"{report}\nWrote {output}")
