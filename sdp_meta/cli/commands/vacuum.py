"""`sdp-meta vacuum`."""

from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.filesize import decimal

from sdp_meta.cli import options
from sdp_meta.cli.output import print_json, print_table
from sdp_meta.local import Warehouse
from sdp_meta.local.reading import require_warehouse

if TYPE_CHECKING:
    from sdp_meta.local.vacuum import FreedSpace

JSON_FORMAT = 1


@click.command("vacuum")
@options.warehouse
@click.option(
    "--retain-hours",
    type=click.IntRange(0, 1_000_000),
    default=0,
    metavar="N",
    help="Keep what was replaced this recently, for time travel and for streams outside the warehouse.",
)
@click.option("--change-feeds", is_flag=True, help="Also free the part of each change feed that its streams have read.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@options.output_format
def command(warehouse: Path, retain_hours: int, change_feeds: bool, dry_run: bool, output_format: str) -> None:
    """Free the local tables' replaced files and old state.

    It keeps what a stream, a change feed or a later update needs. Time travel to a freed version ends.
    """
    require_warehouse(warehouse)
    with Warehouse(warehouse) as local:
        freed = local.vacuum(retain=timedelta(hours=retain_hours), change_feeds=change_feeds, dry_run=dry_run)
    files, size = sum(each.files for each in freed), sum(each.bytes for each in freed)
    if output_format == "json":
        tables = list(map(asdict, freed))
        print_json({"format": JSON_FORMAT, "dry_run": dry_run, "files": files, "bytes": size, "tables": tables})
        return
    if freed:
        print_table(("table", "files", "to free" if dry_run else "freed", "kept"), map(_row, freed))
    total = f"{'Would free' if dry_run else 'Freed'} {decimal(size)} in {files:,} file{'' if files == 1 else 's'}."
    click.echo(total if files else "There is nothing to free.")


def _row(space: "FreedSpace") -> tuple[object, ...]:
    kept = ", ".join(f"{decimal(size)} for {holder}" for holder, size in space.kept.items())
    return space.table or "(left by earlier runs)", f"{space.files:,}", decimal(space.bytes), space.note or kept
