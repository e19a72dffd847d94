import json
from contextlib import nullcontext
from pathlib import Path

import click

from monitor.cli._maintenance import load_maintenance, maintenance_option, without
from monitor.cli._options import (
    NEW_FILE,
    config_option,
    json_option,
    load,
    logs_argument,
    model_option,
)
from monitor.cli._scanning import announced, fail_if_any, jobs_option, spare
from monitor.errors import printable
from monitor.events import event_line


@click.command()
@config_option
@model_option
@maintenance_option
@json_option
@click.option("--scores", type=NEW_FILE, help="Write every row's scores to this CSV file.")
@jobs_option
@click.option("--dask", metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
@logs_argument
def command(
    config_path: Path,
    model_path: Path | None,
    maintenance_path: Path | None,
    as_json: bool,
    scores: Path | None,
    jobs: int | None,
    dask: str | None,
    logs: tuple[Path, ...],
) -> None:
    """Look for anomalies in recorded logs.

    A LOG is a file, a folder of them, or - for standard input. The exit status is 0 with or
    without alerts, and 1 if a log could not be read; the other logs are still scanned.

    \b
    Examples:
      onwing scan -c engine.toml -m engine.model flights/
      onwing scan -c engine.toml -m engine.model --json --scores scores.csv flight.csv
      onwing scan -c engine.toml -m engine.model --maintenance shop.csv flights/
      onwing scan -c engine.toml -m engine.model --dask tcp://127.0.0.1:8786 /data/fleet/
    """
    from monitor.ground.logs import find_logs
    from monitor.ground.scan import Work, maintenance_remarks, scan
    from monitor.ground.scan.scores import score_file

    config, model = load(config_path, model_path)
    cycles = bool(config.log.cycles)
    maintenance = load_maintenance(maintenance_path, config)
    paths = without(find_logs(logs), maintenance_path)
    spare(scores, [*paths, config_path, model_path, maintenance_path])
    failed: list[str] = []
    starts: list[tuple[str, float]] = []
    rows = alerts = 0
    with score_file(scores, model, shared=bool(dask)) if scores else nullcontext() as table:
        work = Work(config, model, table.tap() if table else None, bool(table), maintenance)
        for outcome in announced(scan(work, paths, jobs, dask, show_progress=True), failed):
            for event in outcome.events:
                click.echo(json.dumps(event) if as_json else event_line(event, cycles))
            if table:
                table.append(outcome.kept)
            starts += outcome.assets.items()
            rows += outcome.rows
            alerts += sum(event["state"] == "raised" for event in outcome.events)
    for remark in maintenance_remarks(work, starts):
        click.echo(printable(remark), err=True)
    if rows and not as_json:
        click.echo(f"Logs: {len(paths)}. Rows: {rows:,}. Alerts: {alerts}.", err=True)
    fail_if_any(failed, len(paths))
