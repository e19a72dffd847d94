"""What `evaluate` and `study` share: their options, and the three forms of a result."""

import json
import math
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from monitor.cli._options import NEW_FILE

PLOT_TYPES = (".png", ".svg", ".pdf")


class Share(click.FloatRange):
    """A number from 0 to 1. Unlike its parent, it refuses NaN."""

    def __init__(self, open_ends: bool = False) -> None:
        super().__init__(0, 1, min_open=open_ends, max_open=open_ends)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("nan is not a number", param, ctx) if math.isnan(number) else number


def _plot_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in PLOT_TYPES:
        raise click.BadParameter(f"the name must end in {', '.join(PLOT_TYPES)}")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}")
    return path


def _weights(ctx: click.Context, param: click.Parameter, given: tuple[float, ...]) -> tuple:
    if not (min(given) >= 0 and 0 < sum(given) < math.inf):
        raise click.BadParameter("they must be finite, none negative and not all zero")
    return tuple(weight / math.fsum(given) for weight in given)


plot_option = click.option(
    "--plot", type=NEW_FILE, callback=_plot_file, help="Draw the result: a .png, .svg or .pdf."
)
weights_option = click.option(
    "--weights",
    type=(float, float, float),
    default=(0.6, 0.3, 0.1),
    callback=_weights,
    metavar="FP FN FC",
    help="The index's weights, scaled to sum to 1.  [default: 0.6 0.3 0.1]",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="For another random draw."
)


def present(result: dict[str, Any], view: ModuleType, as_json: bool, plot: Path | None) -> None:
    """`view` has `describe(result)`, giving paragraphs, and `draw(result, figure)`."""
    click.echo(json.dumps(result) if as_json else "\n\n".join(view.describe(result)))
    if plot:
        from monitor.ground.evaluation.display import save_plot

        save_plot(plot, view.draw, result)
