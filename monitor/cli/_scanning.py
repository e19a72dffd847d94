"""What `scan` and `report` share: their options, and their way with bad logs."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.errors import UserError, printable

if TYPE_CHECKING:
    from monitor.ground.scan.job import Outcome

jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Processes to use.  [default: a core each, if the logs are large enough]",
)


def spare(output: Path | None, inputs: Sequence[Path | None]) -> None:
    """Refuse to write over anything that the command reads, or into a missing folder."""
    if output and not output.parent.is_dir():
        raise UserError(f"cannot write {output}: there is no folder {output.parent}")
    if output and output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise UserError(f"{output} is also an input; write to another file")


def announced(outcomes: "Iterator[Outcome]", failed: list[str]) -> "Iterator[Outcome]":
    """Passes outcomes on, after printing their remarks and adding their errors to `failed`."""
    for outcome in outcomes:
        messages = [*outcome.remarks, *([f"Error: {outcome.error}"] if outcome.error else [])]
        if (messages or outcome.events) and sys.stderr.isatty():
            click.echo("\r\033[K", nl=False, err=True)  # the progress bar has this line
        for message in messages:
            click.echo(printable(message), err=True)
        failed += [outcome.error] if outcome.error else []
        yield outcome


def fail_if_any(failed: list[str], total: int) -> None:
    if failed and total > 1:
        raise UserError(f"{len(failed)} of {total} logs could not be read to the end")
    if failed:
        raise click.exceptions.Exit(1)
