import json
from pathlib import Path

import click

from monitor.cli._options import config_option, json_option, load, logs_argument, model_option


@click.command()
@config_option
@model_option
@json_option
@logs_argument
def command(config_path: Path, model_path: Path | None, as_json: bool, logs: tuple[Path]) -> None:
    """Look for anomalies in recorded logs.

    \b
    Example:
      onwing scan -c engine.toml -m engine.model flights/
    """
    from monitor.detect.pipeline import Pipeline
    from monitor.events import event_line
    from monitor.ground.logs import find_logs, read_log

    config, model = load(config_path, model_path)
    pipeline, seq = Pipeline(config, model), 0
    for path in find_logs(logs):
        for block in read_log(path, config):
            for event in pipeline.process(block).events:
                seq += 1
                stamped = {"seq": seq, "epoch": "scan", "durable": False, **event}
                click.echo(json.dumps(stamped) if as_json else event_line(event))
