"""`sdp-meta export`."""

from collections.abc import Sequence
from pathlib import Path

import click

from sdp_meta.cli import collector_paused, options
from sdp_meta.cli.output import print_json
from sdp_meta.cli.target import target_options
from sdp_meta.compiler.selection import LAYER_CHOICES, Selection
from sdp_meta.export import Export, FileState, compare_folder, export_plan, write_folder
from sdp_meta.files.mounts import Mounts
from sdp_meta.flows.settings import GivenSettings
from sdp_meta.validation.loading import load_plan
from sdp_meta.validation.validating import deeper_checks

_DONE = {"missing": "Wrote", "changed": "Wrote", "left over": "Removed"}


@click.command("export")
@options.files
@click.option(
    "--output",
    "-o",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder of the code.",
)
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if DIR is stale.")
@target_options
@click.option("--group", "groups", multiple=True, metavar="G", help="Export only this data_flow_group.")
@click.option("--layer", type=click.Choice(list(LAYER_CHOICES)), help="Export only these layers.")
@options.conf
@options.output_format
def command(
    files: Sequence[str],
    folder: Path,
    check: bool,
    env: str | None,
    variables: dict[str, str],
    mounts: Mounts,
    catalog: str,
    schema: str,
    groups: Sequence[str],
    layer: str | None,
    conf: dict[str, str],
    output_format: str,
) -> None:
    """Write FILES as plain pipeline code, with the same tables, flows and checkpoints."""
    # A pipeline with legacy publishing has a target in place of a schema.
    place = {"pipelines.catalog": catalog} | ({} if "pipelines.target" in conf else {"pipelines.schema": schema})
    selection = Selection.of(groups, layer)
    with collector_paused():
        planned = load_plan(
            files,
            env=env,
            variables=variables,
            read=mounts.read_bytes,
            selection=selection,
            naming=GivenSettings(place | conf).naming,
            checks=deeper_checks(None, variables),
        )
        export = export_plan(planned.require(), conf)
    states = (compare_folder if check else write_folder)(export, folder, selection)
    for warning in planned.warnings:
        click.echo(str(warning), err=True)
    stale = [each for each in states if each.state != "current"]
    if output_format == "json":
        print_json(_as_json(export, states))
    else:
        for each in stale:
            file = (folder / each.path).as_posix()
            click.echo(f"Stale: {file} ({each.state})" if check else f"{_DONE[each.state]} {file}")
        click.echo("".join(_notes(export, is_current=not stale)), nl=False)
    if check and stale:
        raise click.ClickException("The export is stale. Run the same command without --check, and commit the result.")


def _notes(export: Export, *, is_current: bool) -> list[str]:
    lists = {
        "These import sdp_meta, for": {file.path: file.needs for file in export.files},
        "These import your modules": {file.path: file.user_modules for file in export.files},
        "Only the task finish applies": {file.path: file.left_to_finish for file in export.files},
        "These entries are paused, and have no file": {
            entry.id: tuple(each.layer for each in export.paused if each.id == entry.id) for entry in export.paused
        },
    }
    notes = ["The export is up to date.\n"] if is_current else []
    for title, items in lists.items():
        if lines := [f"  {name}: {', '.join(words)}\n" for name, words in items.items() if words]:
            notes += [f"\n{title}:\n", *lines]
    return notes


def _as_json(export: Export, states: Sequence[FileState]) -> dict[str, object]:
    found = {each.path: each.state for each in states}
    files = [
        {
            "path": file.path,
            "found": found.pop(file.path),
            "entry": file.entry.id,
            "layer": file.entry.layer,
            "group": file.entry.group,
            "needs_sdp_meta": file.needs,
            "user_modules": file.user_modules,
            "left_to_finish": file.left_to_finish,
        }
        for file in export.files
    ]
    paused = [{"entry": entry.id, "layer": entry.layer, "group": entry.group} for entry in export.paused]
    return {"files": files, "left_over": list(found), "paused": paused}
