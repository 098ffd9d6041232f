"""Upsert and Historize into a table that exists.

1. A comparison finds every count, and all that could refuse the load, before any write.
2. The rows of the keys that differ become a changeset. In Historize, a key's open row ends where its new one begins.
3. The changeset is one MERGE, or joins if the table has to be written anew.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructField, StructType

from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.strategies.batch import Batch
from sdp_meta.strategies.comparison import FEW_KEYS, IS_GONE, KeyComparison, KeyDifferences
from sdp_meta.strategies.definitions import Historize, LoadError, LoadResult, timestamp_sql
from sdp_meta.strategies.nesting import paired, parts
from sdp_meta.strategies.protection import refuse_another_key, refuse_repairing, refuse_shrinking
from sdp_meta.strategies.takeover import is_open, tidied
from sdp_meta.strategies.target import DeltaTarget

_UPDATES = "__sdp_meta_updates"
_INSERTS = "__sdp_meta_inserts"
_IS_STORED = "__sdp_meta_is_stored"
_REPAIRED = "The table's history had open-ended, overlapping or missing intervals, which were rebuilt."


def changed(name: str) -> str:
    return f"change.{quote(name)}"


@dataclass(frozen=True)
class Changeset:
    batch: Batch
    rows: DataFrame
    """Each says whether it may update its key's open rows, and whether it may be inserted if it updates none."""
    key_count: int
    assignments: Mapping[str, str]
    """What an update sets, in SQL over `stored` and `change`."""

    def commit(self, target: DeltaTarget, stored: DataFrame) -> None:
        if self.batch.evolution.needs_rewrite:
            target.rewrite(self.applied_to(stored))
            return
        if self.batch.evolution.added:
            # Spark 3.5 has no MERGE WITH SCHEMA EVOLUTION, so the new columns get a commit that holds no rows.
            target.append(self.batch.stamped(self.batch.rows).limit(0))
        if self.key_count:
            target.merge(self.rows if self.key_count > FEW_KEYS else self.rows.hint("broadcast"), self._merge_clauses())

    def applied_to(self, stored: DataFrame) -> DataFrame:
        """All rows after the changes, however many those are, in the load's columns."""
        marked = stored.withColumn(_IS_STORED, F.lit(True)).alias("stored")
        pairs = marked.join(self.rows.alias("change"), F.expr(self._match()), "full")
        inserted = _in_lower_case(self._inserted())
        return self.batch.project(
            pairs.where(f"{_IS_STORED} OR {_INSERTS}"),
            lambda name: f"IF({_IS_STORED}, {self._after_update(name)}, {inserted[name.lower()]})",
        )

    def _merge_clauses(self) -> str:
        inserted = self._inserted()
        updates = ", ".join(f"stored.{quote(name)} = {sql}" for name, sql in self.assignments.items())
        return (
            f"ON {self._match()} WHEN MATCHED THEN UPDATE SET {updates} WHEN NOT MATCHED AND change.{_INSERTS} "
            f"THEN INSERT ({', '.join(map(quote, inserted))}) VALUES ({', '.join(inserted.values())})"
        )

    def _after_update(self, name: str) -> str:
        old, new = f"stored.{quote(name)}", self._assigned.get(name.lower())
        return f"IF({_UPDATES}, {new}, {old})" if new else old

    @cached_property
    def _assigned(self) -> dict[str, str]:
        return _in_lower_case(self.assignments)

    def _inserted(self) -> dict[str, str]:
        return {column.name: changed(column.name) for column in self.batch.data} | self.batch.stamps(changed)

    def _match(self) -> str:
        same_key = " AND ".join(f"stored.{quote(key.name)} <=> {changed(key.name)}" for key in self.batch.keys)
        return f"{same_key} AND {is_open(self.batch, 'stored.')} AND change.{_UPDATES}"


def _in_lower_case(values: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): sql for name, sql in values.items()}


