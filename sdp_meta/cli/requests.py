"""What `run` and `validate` work on: FILES, or a pipeline of the bundle."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sdp_meta.cli import options
from sdp_meta.cli.target import chosen_target
from sdp_meta.spec.project import FILES_AND_PIPELINE, NO_FILES_OR_PIPELINE, project_settings

if TYPE_CHECKING:
    from sdp_meta.runner import RunRequest


_UPDATE_FLAGS = ("conf", "select", "full_refresh", "full_refresh_tables", "discard_history", "strict_cdc")


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    root = click.Path(exists=True, file_okay=False, path_type=Path)
    for option in (
        click.option("--root-path", type=root, metavar="DIR", help="The folder that the sources import modules from."),
        click.option("--pipeline", metavar="KEY", help="This pipeline of databricks.yml, in place of FILES."),
        click.argument("files", nargs=-1, metavar="[FILES]..."),
    ):
        command = option(command)
    return command


def files_or_pipeline(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags, with only one of the two. What was typed wins over `[tool.sdp-meta]`."""
    has_files, has_pipeline = options.is_typed("files") and flags["files"], options.is_typed("pipeline")
    if has_files and has_pipeline:
        raise click.UsageError(FILES_AND_PIPELINE)
    files = tuple(flags["files"] or (click.get_current_context().default_map or {}).get("files", ()))
    if flags["pipeline"] and not has_files:
        return flags | {"files": ()}
    if not files:
        raise click.UsageError(NO_FILES_OR_PIPELINE)
    return flags | {"files": files, "pipeline": None}


def request_of(flags: dict[str, Any]) -> "RunRequest":
    from sdp_meta.local import UpdateOptions
    from sdp_meta.runner import PipelineChoice, RunRequest

    update = {name: flags[name] for name in _UPDATE_FLAGS if name in flags}
    rest = {name: value for name, value in flags.items() if name not in update}
    if key := flags["pipeline"]:
        rest["pipeline"] = PipelineChoice(
            key=key,
            target=chosen_target(),
            folder=Path.cwd(),
            variables=options.typed_pairs("variables"),
            conf=options.typed_pairs("conf"),
            **{name: flags[name] for name in ("env", "catalog", "schema", "root_path") if options.is_typed(name)},
        )
    functions = project_settings(Path.cwd()).get("functions", {})
    return RunRequest(options=UpdateOptions(functions=functions, **update), **rest)
