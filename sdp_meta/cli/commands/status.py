"""`sdp-meta status`."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import click

from sdp_meta.cli import collector_paused, options
from sdp_meta.cli.output import print_json
from sdp_meta.cli.session import SignIn, records_of, workspace_options
from sdp_meta.cli.status_output import print_status
from sdp_meta.cli.target import target_options
from sdp_meta.operations.health import health_of
from sdp_meta.runner import RunRequest
from sdp_meta.runner.definition import described_plan


@click.command("status")
@options.files
@options.warehouse
@target_options
@click.option("--group", "groups", multiple=True, metavar="G", help="Show only this data_flow_group.")
@click.option(
    "--report", type=click.Path(dir_okay=False, path_type=Path), metavar="F.html", help="Add the graph and trends."
)
@options.output_format
@workspace_options
def command(*, sign_in: SignIn | None, report: Path | None, output_format: str, **flags: Any) -> None:
    """Show each table's health, trouble first. The exit status is 1 if there is any."""
    request = RunRequest(**flags)
    with collector_paused():
        plan = described_plan(request)
    place = {"catalog": request.catalog, "schema": request.schema}
    with records_of(sign_in, request.warehouse, **place, mounts=request.mounts) as records:
        tables = health_of(plan, records, now=(now := datetime.now(timezone.utc)))
    if report:
        from sdp_meta.report.status_page import write_status_report

        write_status_report(report, plan=plan, tables=tables, now=now)
    print_json([table.as_data() for table in tables]) if output_format == "json" else print_status(tables, now)
    if not all(table.healthy for table in tables):
        click.get_current_context().exit(1)
