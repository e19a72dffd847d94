"""A progress bar for long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


@contextmanager
def progress(total: int, description: str, show: bool = True) -> Iterator[Callable[..., None]]:
    """Gives `advance(n=1)`. The bar goes to standard error, and only if that is a terminal."""
    hidden = not (show and sys.stderr.isatty())
    bar = click.progressbar(length=max(total, 1), label=description, file=sys.stderr, hidden=hidden)
    with bar:
        yield lambda n=1: bar.update(round(n))
