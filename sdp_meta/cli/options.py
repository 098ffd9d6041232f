"""Flags that several commands share."""

from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from sdp_meta.files.mounts import Mounts
from sdp_meta.spec.project import NAME_THE_FILES


def is_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE


def typed_pairs(name: str) -> dict[str, str]:
    """Those of a NAME=VALUE flag that are no defaults."""
    ctx = click.get_current_context()
    return {key: ctx.params[name][key] for key in ctx.meta[f"sdp_meta.{name}"]} if is_typed(name) else {}


def pairs(ctx: click.Context, parameter: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    """Parse a repeated NAME=VALUE flag. It adds to the project's defaults, and wins over them."""
    ctx.meta[f"sdp_meta.{parameter.name}"] = [value.partition("=")[0] for value in values]
    parsed = {}
    for value in (*(ctx.default_map or {}).get(parameter.name, ()), *values):
        name, separator, text = value.partition("=")
        if not name or not separator:
            raise click.BadParameter(f"expected {parameter.metavar}, got {value!r}")
        parsed[name] = text
    return parsed


def _required_files(ctx: click.Context, _: click.Parameter, typed: Sequence[str]) -> tuple[str, ...]:
    """click 8.1 does not look up a default for an argument that takes many values."""
    if not (chosen := tuple(typed or (ctx.default_map or {}).get("files", ()))):
        raise click.UsageError(NAME_THE_FILES)
    return chosen


files = click.argument("files", nargs=-1, metavar="FILES...", callback=_required_files)
TARGET_HELP = "Take the environment, variables, catalog and schema from this target of databricks.yml."
target = click.option("--target", metavar="T", help=TARGET_HELP)
env = click.option("--env", metavar="E", help="The environment whose keys apply, such as dev.")
variables = click.option(
    "--var", "variables", multiple=True, metavar="NAME=VALUE", callback=pairs, help="A value for a placeholder."
)
mounts = click.option(
    "--mount",
    "mounts",
    multiple=True,
    metavar="REMOTE_PREFIX=LOCAL_DIR",
    callback=lambda *arguments: Mounts(pairs(*arguments)),
    help="A local folder that stands in for a volume or a bucket.",
)
conf = click.option("--conf", multiple=True, metavar="K=V", callback=pairs, help="A pipeline setting.")
warehouse = click.option(
    "--warehouse",
    type=click.Path(file_okay=False, path_type=Path),
    default="warehouse",
    show_default=True,
    metavar="DIR",
    help="The folder of the local tables.",
)
catalog = click.option("--catalog", default="main", show_default=True, help="The default catalog.")
schema = click.option("--schema", default="default", show_default=True, help="The default schema.")
output_format = click.option(
    "--format", "output_format", type=click.Choice(["text", "json"]), default="text", help="json is for programs."
)
member_of = click.option(
    "--member-of",
    multiple=True,
    metavar="GROUP",
    callback=lambda _, __, groups: groups or None,
    help="Apply masks and row filters as to a user in just these groups.",
)
