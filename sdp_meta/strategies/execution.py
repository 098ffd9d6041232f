"""A load from start to end: read the table's schema, decide the columns, then write once."""

import logging
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from sdp_meta.errors import is_spark_error, reason
from sdp_meta.files.values import SCALARS, Converter
from sdp_meta.sql.literals import as_written
from sdp_meta.sql.names import quote, split_name
from sdp_meta.strategies.batch import Batch, aligned
from sdp_meta.strategies.definitions import (
    DropCreate,
    EvolvingStrategy,
    Historize,
    LoadResult,
    Strategy,
    Truncate,
    Upsert,
)
from sdp_meta.strategies.evolution import Evolution, empty_text, evolve, untyped_at
from sdp_meta.strategies.keyed import count_unique_keys, historize, upsert
from sdp_meta.strategies.protection import (
    refuse_emptying_unseen,
    refuse_losing_history,
    refuse_rewriting,
    refuse_shrinking,
    refuse_substitution,
    rewriting_losses,
)
from sdp_meta.strategies.target import DeltaTarget, writing_microseconds

_log = logging.getLogger(__name__)


def execute(source: DataFrame, target: DeltaTarget, strategy: Strategy, parser: Converter) -> LoadResult:
    """`parser` reads the source's text for a column of another type."""
    view = strategy.current_view if isinstance(strategy, Historize) else None
    view_name = as_written(quote(*split_name(view))) if view else None
    refuse_substitution(source.schema)
    if (table := target.read()) is not None:
        refuse_substitution(table.schema)
        refuse_losing_history(table, strategy)
    evolution = _evolution(source, table, target, strategy)
    is_kept = table is not None and isinstance(strategy, EvolvingStrategy)
    batch = Batch(source, strategy, evolution, target.description.partitions if is_kept else (), parser)
    _log.debug("%s: %r gives the columns %s", target.sql_name, strategy, StructType(evolution.columns).simpleString())
    with writing_microseconds(target.spark):
        result = _write(batch, target, table, source.schema)
    warnings = (*evolution.warnings, *result.warnings, *(_publish(view_name, batch, target) if view_name else ()))
    for warning in warnings:
        _log.warning("%s", warning)
    _log.info("%s: %s: %s", target.sql_name, type(strategy).__name__, result)
    return replace(result, warnings=warnings)


def _evolution(source: DataFrame, table: DataFrame | None, target: DeltaTarget, strategy: Strategy) -> Evolution:
    if table is None or not isinstance(strategy, EvolvingStrategy):
        return evolve(source.schema, None, strategy)
    # Text that will be parsed fits as it is, which spares a look at the source.
    widens = strategy.widen_to_string
    delivered = empty_text(source, table.schema, lambda stored: widens or not isinstance(stored, SCALARS))
    stored = empty_text(table, source.schema, lambda _: True)
    if stored and (not target.was_made_from_rows() or rewriting_losses(target, table.schema, [])):
        stored = set()  # Somebody declared these types.
    evolution = evolve(untyped_at(source.schema, delivered), untyped_at(table.schema, stored), strategy)
    if evolution.needs_rewrite:
        refuse_rewriting(target, table.schema, evolution)
    return evolution


def _write(batch: Batch, target: DeltaTarget, table: DataFrame | None, source: StructType) -> LoadResult:
    strategy = batch.strategy
    if table is None:
        count = count_unique_keys(batch) if batch.keys else None
        target.create(batch.stamped(batch.rows))
        return LoadResult(inserted=_rows_written(batch, target) if count is None else count)
    if isinstance(strategy, DropCreate | Truncate):
        return _replace(batch, target, table, strategy)
    stored = aligned(table, batch.evolution.columns)
    if isinstance(strategy, Historize):
        return historize(batch, target, stored, strategy)
    if isinstance(strategy, Upsert):
        return upsert(batch, target, stored, source)
    return _append(batch, target, stored)


def _replace(batch: Batch, target: DeltaTarget, table: DataFrame, strategy: DropCreate | Truncate) -> LoadResult:
    before, count = table.count(), batch.rows.count()
    if not (before or count):
        refuse_emptying_unseen(target, strategy)
    refuse_shrinking(strategy, before=before, lost=max(before - count, 0), delivered=count, unit="rows")
    rows = batch.stamped(batch.rows)
    if isinstance(strategy, DropCreate):
        target.recreate(rows)
    else:
        (target.rewrite if batch.evolution.needs_rewrite else target.overwrite)(rows)
    return LoadResult(inserted=count, removed=before)


def _append(batch: Batch, target: DeltaTarget, stored: DataFrame) -> LoadResult:
    rows = batch.stamped(batch.rows)
    if not batch.evolution.needs_rewrite:
        target.append(rows)
        return LoadResult(inserted=_rows_written(batch, target))
    count = batch.rows.count()
    target.rewrite(batch.project(stored.unionByName(rows), quote))
    return LoadResult(inserted=count)


def _rows_written(batch: Batch, target: DeltaTarget) -> int:
    count = target.rows_written()
    return batch.rows.count() if count is None else count


def _publish(view: str, batch: Batch, target: DeltaTarget) -> list[str]:
    """Define the view of the open rows. The rows are committed by now, so a failure is only a warning."""
    columns = ", ".join(quote(column.name) for column in batch.data)
    query = f"SELECT {columns} FROM {target.sql_name} WHERE {quote(batch.metadata.active)}"
    try:
        target.spark.sql(f"CREATE OR REPLACE VIEW {view} AS {query}").collect()
    except Exception as error:
        if not is_spark_error(error):
            raise
        return [f"The rows are loaded, but the view {view} could not be defined: {reason(error)}"]
    return []
