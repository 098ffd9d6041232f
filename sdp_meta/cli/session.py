"""The session of a command that works on tables, the local warehouse's or a workspace's, and a sample of its rows."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sdp_meta.cli import options
from sdp_meta.cli.output import print_table
from sdp_meta.connect import workspace_session
from sdp_meta.files.mounts import Mounts
from sdp_meta.local import Warehouse
from sdp_meta.local.reading import json_rows, opened
from sdp_meta.workspace import sign_in

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from sdp_meta.operations.warehouse_records import WarehouseRecords
    from sdp_meta.operations.workspace_records import WorkspaceRecords
    from sdp_meta.workspace.client import Workspace

SignIn = Callable[[], "Workspace"]

limit_option = click.option(
    "--limit", type=click.IntRange(1, 1_000_000), default=50, show_default=True, help="The most rows to print."
)

_profile_option = click.option("--profile", help="The Databricks configuration profile. Implies --remote.")


@dataclass(frozen=True)
class SessionChoice:
    warehouse: Path
    mounts: Mounts
    remote: bool
    profile: str | None

    @contextmanager
    def open(
        self, *, catalog: str = "main", schema: str = "default", exclusive: bool = True
    ) -> "Iterator[SparkSession]":
        """`catalog` and `schema` are the local defaults. A workspace has its own."""
        if self.remote:
            yield workspace_session(self.profile)
            return
        with Warehouse(
            self.warehouse, catalog=catalog, schema=schema, mounts=self.mounts, exclusive=exclusive
        ) as local:
            yield local.spark


def session_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags that choose a session, and pass them as one argument, `session`."""

    @options.warehouse
    @options.mounts
    @click.option("--remote", is_flag=True, help="Work in a Databricks workspace, through databricks-connect.")
    @_profile_option
    @functools.wraps(command)
    def with_session(
        *args: Any, warehouse: Path, mounts: Mounts, remote: bool, profile: str | None, **rest: Any
    ) -> Any:
        return command(*args, session=SessionChoice(warehouse, mounts, remote or bool(profile), profile), **rest)

    return with_session


def workspace_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """--remote and --profile of a command that needs only the SDK, as one argument: `sign_in`, None for a warehouse."""

    @click.option("--remote", is_flag=True, help="Work in a Databricks workspace, through its SDK.")
    @_profile_option
    @functools.wraps(command)
    def with_workspace(*args: Any, remote: bool, profile: str | None, **rest: Any) -> Any:
        if not (remote or profile):
            return command(*args, sign_in=None, **rest)
        if options.is_typed("warehouse"):
            raise click.UsageError("--warehouse is a local folder. Give it or --remote, not both.")
        say = functools.partial(click.echo, err=True)
        return command(*args, sign_in=functools.partial(sign_in, profile, say), **rest)

    return with_workspace


@contextmanager
def records_of(
    sign_in: SignIn | None, warehouse: Path, *, catalog: str, schema: str, mounts: Mounts
) -> "Iterator[WarehouseRecords | WorkspaceRecords]":
    if sign_in:
        workspace = sign_in()  # It explains a missing SDK, which the import would not.
        from sdp_meta.operations.workspace_records import WorkspaceRecords

        yield WorkspaceRecords(workspace, catalog=catalog, schema=schema)
        return
    from sdp_meta.operations.warehouse_records import WarehouseRecords

    with opened(warehouse, catalog=catalog, schema=schema, mounts=mounts) as local:
        yield WarehouseRecords(local)


def print_rows(rows: "DataFrame", *, limit: int, output_format: str) -> None:
    """Spark makes the text, so times are in UTC and not in this machine's zone."""
    from sdp_meta.local.tuning import WITH_SMALL_READS, temporary_settings

    names = rows.columns
    with temporary_settings(rows.sparkSession, WITH_SMALL_READS):
        if output_format == "json":
            texts: list[Any] = json_rows(rows, limit + 1)
            click.echo("[" + ",\n ".join(texts[:limit]) + "]")
        else:
            numbered = rows.toDF(*(f"c{position}" for position in range(len(names))))
            texts = numbered.select([numbered[name].cast("string") for name in numbered.columns]).take(limit + 1)
            print_table(names, texts[:limit])
    if len(texts) > limit:
        click.echo(f"Only the first {limit:,} rows are shown. --limit shows more.", err=True)
