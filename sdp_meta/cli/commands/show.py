"""`sdp-meta show`."""

from pathlib import Path

import click

from sdp_meta import deliveries
from sdp_meta.cli import options
from sdp_meta.cli.output import print_json
from sdp_meta.cli.session import limit_option, print_rows
from sdp_meta.local.reading import opened


@click.command("show")
@click.argument("table", required=False)
@options.warehouse
@options.catalog
@options.schema
@options.member_of
@limit_option
@options.output_format
def command(
    *,
    table: str | None,
    warehouse: Path,
    catalog: str,
    schema: str,
    member_of: tuple[str, ...] | None,
    limit: int,
    output_format: str,
) -> None:
    """Print a local table's rows, or, with no TABLE, the names of the tables."""
    with opened(warehouse, catalog=catalog, schema=schema) as local, local.as_member_of(member_of):
        if table is not None:
            print_rows(local.read(local.full_name(table)), limit=limit, output_format=output_format)
            return
        names = [
            name
            for name in local.tables()
            if not name.rpartition(".")[2].startswith((deliveries.TABLE, deliveries.STAGED))
        ]
        print_json(names) if output_format == "json" else click.echo("\n".join(names))
