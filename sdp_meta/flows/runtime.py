"""The help that some entries need while a pipeline runs. Declaring and exported code both call it, with literals."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sdp_meta.deliveries import SETTING, SnapshotError
from sdp_meta.deliveries.handover import guard_table
from sdp_meta.deliveries.ledger import DeliveryLedger
from sdp_meta.deliveries.tables import CatalogTables
from sdp_meta.flows import files, table_checks
from sdp_meta.flows.absent_sources import Backfill
from sdp_meta.flows.settings import SparkSettings
from sdp_meta.flows.snapshot_streams import snapshot_stream
from sdp_meta.flows.snapshots import Snapshots, delivery_terms, feed_of
from sdp_meta.plan.queries import FileRead, KeyCheck, Offences

__all__ = [
    "Backfill",
    "as_contract",
    "as_transform",
    "guard_snapshot",
    "offence_summary",
    "offending_keys",
    "read_files_once",
    "snapshot_stream",
    "snapshots",
]


def snapshots(spark: SparkSession, *, table: str, path: str, format: str, **settings: Any) -> Snapshots:
    """A feed of snapshot files: as the pipeline's ledger has admitted them, or else judged on the spot."""
    pipeline = SparkSettings(spark)
    feed, account = feed_of(pipeline, table=table, path=path, format=format, **settings), None
    if ledger := pipeline.text(SETTING):
        account = DeliveryLedger(CatalogTables(spark), ledger).accounts([table])[table]
    if (found := Snapshots.of(spark, feed, account)).is_undelivered:
        raise SnapshotError(
            f"{table}: there is no snapshot to apply yet in {path}, and exported code cannot wait for the first. "
            "Deliver one, or leave this file, and those that read its tables, out of the pipeline until then."
        )
    return found


def guard_snapshot(
    rows: DataFrame,
    *,
    table: str,
    keys: Sequence[str] = (),
    delivery: Mapping[str, Any] | None = None,
    ignored: Sequence[str] = (),
) -> DataFrame:
    """The rows, in a query that fails if there are none, or if different rows share a key."""
    return guard_table(rows, name=table, keys=keys, delivery=delivery_terms(delivery or {}), ignored=ignored)


def read_files_once(
    spark: SparkSession,
    *,
    path: str,
    options: Mapping[str, str],
    schema: str | None = None,
    rescued_column: str | None = None,
    metadata: Mapping[str, str] | None = None,
) -> DataFrame:
    """A batch with the columns that Auto Loader gives under these options."""
    read = FileRead(
        path=path, options=dict(options), schema=schema, rescued_column=rescued_column, metadata=dict(metadata or {})
    )
    return files.read_files_once(spark, read)


def as_contract(model: type) -> Callable[..., DataFrame]:
    """`f(rows, keep=())`, which casts to the model and lists the failed casts in `_cast_errors`."""
    from sdp_meta.contracts._table import TableContract

    return TableContract.of(model).conform


def as_transform(code: Any, *, name: str, tables: Sequence[str] = ()) -> Callable[..., DataFrame]:
    """`f(rows, frames=())`, which runs a transform or a `contracts.Pipeline`. `frames` feed the parameters `tables`."""
    from sdp_meta.contracts._chain import Chain

    return partial(_run, Chain([(name, code)], tables), tables)


def _run(
    chain: Callable[..., DataFrame],
    tables: Sequence[str],
    rows: DataFrame,
    frames: Sequence[DataFrame] = (),
    /,
    **named: DataFrame,
) -> DataFrame:
    return chain(rows, named or dict(zip(tables, frames, strict=True)))


def offending_keys(
    tables: Mapping[str, DataFrame],
    *,
    table: str,
    checks: Sequence[Mapping[str, Any]],
    validity: Sequence[str] = (),
    carried: Sequence[str] = (),
    nulls_distinct: bool = False,
    columns_only: bool = False,
) -> DataFrame:
    """The keys of `table` that break a check. `tables` has it, and those that it refers to unless `columns_only`."""
    read = Offences(
        inputs={},
        table=table,
        checks=_checks(checks),
        validity=tuple(validity),
        carried=tuple(carried),
        nulls_distinct=nulls_distinct,
    )
    if columns_only:
        return table_checks.no_offending_keys(read, tables[table])
    return table_checks.offending_keys(read, tables)


def offence_summary(offences: DataFrame, *, table: str, checks: Sequence[Mapping[str, Any]]) -> DataFrame:
    """One row that counts the keys of each check. `table` is where those are stored."""
    return table_checks.offence_summary(offences, table, _checks(checks))


def _checks(checks: Sequence[Mapping[str, Any]]) -> tuple[KeyCheck, ...]:
    return tuple(KeyCheck(**check) for check in checks)
