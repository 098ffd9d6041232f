"""`sdp-meta validate`."""

import json
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from sdp_meta.checking.annotating import editor_lines
from sdp_meta.checking.flags import Flags
from sdp_meta.checking.validating import ProjectValidation, validate_project
from sdp_meta.cli import collector_paused, options
from sdp_meta.cli.checks import AS_TYPED, github_log, typed_flags
from sdp_meta.cli.requests import source_options
from sdp_meta.cli.watching import keep_watching
from sdp_meta.errors import is_expected
from sdp_meta.errors.annotations import Annotation
from sdp_meta.errors.diagnostics import Diagnostic, capped, findings_of

_COLOURS = {"error": "red", "warning": "yellow", "note": None}
_Validate = Callable[[Flags], ProjectValidation]


def _text(diagnostic: Diagnostic) -> str:
    """The paths of [tool.sdp-meta] are absolute, and would take half of the line."""
    return str(diagnostic).removeprefix(f"{Path.cwd()}{os.sep}")


def _as_text(validate: _Validate, given: Flags) -> bool:
    found = validate(given)
    for diagnostic in capped(found.validation.diagnostics):
        click.secho(_text(diagnostic), fg=_COLOURS[diagnostic.severity])
    click.echo(found.summary)
    return found.passed


def _as_json(validate: _Validate, given: Flags) -> bool:
    found = validate(given)
    click.echo(json.dumps(found.as_data(), indent=2))
    return found.passed


def _for_github(validate: _Validate, given: Flags) -> bool:
    with github_log(given) as annotations:
        found = validate(given)
        click.echo("\n".join([*map(_text, found.validation.diagnostics), found.summary]))
        annotations += map(Annotation.of, found.validation.diagnostics)
    return found.passed


def _for_an_editor(validate: _Validate, given: Flags) -> bool:
    """A check that could not be made is a finding too, or the editor would show a project with no problems."""
    try:
        found = validate(given)
        findings, summary, passed = list(found.validation.diagnostics), found.summary, found.passed
    except Exception as error:
        if not is_expected(error):
            raise
        findings, summary, passed = list(findings_of(error)), "Not checked.", False
    click.echo("\n".join([*editor_lines(map(Annotation.of, findings), given), summary]))
    return passed


_FORMATS = {"text": _as_text, "json": _as_json, "github": _for_github, "editor": _for_an_editor}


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
@click.option("--watch", is_flag=True, help="Check again after every save.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(list(_FORMATS)),
    default="text",
    help="json is for programs, github annotates a pull request, and editor is for an editor's list of problems.",
)
def command(*, strict: bool, compat: bool, deep: bool, watch: bool, output_format: str, **flags: Any) -> None:
    """Report every problem in onboarding files, in all environments unless --env names one.

    A pipeline's .py, .sql and .ipynb files are checked only with --deep.
    """
    if watch and deep:
        raise click.UsageError("--watch answers without Spark. Leave out --deep, or use `sdp-meta run --watch`.")
    if watch and output_format == "github":
        raise click.UsageError("--format github is for a workflow's step, which has to end. Leave out --watch.")
    show = partial(_FORMATS[output_format], partial(_validated, strict=strict, compat=compat, deep=deep))
    with typed_flags(flags) as given:
        if watch:
            from sdp_meta.checking.watching import watch_project  # It brings the shim, which is slow to import.

            keep_watching(partial(watch_project, given), partial(_announced, show))
        elif not show(given):
            click.get_current_context().exit(1)


def _announced(show: Callable[[Flags], bool], given: Flags) -> None:
    """An editor's task clears the old findings at this line."""
    click.echo("Checking.", err=True)
    show(given)


def _validated(given: Flags, *, strict: bool, compat: bool, deep: bool) -> ProjectValidation:
    with nullcontext() if deep else collector_paused():
        return validate_project(given, strict=strict, compat=compat, deep=deep)
