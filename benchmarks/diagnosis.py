"""How well faults are named, on the Tennessee Eastman runs of Russell, Chiang and Braatz.

    python -m benchmarks.diagnosis FOLDER [tests | blocks | unknown]...

FOLDER holds d00.dat to d21.dat, and any of d00_te.dat to d21_te.dat, gzipped or not.
"""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.timing import print_table
from monitor.config import parse_config
from monitor.ground.diagnosis.explain import Opinions, diagnose_log
from monitor.ground.diagnosis.training import train_diagnosis
from monitor.ground.training import train
from monitor.model import Model
from monitor.samples import Block

UNSEEN = (3, 9, 15)  # faults that barely show in the sensors
ONSET = 160  # the first faulty row of a test run
PERIOD = 180.0
BLOCKS = 4
CONFIG = parse_config({
    "channels": {f"x{column:02d}": {} for column in range(52)},
    "alerts": {"false_alert_every": "1000 samples"},
})  # fmt: skip

Runs = dict[str, np.ndarray]  # by label


def read_runs(folder: Path, pattern: str) -> Runs:
    runs = {}
    for path in sorted(folder.glob(f"{pattern}.dat*")):
        fault, rows = int(path.name[1:3]), np.loadtxt(path)
        if fault not in UNSEEN:
            runs[f"fault {fault}" if fault else "healthy"] = rows.T if len(rows) == 52 else rows
    if "healthy" not in runs:
        raise click.ClickException(f"{folder} has no {pattern.replace('??', '00')}.dat")
    return runs


def as_log(label: str, rows: np.ndarray) -> Block:
    t, labels = PERIOD * np.arange(len(rows)), np.full(len(rows), label)
    return Block(label, t, np.ascontiguousarray(rows), new_log=True, labels=labels)


def fit(pieces: Iterable[tuple[str, np.ndarray]], seed: int) -> Model:
    logs = [as_log(label, rows) for label, rows in pieces if len(rows)]
    model, _ = train(CONFIG, [log for log in logs if log.asset == "healthy"])
    return train_diagnosis(CONFIG, model, logs, show_progress=True, seed=seed)[0]


def raw_forest(pieces: list[tuple[str, np.ndarray]]) -> RandomForestClassifier:
    labels, rows = zip(*pieces, strict=True)
    truth = np.repeat(labels, [len(piece) for piece in rows])
    return RandomForestClassifier(random_state=0).fit(np.concatenate(rows), truth)


def misses(opinions: Opinions, label: str, start: int) -> dict[str, np.ndarray]:
    """For each member and for their fusion: which rows from `start` on are named wrongly?"""
    said = opinions.members | {"fused": opinions.fused}
    return {name: p[start:].argmax(1) != opinions.labels.index(label) for name, p in said.items()}


def print_errors(wrong: dict[str, list[dict[str, np.ndarray]]]) -> None:
    wrong = wrong | {"all": [part for parts in wrong.values() for part in parts]}
    names = list(wrong["all"][0])
    print_table(
        ["% of rows wrong", *names],
        (
            [label, *(f"{100 * np.concatenate([p[n] for p in parts]).mean():.2f}" for n in names)]
            for label, parts in wrong.items()
        ),
    )


def on_test_runs(runs: Runs, tests: Runs, seed: int) -> None:
    """Separate runs, judged from their first faulty row."""
    model, forest = fit(runs.items(), seed), raw_forest(list(runs.items()))
    found = {label: diagnose_log(CONFIG, model, as_log(label, tests[label])) for label in tests}
    wrong = {
        label: [
            {"raw forest": forest.predict(tests[label][ONSET:]) != label}
            | misses(opinions, label, ONSET)
        ]
        for label, opinions in found.items()
    }
    print_errors(wrong)
    stated = np.concatenate([opinions.fused[ONSET:].max(axis=1) for opinions in found.values()])
    right = ~np.concatenate([parts[0]["fused"] for parts in wrong.values()])
    edges = (0, 0.5, 0.8, 0.95, 1)
    band = np.digitize(stated, edges[1:-1])
    print_table(
        ["Leading probability", "Rows", "Mean", "Right"],
        (
            [f"{edges[b]} to {edges[b + 1]}", (band == b).sum()]
            + [f"{values[band == b].mean():.2f}" for values in (stated, right)]
            for b in np.unique(band)
        ),
    )
    unknown = np.mean([opinions.unknown[ONSET:].mean() for opinions in found.values()])
    print(f"Called unknown: {unknown:.1%} of rows")


def on_blocks(runs: Runs, tests: Runs, seed: int) -> None:
    """Every label: each quarter of every run in turn is kept from all of training."""
    wrong: dict[str, list[dict[str, np.ndarray]]] = {label: [] for label in runs}
    for block in range(BLOCKS):
        # Each label gives up another quarter, so that no model lacks the start of every fault.
        cuts = {
            label: len(rows) * ((block + k) % BLOCKS + np.arange(2)) // BLOCKS
            for k, (label, rows) in enumerate(runs.items())
        }
        pieces = [(label, p) for label in runs for p in np.split(runs[label], cuts[label])[::2]]
        model, forest = fit(pieces, seed), raw_forest(pieces)
        for label, (start, stop) in cuts.items():
            opinions = diagnose_log(CONFIG, model, as_log(label, runs[label][:stop]))
            peer = {"raw forest": forest.predict(runs[label][start:stop]) != label}
            wrong[label].append(peer | misses(opinions, label, start))
    print_errors(wrong)


def on_unknown_faults(runs: Runs, tests: Runs, seed: int) -> None:
    """Each fault that has a test run is left out of training in turn."""
    table = []
    for left_out in list(tests)[1:]:
        model = fit(((label, rows) for label, rows in runs.items() if label != left_out), seed)
        unknown = {
            label: diagnose_log(CONFIG, model, as_log(label, rows)).unknown[ONSET:].mean()
            for label, rows in tests.items()
        }
        table.append((left_out, unknown.pop(left_out), np.mean(list(unknown.values()))))
    table.append(("mean", *np.mean([row[1:] for row in table], axis=0)))
    print_table(
        ["Left out", "Its rows called unknown", "Trained labels' rows called unknown"],
        ([label, f"{own:.0%}", f"{others:.1%}"] for label, own, others in table),
    )


TRIALS = {"tests": on_test_runs, "blocks": on_blocks, "unknown": on_unknown_faults}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("trials", nargs=-1, type=click.Choice(list(TRIALS)))
@click.option("--seed", default=0, help="Of training.")
def main(folder: Path, trials: tuple[str, ...], seed: int) -> None:
    runs, tests = read_runs(folder, "d??"), read_runs(folder, "d??_te")
    for name in trials or TRIALS:
        print(f"\n{TRIALS[name].__doc__}")
        TRIALS[name](runs, tests, seed)


if __name__ == "__main__":
    main()
