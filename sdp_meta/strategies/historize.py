"""Historize into a table that exists: a changed key's open row ends where its new one begins."""

from dataclasses import replace

from pyspark.sql import DataFrame

from sdp_meta.strategies.batch import Batch, aligned
from sdp_meta.strategies.changeset import Changeset, as_changes
from sdp_meta.strategies.comparison import Comparison, compared
from sdp_meta.strategies.definitions import Historize
from sdp_meta.strategies.keys import FEW_KEYS, having_keys, under_own_names
from sdp_meta.strategies.metadata import timestamp_sql
from sdp_meta.strategies.protection import refuse_another_key, refuse_repairing, refuse_shrinking
from sdp_meta.strategies.results import LoadError, LoadResult
from sdp_meta.strategies.takeover import tidied
from sdp_meta.strategies.target import Target

_REPAIRED = "The table's history had open-ended, overlapping or missing intervals, which were rebuilt."


def historize(batch: Batch, target: Target, stored: DataFrame, strategy: Historize) -> LoadResult:
    with compared(batch, stored, batch.hashed) as found:
        last_change = found.last_change
        if not found.is_untidy:
            _refuse_damage(batch, found, strategy)
            _changes(batch, found).commit(target, stored)
            return _result(found)
    refuse_another_key(batch, stored)
    refuse_repairing(target)
    history = tidied(batch, stored)
    with compared(batch, history, batch.hashed) as found:
        # The repair may close rows at this load's own time, which is no earlier change.
        _refuse_damage(batch, replace(found, last_change=last_change), strategy)
        write = target.rewrite if batch.evolution.needs_rewrite else target.overwrite
        write(_changes(batch, found).applied_to(history))
    return _result(found, _REPAIRED)


def _changes(batch: Batch, found: Comparison) -> Changeset:
    """Each differing key's open row is closed, and its delivered row is inserted.

    New keys are closed too, in case another load has opened one since the comparison.
    """
    keys, count = found.differing_keys(with_gone=True), found.new + found.changed + found.gone
    ends = as_changes(aligned(under_own_names(batch, keys), batch.data), updates=True, inserts=False)
    versions = as_changes(having_keys(batch, batch.rows, keys, are_few=count <= FEW_KEYS), updates=False, inserts=True)
    closing = {batch.metadata.valid_to: timestamp_sql(batch.valid_from), batch.metadata.active: "false"}
    return Changeset(batch, versions.union(ends), count, closing)


def _refuse_damage(batch: Batch, found: Comparison, strategy: Historize) -> None:
    before = found.unchanged + found.changed + found.gone
    refuse_shrinking(strategy, before=before, lost=found.gone, delivered=found.delivered, unit="open keys")
    # Repeating a load is harmless, but a change at that time would give an empty or overlapping interval.
    if found.last_change and batch.valid_from <= found.last_change and (found.new or found.changed or found.gone):
        raise LoadError(
            f"valid_from ({batch.valid_from}) must be after the table's last change ({found.last_change}), "
            "since the source differs from the open rows."
        )


def _result(found: Comparison, *warnings: str) -> LoadResult:
    return LoadResult(
        inserted=found.new, updated=found.changed, closed=found.gone, unchanged=found.unchanged, warnings=warnings
    )
