"""`sdp-meta load`: one load, outside a pipeline."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from sdp_meta.cli import is_verbose, options
from sdp_meta.cli.output import print_json
from sdp_meta.cli.session import SessionChoice, session_options
from sdp_meta.strategies import (
    Append,
    DropCreate,
    Historize,
    LoadError,
    MetadataColumns,
    Strategy,
    Truncate,
    Upsert,
    load,
)

_STRATEGIES: dict[str, type[Strategy]] = {
    kind.__name__: kind for kind in (DropCreate, Truncate, Append, Upsert, Historize)
}
_log = logging.getLogger("sdp_meta.strategies")


def _setting(name: str, help_text: str, **attributes: Any) -> Callable[[Any], Any]:
    """A flag that may be written with hyphens or with underscores."""
    flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
    return click.option(*flags, name, default=None, help=help_text, **attributes)


def _names(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


@click.command("load")
@click.argument("source")
@click.argument("target")
@click.option("--strategy", "kind", required=True, type=click.Choice(list(_STRATEGIES), case_sensitive=False))
@_setting("key", "Upsert, Historize: the columns that identify a row.", metavar="A,B", callback=_names)
@_setting("auto_expand", "Add the columns that only SOURCE has. Default: true.", type=bool)
@_setting("auto_shrink", "Drop the columns that only TARGET has. Default: false.", type=bool)
@_setting("widen_to_string", "Make a column a string if no other type holds both sides. Default: false.", type=bool)
@_setting("valid_from", "Historize: when this snapshot takes effect, in UTC. Default: now.", metavar="TIME")
@_setting("valid_to", "Historize: the end of an open row's interval.", metavar="TIME")
@_setting(
    "allow_empty",
    "DropCreate, Truncate, Historize: let a SOURCE with no rows empty TARGET.",
    type=bool,
    is_flag=False,
    flag_value=True,
    metavar="[BOOLEAN]",
)
@_setting(
    "max_delete_percent",
    "DropCreate, Truncate, Historize: refuse a SOURCE that lacks more of the rows or open keys. 100 turns this off. "
    "Default: more than half, and more than 10.",
    type=float,
)
@_setting("discard_history", "Load a table that Historize keeps, although its history is lost.", is_flag=True)
@_setting("current_view", "Historize: define this view of the open rows.", metavar="NAME")
@_setting("hash_columns", "Historize: only a change in these makes a version.", metavar="A,B", callback=_names)
@click.option("--prefix", default="_META", show_default=True, help="The prefix of the metadata columns.")
@click.option(
    "--option",
    "reader_options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=options.pairs,
    help="A Spark reader option, such as sep=; or inferSchema=true.",
)
@click.option("--quiet", "-q", is_flag=True, help="Print errors only.")
@click.option("--debug", is_flag=True, help="Log the columns and settings too.")
@click.option("--log-file", type=click.Path(dir_okay=False, path_type=Path), help="Append the log to this file.")
@click.version_option(package_name="sdp-meta")
@options.catalog
@options.schema
@options.output_format
@session_options
def command(
    source: str,
    target: str,
    *,
    reader_options: dict[str, str],
    quiet: bool,
    debug: bool,
    log_file: Path | None,
    catalog: str,
    schema: str,
    output_format: str,
    session: SessionChoice,
    **settings: Any,
) -> None:
    """Load SOURCE into the Delta table TARGET, in one commit.

    A name with a slash is a Delta path, and a bare name is a catalog table. SOURCE may also be a file or folder whose
    name ends in .csv, .tsv, .json, .jsonl, .parquet, .avro or .orc.
    """
    if quiet + debug + is_verbose() > 1:
        raise click.UsageError("Choose one of --quiet, --verbose and --debug.")
    level = "ERROR" if quiet else "DEBUG" if debug else "INFO" if is_verbose() else "WARNING"
    with _logging(level, log_file):
        strategy = _strategy(**settings)
        with session.open(catalog=catalog, schema=schema) as spark:
            result = load(source, target, strategy, spark=spark, options=reader_options)
    if output_format == "json":
        print_json(asdict(result))
    elif not quiet:
        click.echo(f"{target}: {result}")


def _strategy(*, kind: str, prefix: str, hash_columns: list[str] | None, **settings: Any) -> Strategy:
    given = {name: value for name, value in settings.items() if value is not None}
    known = {field.name for field in fields(_STRATEGIES[kind])}
    if "key" in known and "key" not in given:
        raise click.UsageError(f"{kind} needs --key.")
    for name in sorted(given.keys() - known):
        _log.warning("%s has no --%s, which is ignored.", kind, name.replace("_", "-"))
    try:
        metadata = MetadataColumns(prefix=prefix, hash_columns=hash_columns)
        return _STRATEGIES[kind](metadata=metadata, **{name: given[name] for name in given.keys() & known})
    except LoadError as error:
        raise click.UsageError(str(error)) from error


@contextmanager
def _logging(level: str, log_file: Path | None) -> Iterator[None]:
    """The terminal gets the chosen level. A file also gets how the load ended."""
    terminal = logging.StreamHandler()
    terminal.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
    terminal.addFilter(lambda record: record.levelno < logging.ERROR)  # click prints the error itself.
    terminal.setLevel(level)
    handlers: list[logging.Handler] = [terminal]
    if log_file:
        handlers.append(logging.FileHandler(log_file, encoding="utf-8"))
        handlers[-1].setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    before = _log.handlers, _log.level, _log.propagate
    _log.handlers, _log.propagate = handlers, False
    _log.setLevel(min(terminal.level, logging.INFO))
    try:
        yield
    except LoadError as error:
        _log.error("%s", error)
        raise
    finally:
        _log.handlers, previous_level, _log.propagate = before
        _log.setLevel(previous_level)
        for handler in handlers:
            handler.close()
