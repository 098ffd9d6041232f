"""Printing for people and for programs."""

import json
import sys
from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table


def console(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is, and cuts nothing short when it writes to a pipe."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*("NULL" if cell is None else str(cell) for cell in row))
    with (output := console()).capture() as drawn:
        output.print(table)
    click.echo("".join(f"{line.rstrip(' ')}\n" for line in drawn.get().splitlines()))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))
