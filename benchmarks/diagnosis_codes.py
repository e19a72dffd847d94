"""What decayed fault codes add to telemetry, on Microsoft's predictive-maintenance sample.

    python -m benchmarks.diagnosis_codes FOLDER

FOLDER holds PdM_errors.csv, PdM_failures.csv and processed_telemetry.csv, gzipped or not. A row is
a day, labelled with the part that fails the next day. Every other machine is held out.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.timing import print_table
from monitor.config import parse_config
from monitor.ground.diagnosis.explain import diagnose_log
from monitor.ground.diagnosis.training import train_diagnosis
from monitor.ground.training import train
from monitor.samples import Block

DAY = 86400.0
CONFIG = parse_config({
    "channels": {name: {} for name in ("volt", "rotate", "pressure", "vibration")},
    "alerts": {"false_alert_every": "1000 samples"},
})  # fmt: skip


def read_table(folder: Path, name: str, clock: str) -> pd.DataFrame:
    path = next(folder.glob(f"{name}.csv*"), None)
    if path is None:
        raise click.ClickException(f"{folder} has no {name}.csv")
    table = pd.read_csv(path, parse_dates=[clock])
    return table.assign(day=(table[clock] - pd.Timestamp("2015-01-01")).dt.days)


def read_machines(folder: Path) -> list[Block]:
    errors = read_table(folder, "PdM_errors", "datetime")
    failures = read_table(folder, "PdM_failures", "datetime")
    machines = []
    for machine, days in read_table(folder, "processed_telemetry", "date").groupby("machineID"):
        failed = failures[failures.machineID == machine].groupby("day").failure
        part = failed.first().where(failed.size() == 1, "")  # two at once have no one right name
        codes = errors[(errors.machineID == machine) & (errors.day < len(days))]
        machines.append(
            Block(
                f"machine{machine:.0f}",
                DAY * days.day.to_numpy(),
                np.ascontiguousarray(days[list(CONFIG.names)]),
                codes=sorted(zip(codes.day, codes.errorID, strict=True)),
                new_log=True,
                labels=part.reindex(days.day + 1, fill_value="healthy").to_numpy(str),
            )
        )
    return machines


def before_first_fault(log: Block) -> Block:
    return log.cut(0, int(np.append(log.labels != "healthy", True).argmax()))


def judge(machines: list[Block]) -> dict[str, str]:
    taught, held_out = machines[::2], machines[1::2]
    healthy = [start for start in map(before_first_fault, taught) if len(start) >= 30]
    model, _ = train_diagnosis(CONFIG, train(CONFIG, healthy)[0], taught, show_progress=True)
    found = [diagnose_log(CONFIG, model, machine) for machine in held_out]
    truth = np.concatenate([machine.labels for machine in held_out])
    labels = np.array(found[0].labels)

    def wrong(probabilities: list[np.ndarray]) -> list[float]:
        said = labels[np.concatenate(probabilities).argmax(axis=1)]
        return [np.mean(said[truth == label] != label) for label in labels]

    fused = wrong([opinions.fused for opinions in found])
    shares = {f"{k} ({sum(truth == k)} days)": w for k, w in zip(labels, fused, strict=True)}
    shares["mean of the labels"] = np.mean(fused)
    for name in found[0].members:
        shares[f"the same, {name} alone"] = np.mean(wrong([o.members[name] for o in found]))
    return {name: f"{100 * share:.1f}" for name, share in shares.items()}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    machines = read_machines(folder)
    without, coded = judge([replace(machine, codes=[]) for machine in machines]), judge(machines)
    print_table(
        ["% of days wrong", "Telemetry", "Telemetry and codes"],
        ([name, without[name], coded[name]] for name in coded),
    )


if __name__ == "__main__":
    main()
