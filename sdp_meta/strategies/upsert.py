"""Upsert into a table that exists."""

from pyspark.sql import DataFrame

from sdp_meta.names import quote
from sdp_meta.strategies.batch import Batch
from sdp_meta.strategies.changeset import Changeset, as_changes, changed
from sdp_meta.strategies.committing import commit
from sdp_meta.strategies.comparison import compared
from sdp_meta.strategies.keys import FEW_KEYS, having_keys, key_columns
from sdp_meta.strategies.results import LoadResult
from sdp_meta.strategies.target import Target


def upsert(batch: Batch, target: Target, stored: DataFrame) -> LoadResult:
    lacking = batch.evolution.lacking
    delivered = [column for column in batch.values if column.name not in lacking]
    stamps = batch.stamps(lambda name: f"stored.{quote(name)}" if name in lacking else changed(name))
    assignments = {column.name: changed(column.name) for column in delivered} | stamps
    with compared(batch, _concerned(batch, stored), delivered) as found:
        count = found.new + found.changed
        rows = having_keys(batch, batch.rows, found.differing_keys(with_gone=False), are_few=count <= FEW_KEYS)
        changes = Changeset(batch, as_changes(rows, updates=True, inserts=True), count, assignments)
        commit(changes, found, target, stored)
    return LoadResult(inserted=found.new, updated=found.changed, unchanged=found.unchanged)


def _concerned(batch: Batch, stored: DataFrame) -> DataFrame:
    """A small delivery must not shuffle every key of a large table."""
    keys = batch.rows.selectExpr(*key_columns(batch))
    return having_keys(batch, stored, keys, are_few=True) if keys.limit(FEW_KEYS).count() < FEW_KEYS else stored
