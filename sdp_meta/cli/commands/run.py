"""`sdp-meta run`."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from sdp_meta import runner
from sdp_meta.cli import is_verbose, options
from sdp_meta.cli.output import print_json
from sdp_meta.cli.progress import showing_progress
from sdp_meta.cli.requests import files_or_pipeline, request_of, source_options
from sdp_meta.cli.run_output import as_json, print_summary
from sdp_meta.cli.target import target_options
from sdp_meta.cli.watching import keep_watching
from sdp_meta.compiler.selection import LAYER_CHOICES
from sdp_meta.deploy.tasks import showing_log


@click.command("run")
@source_options
@options.warehouse
@target_options
@click.option("--group", "groups", multiple=True, metavar="G", help="Run only this data_flow_group.")
@click.option("--layer", type=click.Choice(list(LAYER_CHOICES)), help="Run only these layers.")
@click.option("--select", multiple=True, metavar="TABLE", help="Run only this table, and what feeds it.")
@options.conf
@options.member_of
@click.option("--strict-cdc", is_flag=True, help="Fail on a tie, a NULL key or a NULL sequence.")
@click.option("--full-refresh", is_flag=True, help="Empty the tables and fill them anew.")
@click.option("--full-refresh-table", "full_refresh_tables", multiple=True, metavar="T", help="The same for one table.")
@click.option("--discard-history", is_flag=True, help="Consent to the full refresh of SCD 2 tables.")
@click.option("--migrations-dir", type=click.Path(path_type=Path), metavar="DIR", help="Apply these migrations first.")
@click.option("--report", type=click.Path(dir_okay=False, path_type=Path), metavar="F.html", help="Write a report.")
@click.option("--watch", is_flag=True, help="Keep Spark warm, and run again after every change.")
@options.output_format
def command(*, watch: bool, output_format: str, **flags: Any) -> None:
    """Run one update on local Spark. FILES are onboarding files, or a pipeline's .py, .sql and .ipynb files."""
    request = request_of(files_or_pipeline(flags))
    if watch:
        keep_watching(partial(runner.watch, request), partial(_run, output_format=output_format))
    elif not _run(request, output_format):
        click.get_current_context().exit(1)


def _run(request: runner.RunRequest, output_format: str) -> bool:
    with showing_progress() as progress, showing_log("sdp_meta.migrations", sys.stderr):
        request = replace(request, options=replace(request.options, on_start=progress.start))
        result = runner.run(request, progress.flow, progress.warn)
    if output_format == "json":
        print_json(as_json(result))
    else:
        print_summary(result)
    if is_verbose() and (causes := [flow.exception for flow in result.update.flows if flow.exception]):
        raise causes[0]
    return result.update.ok