def upsert(batch: Batch, target: DeltaTarget, stored: DataFrame, source: StructType) -> LoadResult:
    given, columns = parts(source), {column.name: column.dataType for column in batch.data}

    def value_of(name: str) -> str:
        return _updated(f"stored.{quote(name)}", changed(name), columns[name], given.get(name.lower()))

    delivered = _delivered(batch.values, source)
    assignments = {column.name: value_of(column.name) for column in delivered} | batch.stamps(value_of)
    comparison = KeyComparison(batch, stored, delivered)
    found = comparison.differences()
    changes = comparison.differing_rows(found).withColumns({_UPDATES: F.lit(True), _INSERTS: F.lit(True)})
    Changeset(batch, changes, found.differing, assignments).commit(target, stored)
    return _result(found)


def _delivered(fields: Iterable[StructField], source: StructType) -> list[StructField]:
    """The fields that the source has, inside structs too."""
    given, found = parts(source), []
    for field in fields:
        ours, theirs = field.dataType, given.get(field.name.lower())
        if isinstance(ours, StructType) and isinstance(theirs, StructType):
            found.append(StructField(field.name, StructType(_delivered(ours, theirs))))
        elif theirs is not None:
            found.append(field)
    return found


def _updated(old: str, new: str, kind: DataType, delivered: DataType | None) -> str:
    """SQL for a value after its update. What the source lacks keeps the stored value."""
    if delivered is None:
        return old
    if not isinstance(kind, StructType) or all(theirs is not None for _, _, theirs in paired(kind, delivered)):
        return new
    given, fields = parts(delivered), []
    for field in kind:
        name, part = quote(field.name), given.get(field.name.lower())
        fields += [sql_string(field.name), _updated(f"{old}.{name}", f"{new}.{name}", field.dataType, part)]
    return f"IF({new} IS NULL, NULL, named_struct({', '.join(fields)}))"


def historize(batch: Batch, target: DeltaTarget, stored: DataFrame, strategy: Historize) -> LoadResult:
    comparison = KeyComparison(batch, stored, batch.hashed)
    found = comparison.differences()
    if not found.is_untidy:
        _refuse_damage(batch, found, strategy)
        _versions(batch, comparison, found).commit(target, stored)
        return _result(found)
    refuse_another_key(batch, stored)
    refuse_repairing(target)
    history, last_change = tidied(batch, stored), found.last_change
    comparison = KeyComparison(batch, history, batch.hashed)
    found = comparison.differences()
    # The repair may close rows at this load's own time, which is no earlier change.
    _refuse_damage(batch, replace(found, last_change=last_change), strategy)
    write = target.rewrite if batch.evolution.needs_rewrite else target.overwrite
    write(_versions(batch, comparison, found).applied_to(history))
    return _result(found, _REPAIRED)


def _versions(batch: Batch, comparison: KeyComparison, found: KeyDifferences) -> Changeset:
    """Each differing key's open row is closed, and its delivered row is inserted.

    New keys are closed too, in case another load has opened one since the comparison.
    """
    roles = f"explode(IF({IS_GONE}, array(true), array(true, false))) AS {_UPDATES}"
    rows = comparison.differing_rows(found).selectExpr("*", roles).selectExpr("*", f"NOT {_UPDATES} AS {_INSERTS}")
    closing = {batch.metadata.valid_to: timestamp_sql(batch.valid_from), batch.metadata.active: "false"}
    return Changeset(batch, rows, found.differing, closing)


def _refuse_damage(batch: Batch, found: KeyDifferences, strategy: Historize) -> None:
    before = found.unchanged + found.changed + found.gone
    refuse_shrinking(strategy, before=before, lost=found.gone, delivered=found.delivered, unit="open keys")
    # Repeating a load is harmless, but a change at that time would give an empty or overlapping interval.
    if found.last_change and batch.valid_from <= found.last_change and found.differing:
        raise LoadError(
            f"valid_from ({batch.valid_from}) must be after the table's last change ({found.last_change}), "
            "since the source differs from the open rows."
        )


def _result(found: KeyDifferences, *warnings: str) -> LoadResult:
    return LoadResult(
        inserted=found.new, updated=found.changed, closed=found.gone, unchanged=found.unchanged, warnings=warnings
    )
