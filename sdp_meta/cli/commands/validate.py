"""`sdp-meta validate`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from sdp_meta.checking.validating import validate_project
from sdp_meta.cli import collector_paused, options
from sdp_meta.cli.checks import AS_TYPED, typed_flags
from sdp_meta.cli.requests import source_options
from sdp_meta.errors.diagnostics import capped

_COLOURS = {"error": "red", "warning": "yellow", "note": None}


@click.command("validate", context_settings=AS_TYPED)
@source_options
@options.target
@options.env
@options.variables
@options.mounts
@options.catalog
@options.schema
@options.conf
@click.option("--migrations-dir", type=click.Path(path_type=Path), metavar="DIR", help="Check these migrations too.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--compat", is_flag=True, help="List what Databricks Labs SDP-META does differently with these files.")
@click.option("--deep", is_flag=True, help="Have Spark analyse every flow, without writing. Needs Java and the data.")
@click.option(
    "--warehouse",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="With --deep: the local tables that flows read. Default: none.",
)
@options.output_format
def command(*, strict: bool, compat: bool, deep: bool, output_format: str, **flags: Any) -> None:
    """Report every problem in onboarding files, in all environments unless --env names one.

    A pipeline's .py, .sql and .ipynb files are checked only with --deep.
    """
    with typed_flags(flags) as given, nullcontext() if deep else collector_paused():
        found = validate_project(given, strict=strict, compat=compat, deep=deep)
    if output_format == "json":
        click.echo(json.dumps(found.as_data(), indent=2))
    else:
        for diagnostic in capped(found.validation.diagnostics):
            click.secho(str(diagnostic), fg=_COLOURS[diagnostic.severity])
        click.echo(found.summary)
    click.get_current_context().exit(0 if found.passed else 1)
