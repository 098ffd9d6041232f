"""`sdp-meta sql`."""

from pathlib import Path

import click

from sdp_meta.cli import options
from sdp_meta.cli.session import limit_option, print_rows
from sdp_meta.files.mounts import Mounts
from sdp_meta.local.reading import opened
from sdp_meta.migrations.statements import is_query, split_statements
from sdp_meta.sql.literals import as_written


@click.command("sql")
@click.argument("query")
@options.warehouse
@options.mounts
@options.catalog
@options.schema
@options.member_of
@limit_option
@options.output_format
def command(
    *,
    query: str,
    warehouse: Path,
    mounts: Mounts,
    catalog: str,
    schema: str,
    member_of: tuple[str, ...] | None,
    limit: int,
    output_format: str,
) -> None:
    """Run one SQL statement on the local tables. The pipelines' event log is the table event_log."""
    query = as_written(query)
    if not (statements := split_statements(query)):
        raise click.BadParameter("it holds no statement.", param_hint="QUERY")
    writes = not all(map(is_query, statements))
    with (
        opened(warehouse, catalog=catalog, schema=schema, mounts=mounts, to_write=writes) as local,
        local.as_member_of(member_of),
    ):
        if (rows := local.spark.sql(query)).columns:
            print_rows(rows, limit=limit, output_format=output_format)
