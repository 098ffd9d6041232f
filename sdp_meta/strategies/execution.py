"""A load from start to end: read the table's schema, decide the columns, then write once."""

import logging
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from sdp_meta.errors import is_spark_error, reason
from sdp_meta.names import quote, split_name
from sdp_meta.strategies.batch import Batch, aligned
from sdp_meta.strategies.comparison import count_unique_keys
from sdp_meta.strategies.definitions import DropCreate, Historize, Strategy, Truncate, Upsert
from sdp_meta.strategies.evolution import evolve
from sdp_meta.strategies.historize import historize
from sdp_meta.strategies.results import LoadResult
from sdp_meta.strategies.target import Target
from sdp_meta.strategies.upsert import upsert

_log = logging.getLogger(__name__)


def execute(source: DataFrame, target: Target, strategy: Strategy) -> LoadResult:
    view = strategy.current_view if isinstance(strategy, Historize) else None
    view_name = quote(*split_name(view)) if view else None
    table = target.read()
    evolution = evolve(source.schema, None if table is None else table.schema, strategy)
    batch = Batch(source, strategy, evolution)
    _log.debug("%s: %r gives the columns %s", target.sql_name, strategy, StructType(evolution.columns).simpleString())
    result = _write(batch, target, None if table is None else aligned(table, evolution.columns))
    warnings = (*evolution.warnings, *result.warnings, *(_publish(view_name, batch, target) if view_name else ()))
    for warning in warnings:
        _log.warning("%s", warning)
    _log.info("%s: %s: %s", target.sql_name, type(strategy).__name__, result)
    return replace(result, warnings=warnings)


def _write(batch: Batch, target: Target, stored: DataFrame | None) -> LoadResult:
    strategy = batch.strategy
    if stored is not None and isinstance(strategy, Historize):
        return historize(batch, target, stored, max_delete_percent=strategy.max_delete_percent)
    if stored is not None and isinstance(strategy, Upsert):
        return upsert(batch, target, stored)

    rows, count = batch.stamped(batch.rows), count_unique_keys(batch) if batch.keys else None
    if stored is None:
        target.create(rows)
    elif isinstance(strategy, DropCreate):
        target.recreate(rows)
    elif isinstance(strategy, Truncate):
        (target.rewrite if batch.evolution.needs_rewrite else target.overwrite)(rows)
    elif batch.evolution.needs_rewrite:
        count = batch.rows.count()
        target.rewrite(batch.project(stored.unionByName(rows), quote))
    else:
        target.append(rows)
    count = target.rows_written() if count is None else count
    return LoadResult(inserted=batch.rows.count() if count is None else count)


def _publish(view: str, batch: Batch, target: Target) -> list[str]:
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
