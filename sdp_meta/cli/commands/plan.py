"""`sdp-meta plan`."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from sdp_meta.checking.planning import plan_project
from sdp_meta.cli import options
from sdp_meta.cli.checks import AS_TYPED, github_log, typed_flags
from sdp_meta.cli.output import print_json
from sdp_meta.impact.rendering import as_annotations, as_markdown, as_text


@click.command("plan", context_settings=AS_TYPED)
@click.argument("files", nargs=-1, metavar="[FILES]...")
@click.option("--against", required=True, metavar="GIT_REF_OR_DIR", help="What is deployed: a revision, or a folder.")
@click.option("--acknowledge", multiple=True, metavar="TABLE", help="Accept whatever happens to this table.")
@click.option("--group", "groups", multiple=True, metavar="G", help="The groups of one pipeline. Default: all, apart.")
@options.target
@options.env
@options.variables
@options.mounts
@options.catalog
@options.schema
@click.option("--conf", multiple=True, metavar="KEY=VALUE", callback=options.pairs, help="A setting of the pipeline.")
@click.option("--migrations-dir", type=click.Path(path_type=Path), metavar="DIR", help="Compare these migrations too.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "markdown", "github"]),
    default="text",
    help="markdown is for a comment, and github annotates a pull request.",
)
def command(against: str, acknowledge: Sequence[str], groups: Sequence[str], output_format: str, **flags: Any) -> None:
    """Say what deploying FILES would do to each live table.

    Exits with 1 if a table that is not acknowledged would replay its source, need a full refresh, leave its pipeline,
    lose data or a protection, or get false versions; or if a migration that is deployed has changed. It then prints
    the lines for acknowledged.yml, which accept just that change.
    """
    with typed_flags(flags) as given, github_log(given) if output_format == "github" else nullcontext() as annotations:
        found = plan_project(given, against, groups=groups, acknowledge=acknowledge, warn=partial(click.echo, err=True))
        if output_format == "json":
            print_json(found.as_data())
        else:
            click.echo((as_markdown if output_format == "markdown" else as_text)(found.changes, found.unassessed))
        if annotations is not None:
            annotations += as_annotations(found.changes, found.unassessed)
    click.get_current_context().exit(0 if found.changes.ok else 1)
