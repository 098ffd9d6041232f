"""The command line: parse, call one library function, print."""

import atexit
import gc
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from sdp_meta.cli import commands
from sdp_meta.errors import is_expected, reason
from sdp_meta.spec.project import project_settings

_VERBOSE = "sdp_meta.verbose"
TASKS = {
    "Write": ("init", "add", "schema"),
    "Check": ("validate", "plan", "graph", "lineage", "mcp"),
    "Run": ("run", "show", "sql", "load", "variance", "spark", "jars"),
    "Deploy": ("bundle", "wheels", "launch", "migrate", "onboard", "probe", "export"),
    "Operate": ("status", "deliveries", "rebuild", "vacuum"),
}
"""The headings of --help, each with its commands in the order in which one meets them."""


class _Commands(click.Group):
    """One command per module of `commands`, imported only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        with collector_paused():
            command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        _add_verbose_flag(command)
        if "default_map" not in command.context_settings:  # Such a command reads the settings itself.
            ctx.default_map = {cmd_name: defaults_for(command, project_settings(Path.cwd()))}
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for task, names in TASKS.items():
            found = ((name, command) for name in names if (command := self.get_command(ctx, name)))
            rows = [(name.ljust(width), command.get_short_help_str(limit=200)) for name, command in found]
            with formatter.section(task):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if not is_expected(error) or is_verbose() or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(reason(error)) from error


def _add_verbose_flag(command: click.Command) -> None:
    def remember(ctx: click.Context, _: click.Parameter, value: bool) -> None:
        ctx.meta[_VERBOSE] = value or ctx.meta.get(_VERBOSE, False)

    if all(parameter.name != "verbose" for parameter in command.params):
        help_text = "Show tracebacks."
        click.option("--verbose", "-v", is_flag=True, expose_value=False, callback=remember, help=help_text)(command)
    for subcommand in getattr(command, "commands", {}).values():
        _add_verbose_flag(subcommand)


def is_verbose() -> bool:
    return bool(click.get_current_context().meta.get(_VERBOSE))


@click.group(cls=_Commands, name="sdp-meta", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sdp-meta")
def main() -> None:
    """Validate, run and test metadata-driven Databricks pipelines on this machine."""
    atexit.register(gc.freeze)  # Python's last search for garbage frees nothing that exiting would not.


def defaults_for(command: click.Command, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`[tool.sdp-meta]` as defaults for the flags of the same names, in the command and its subcommands."""
    defaults: dict[str, Any] = {}
    for parameter in command.params:
        for flag in parameter.opts:
            if parameter.name and (value := settings.get(flag.removeprefix("--"))) is not None:
                defaults[parameter.name] = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
    for name, subcommand in getattr(command, "commands", {}).items():
        defaults[name] = defaults_for(subcommand, settings)
    return defaults


@contextmanager
def collector_paused() -> Iterator[None]:
    """For imports and plans: nearly all that they build stays alive, and a search for garbage only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This moves it all to the oldest generation, so that the next allocation starts no search either.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()
