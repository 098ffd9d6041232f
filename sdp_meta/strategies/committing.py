"""Which way a keyed load's changes reach the table."""

from dataclasses import replace

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sdp_meta.strategies.changeset import Changeset
from sdp_meta.strategies.comparison import Comparison
from sdp_meta.strategies.copying import Copy
from sdp_meta.strategies.keys import FEW_KEYS
from sdp_meta.strategies.target import Target


def commit(changes: Changeset, found: Comparison, target: Target, stored: DataFrame) -> None:
    batch = changes.batch
    if batch.evolution.needs_rewrite:
        target.rewrite(changes.applied_to(stored))
        return
    if batch.evolution.added:
        # Spark 3.5 has no MERGE WITH SCHEMA EVOLUTION, so the new columns get a commit that holds no rows.
        target.append(batch.stamped(batch.rows).limit(0))
    if changes.key_count > FEW_KEYS:
        target.merge(changes.rows, changes.merge_clauses())
    elif changes.key_count:
        _commit_few(changes, found, target)


def _commit_few(changes: Changeset, found: Comparison, target: Target) -> None:
    if (copy := Copy.of(target)) and (settled := _settled(changes)):
        found.per_key.unpersist()  # A commit has Spark plan every cached query over its table anew.
        changes = settled
        if copy.commits(changes):
            return
    target.merge(changes.rows.hint("broadcast"), changes.merge_clauses())


def _settled(changes: Changeset) -> Changeset | None:
    """With the source read for good, as MERGE does for itself. Serverless and older Connect clients cannot."""
    try:
        return replace(changes, rows=changes.rows.localCheckpoint())
    except PySparkException:
        return None
