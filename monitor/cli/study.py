from pathlib import Path

import click

from monitor.cli._options import FILE, NEW_FILE, json_option
from monitor.cli._results import Share, plot_option, present, seed_option, weights_option

MAX_SHIFT = 1000


@click.group(context_settings={"show_default": True})
def command() -> None:
    """Try the rank test and the fuser on simulated data.

    \b
    Examples:
      onwing study power --plot power.png
      onwing study fusion classifiers.toml
    """


@command.command()
@click.option(
    "--shift",
    "shifts",
    type=float,
    multiple=True,
    default=(0, 0.5, 1.5, 3),
    help="Added to now, in standard deviations of the normal noise.",
)
@click.option(
    "--past",
    "pasts",
    type=click.IntRange(2, 2000),
    multiple=True,
    default=(10, 100),
    help="Readings in the recent past.",
)
@click.option(
    "--now",
    "nows",
    type=click.IntRange(2, 200),
    multiple=True,
    default=(2, 5, 10, 100),
    help="Readings in now.",
)
@click.option("--significance", type=Share(open_ends=True), default=0.01, help="Of each test.")
@click.option("--side", type=click.Choice(["both", "up", "down"]), default="both")
@click.option("--trials", type=click.IntRange(1, 10**7), default=10_000, help="For each row.")
@seed_option
@json_option
@plot_option
def power(
    shifts: tuple[float, ...],
    pasts: tuple[int, ...],
    nows: tuple[int, ...],
    significance: float,
    side: str,
    trials: int,
    seed: int,
    as_json: bool,
    plot: Path | None,
) -> None:
    """How often the t, U and rank permutation tests find a shift.

    The defaults are Eklund's experiment, on normal and fat-tailed noise. Repeat --shift, --past
    and --now for several values.

    \b
    Examples:
      onwing study power --plot power.png
      onwing study power --past 200 --now 10 --now 20 --shift 1 --significance 1e-4
    """
    if not all(abs(shift) <= MAX_SHIFT for shift in shifts):
        raise click.BadParameter(f"must be within ±{MAX_SHIFT}", param_hint="'--shift'")

    from monitor.ground.studies import power as study

    result = study.study_power(shifts, pasts, nows, significance, side, trials, seed)
    present(result, study, as_json, plot)


@command.command()
@click.argument("classifiers", type=FILE, required=False)
@click.option("--write-cases", type=NEW_FILE, help="Write cases to rate to this CSV file, and end.")
@click.option("--ratings", type=FILE, help="That file, filled in: score the fuser against it.")
@click.option("--runs", type=click.IntRange(2, 1000), default=5, help="For each output model.")
@click.option(
    "--cases",
    type=click.IntRange(20, 20_000),
    default=500,
    help="Training cases of each class in a run. Ten times as many test it.",
)
@weights_option
@seed_option
@json_option
@plot_option
def fusion(
    classifiers: Path | None,
    write_cases: Path | None,
    ratings: Path | None,
    runs: int,
    cases: int,
    weights: tuple[float, float, float],
    seed: int,
    as_json: bool,
    plot: Path | None,
) -> None:
    """What fusing classifiers gains, under three models of their output.

    CLASSIFIERS is a TOML file of confusion matrices, a row for each true class. Without it, three
    made-up classifiers are used.

    \b
      classes = ["healthy", "fan"]
      classifiers.trend = [[90, 10], [20, 80]]
      classifiers.rules = [[97, 3], [35, 65]]

    \b
    Examples:
      onwing study fusion --plot fusion.png
      onwing study fusion classifiers.toml --write-cases cases.csv
      onwing study fusion classifiers.toml --ratings cases.csv
    """
    if write_cases and (ratings or plot):
        raise click.UsageError("--write-cases runs no study, so it takes no --ratings or --plot")

    from monitor.ground.studies import cases as sheet
    from monitor.ground.studies.classifiers import EXAMPLE, load_design

    design = load_design(classifiers or EXAMPLE)
    if write_cases:
        count = sheet.write_cases(design, write_cases)
        click.echo(
            f"Wrote {count} cases. Rate each class from 0 to 1, then use --ratings.", err=True
        )
        return
    rated = sheet.read_ratings(design, ratings) if ratings else None

    from monitor.ground.studies import fusion as study

    present(study.study_fusion(design, weights, runs, cases, seed, rated), study, as_json, plot)
