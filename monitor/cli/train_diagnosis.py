"""`onwing train-diagnosis`"""

from pathlib import Path

import click

from monitor.cli._options import FILE, NEW_FILE, config_option, load, logs_argument
from monitor.cli._scanning import spare


@click.command("train-diagnosis")
@config_option
@click.option(
    "-m", "--model", "model_path", type=FILE, required=True, help="A model from `onwing train`."
)
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The model file to write.")
@click.option("--label", metavar="COLUMN", help="The logs' column that names the fault.")
@logs_argument
def command(
    config_path: Path, model_path: Path, output: Path, label: str | None, logs: tuple[Path, ...]
) -> None:
    """Teach a model to name faults, from labelled logs.

    The label "healthy" means no fault, and a row with a blank label is not learned from. A log may
    be faulty from its first row.

    A LOG may also be a pack from `onwing offload` or a state folder. There, each alert that
    `onwing verdict` confirmed is an example of the fault that it named.

    \b
    Examples:
      onwing train-diagnosis -c engine.toml -m engine.model -o named.model --label fault cases/
      onwing train-diagnosis -c engine.toml -m engine.model -o named.model packs/
    """
    from monitor.cli._saving import save
    from monitor.ground.diagnosis.training import train_diagnosis
    from monitor.ground.training_logs import find_training_logs
    from monitor.service.store.packs import is_stored

    found = find_training_logs(logs)
    spare(output, [config_path, *found.logs, output if is_stored(output) else None])
    config, model = load(config_path, model_path)
    assert model
    labelled = found.labelled(config, label)
    model, report = train_diagnosis(config, model, labelled, show_progress=True)
    save(model, output)
    click.echo(f"{report}\nWrote {output}")
