"""`--watch`, as `run` and `validate` show it."""

import signal
from collections.abc import Callable, Iterable
from typing import TypeVar

import click

from sdp_meta.cli import is_verbose
from sdp_meta.errors import is_expected, reason

_Round = TypeVar("_Round")


def keep_watching(watch: Callable[[Callable[[], object]], Iterable[_Round]], work: Callable[[_Round], object]) -> None:
    """Works on each round until Ctrl-C. A mistake is shown, and the watch goes on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for each in watch(lambda: click.echo("Watching for changes. Ctrl-C stops.", err=True)):
            try:
                work(each)
            except Exception as error:
                if isinstance(error, BrokenPipeError) or not (is_expected(error) or is_verbose()):
                    raise
                click.secho(f"Error: {reason(error)}", fg="red", err=True)
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
