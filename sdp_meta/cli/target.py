"""`--target`: a bundle's target, as defaults for the flags that it has values for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sdp_meta.cli import defaults_for, options
from sdp_meta.deploy.bundles import read_target
from sdp_meta.spec.project import project_settings

_CHOSEN = "sdp_meta.target"


def _set_defaults(ctx: click.Context, _: click.Parameter, name: str | None) -> None:
    """The target wins over `[tool.sdp-meta]`, and a flag that was typed wins over both."""
    if name is None:
        return
    folder = Path.cwd()
    ctx.default_map = defaults_for(ctx.command, read_target(folder, name).over(project_settings(folder)))
    ctx.meta[_CHOSEN] = name


def chosen_target() -> str | None:
    """The name that the running command was given with --target."""
    name: str | None = click.get_current_context().meta.get(_CHOSEN)
    return name


target_option = click.option(
    "--target",
    metavar="T",
    is_eager=True,
    expose_value=False,
    callback=_set_defaults,
    help=options.TARGET_HELP,
)


def target_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """--target, the flags that it gives defaults to, and --mount."""
    for option in (options.schema, options.catalog, options.mounts, options.variables, options.env, target_option):
        command = option(command)
    return command
