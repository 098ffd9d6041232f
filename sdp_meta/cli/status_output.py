"""What `sdp-meta status` prints."""

from collections.abc import Sequence
from datetime import datetime

import click

from sdp_meta.cli.output import print_table
from sdp_meta.errors import listed
from sdp_meta.operations.health import TableHealth
from sdp_meta.report.status_words import COLUMNS, cells, grouped, headline

_ALWAYS = ("last update", "last data", "rows")


def print_status(tables: Sequence[TableHealth], now: datetime) -> None:
    """A column that no table needs is left out, so that a line fits a terminal."""
    rows = [cells(table, now) for table in tables]
    columns = [name for name in COLUMNS if name in _ALWAYS or any(row[name] for row in rows)]
    print_table(
        ("table", "group", "state", *columns),
        ((each.table, each.group, each.state, *map(row.get, columns)) for each, row in zip(tables, rows, strict=True)),
    )
    for problem, names in grouped((table.table, table.problems) for table in tables).items():
        click.secho(f"{listed(names, limit=3)}: {problem}", fg="red")
    for note, names in grouped((table.table, table.notes) for table in tables).items():
        click.secho(f"Note: {listed(names, limit=3)}: {note}", fg="yellow")
    click.echo(f"{headline(tables)}.")
