"""Upsert and Historize into a table that exists.

1. One pass over both sides finds every count, and all that could refuse the load, before any write. Only keys and
   hashes are shuffled. Both sides are hashed afresh, in the table's types, so a stored hash of another formula or
   schema never causes a change.
2. The rows of the keys that differ become a changeset. In Historize, a key's open row ends where its new one begins.
3. The changeset is one MERGE, or joins if the table has to be written anew.

Frames of keys have column names of our own, which cannot clash with the facts kept beside them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructField, StructType

from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.strategies.batch import Batch, aligned, fingerprint
from sdp_meta.strategies.definitions import EPOCH, Historize, LoadError, LoadResult, timestamp_sql
from sdp_meta.strategies.nesting import paired, parts
from sdp_meta.strategies.protection import refuse_another_key, refuse_repairing, refuse_shrinking
from sdp_meta.strategies.takeover import is_open, is_untidy, last_boundary, tidied
from sdp_meta.strategies.target import DeltaTarget

_FEW_KEYS = 200_000
"""So many keys are sent to every task, which spares a shuffle of the whole other side."""
_EXAMPLES = 5
_NEW = "delivered > 0 AND open = 0"
_CHANGED = "delivered > 0 AND differs"
_GONE = "delivered = 0 AND open > 0"
_UPDATES = "__sdp_meta_updates"
_INSERTS = "__sdp_meta_inserts"
_IS_STORED = "__sdp_meta_is_stored"
_REPAIRED = "The table's history had open-ended, overlapping or missing intervals, which were rebuilt."


def _key_aliases(batch: Batch) -> list[str]:
    return [f"__sdp_meta_key{index}" for index in range(len(batch.keys))]


def _key_columns(batch: Batch) -> list[str]:
    """SQL that selects the keys under their aliases."""
    return [f"{quote(key.name)} AS {alias}" for key, alias in zip(batch.keys, _key_aliases(batch), strict=True)]


def _under_own_names(batch: Batch, keys: DataFrame) -> DataFrame:
    pairs = zip(batch.keys, _key_aliases(batch), strict=True)
    return keys.selectExpr(*(f"{alias} AS {quote(key.name)}" for key, alias in pairs))


def _having_keys(batch: Batch, rows: DataFrame, keys: DataFrame, *, are_few: bool) -> DataFrame:
    wanted = keys.select(*_key_aliases(batch))
    pairs = zip(batch.keys, _key_aliases(batch), strict=True)
    same_key = F.expr(" AND ".join(f"{quote(key.name)} <=> {alias}" for key, alias in pairs))
    return rows.join(wanted.hint("broadcast") if are_few else wanted, same_key, "left_semi")


@dataclass(frozen=True)
class KeyDifferences:
    per_key: DataFrame
    delivered: int
    new: int
    changed: int
    gone: int
    """Open keys that the source lacks."""
    is_untidy: bool
    """Whether the table has several open rows for a key, or intervals that are not whole."""
    last_change: datetime | None

    @property
    def unchanged(self) -> int:
        return self.delivered - self.new - self.changed

    def differing_keys(self, *, with_gone: bool) -> DataFrame:
        return self.per_key.where(" OR ".join([_NEW, _CHANGED, *[_GONE] * with_gone]))


@contextmanager
def _compared(batch: Batch, stored: DataFrame, columns: Sequence[StructField]) -> Iterator[KeyDifferences]:
    """How the source differs from the open rows in these columns. Raises if it repeats a key."""
    with _kept(_with_equal_keys_folded(batch, _per_key(batch, stored, fingerprint(columns)))) as per_key:
        conditions = ("delivered > 1", "delivered > 0", _NEW, _CHANGED, _GONE, "untidy OR open > 1")
        totals = per_key.selectExpr(*(f"coalesce(sum(IF({each}, keys, 0)), 0)" for each in conditions), "max(last)")
        repeated, delivered, new, changed, gone, untidy, last = totals.collect()[0]
        _refuse_repeats(batch, per_key, repeated)
        last_change = None if last is None else EPOCH + timedelta(microseconds=last)
        yield KeyDifferences(per_key, delivered, new, changed, gone, untidy > 0, last_change)


def count_unique_keys(batch: Batch) -> int:
    """The number of the source's rows. Raises if it repeats a key."""
    keys = batch.rows.selectExpr(*_key_columns(batch))
    per_key = keys.groupBy(*keys.columns).agg(F.expr("count(*) AS delivered"))
    repeated, count = per_key.selectExpr("count_if(delivered > 1)", "count(*)").collect()[0]
    _refuse_repeats(batch, per_key, repeated)
    return int(count)


def _per_key(batch: Batch, stored: DataFrame, row_hash: str) -> DataFrame:
    keys, current = _key_columns(batch), is_open(batch)
    delivered = batch.rows.selectExpr(
        *keys, "1 AS delivered", "0 AS open", f"{row_hash} AS hash", "false AS untidy", "BIGINT(NULL) AS last"
    )
    history = (is_untidy(batch), f"unix_micros({last_boundary(batch)})")
    rows = delivered.union(
        stored.selectExpr(*keys, "0", f"INT({current})", f"IF({current}, {row_hash}, NULL)", *history)
    )
    facts = ("sum(delivered) AS delivered", "sum(open) AS open", "min(hash) <> max(hash) AS differs")
    # Shuffling first spares Spark a partial aggregation, which finds nothing to merge where a file holds a key once.
    groups = rows.repartition(*_key_aliases(batch)).groupBy(*_key_aliases(batch))
    return groups.agg(*map(F.expr, (*facts, "max(untidy) AS untidy", "max(last) AS last")))


def _with_equal_keys_folded(batch: Batch, per_key: DataFrame) -> DataFrame:
    """Keys that need no change lose their names, and become a few rows that count them in `keys`."""
    matters = f"delivered > 1 OR {_NEW} OR {_CHANGED} OR {_GONE}"
    names = (F.expr(f"IF({matters}, {alias}, NULL)").alias(alias) for alias in _key_aliases(batch))
    groups = per_key.groupBy(*names, "delivered", "open", "differs", "untidy")
    return groups.agg(F.expr("count(*) AS keys"), F.expr("max(last) AS last"))


@contextmanager
def _kept(rows: DataFrame) -> Iterator[DataFrame]:
    """Serverless refuses to cache, and then computes the rows again for the write."""
    with suppress(PySparkException):
        rows.persist()
    try:
        yield rows
    finally:
        with suppress(PySparkException):
            rows.unpersist()


def _refuse_repeats(batch: Batch, per_key: DataFrame, repeated: int) -> None:
    if not repeated:
        return
    aliases, examples = _key_aliases(batch), []
    for row in per_key.where("delivered > 1").orderBy(*aliases).limit(_EXAMPLES).collect():
        values = ("NULL" if row[alias] is None else row[alias] for alias in aliases)
        pairs = ", ".join(f"{key.name}={value}" for key, value in zip(batch.keys, values, strict=True))
        examples.append(f"({pairs}) {row['delivered']} times")
    raise LoadError(f"the source repeats {repeated:,} of its keys, such as {', '.join(examples)}.")


def _as_changes(rows: DataFrame, *, updates: bool, inserts: bool) -> DataFrame:
    """Rows that may update their key's open rows, and that may be inserted if they update none."""
    return rows.withColumns({_UPDATES: F.lit(updates), _INSERTS: F.lit(inserts)})


def changed(name: str) -> str:
    return f"change.{quote(name)}"


@dataclass(frozen=True)
class Changeset:
    batch: Batch
    rows: DataFrame
    """From `as_changes`."""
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
            target.merge(
                self.rows if self.key_count > _FEW_KEYS else self.rows.hint("broadcast"), self._merge_clauses()
            )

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
    with _compared(batch, _concerned(batch, stored), delivered) as found:
        count = found.new + found.changed
        rows = _having_keys(batch, batch.rows, found.differing_keys(with_gone=False), are_few=count <= _FEW_KEYS)
        Changeset(batch, _as_changes(rows, updates=True, inserts=True), count, assignments).commit(target, stored)
    return LoadResult(inserted=found.new, updated=found.changed, unchanged=found.unchanged)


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


def _concerned(batch: Batch, stored: DataFrame) -> DataFrame:
    """A small delivery must not shuffle every key of a large table."""
    keys = batch.rows.selectExpr(*_key_columns(batch))
    return _having_keys(batch, stored, keys, are_few=True) if keys.limit(_FEW_KEYS).count() < _FEW_KEYS else stored


def historize(batch: Batch, target: DeltaTarget, stored: DataFrame, strategy: Historize) -> LoadResult:
    with _compared(batch, stored, batch.hashed) as found:
        last_change = found.last_change
        if not found.is_untidy:
            _refuse_damage(batch, found, strategy)
            _changes(batch, found).commit(target, stored)
            return _result(found)
    refuse_another_key(batch, stored)
    refuse_repairing(target)
    history = tidied(batch, stored)
    with _compared(batch, history, batch.hashed) as found:
        # The repair may close rows at this load's own time, which is no earlier change.
        _refuse_damage(batch, replace(found, last_change=last_change), strategy)
        write = target.rewrite if batch.evolution.needs_rewrite else target.overwrite
        write(_changes(batch, found).applied_to(history))
    return _result(found, _REPAIRED)


def _changes(batch: Batch, found: KeyDifferences) -> Changeset:
    """Each differing key's open row is closed, and its delivered row is inserted.

    New keys are closed too, in case another load has opened one since the comparison.
    """
    keys, count = found.differing_keys(with_gone=True), found.new + found.changed + found.gone
    ends = _as_changes(aligned(_under_own_names(batch, keys), batch.data), updates=True, inserts=False)
    versions = _as_changes(
        _having_keys(batch, batch.rows, keys, are_few=count <= _FEW_KEYS), updates=False, inserts=True
    )
    closing = {batch.metadata.valid_to: timestamp_sql(batch.valid_from), batch.metadata.active: "false"}
    return Changeset(batch, versions.union(ends), count, closing)


def _refuse_damage(batch: Batch, found: KeyDifferences, strategy: Historize) -> None:
    before = found.unchanged + found.changed + found.gone
    refuse_shrinking(strategy, before=before, lost=found.gone, delivered=found.delivered, unit="open keys")
    # Repeating a load is harmless, but a change at that time would give an empty or overlapping interval.
    if found.last_change and batch.valid_from <= found.last_change and (found.new or found.changed or found.gone):
        raise LoadError(
            f"valid_from ({batch.valid_from}) must be after the table's last change ({found.last_change}), "
            "since the source differs from the open rows."
        )


def _result(found: KeyDifferences, *warnings: str) -> LoadResult:
    return LoadResult(
        inserted=found.new, updated=found.changed, closed=found.gone, unchanged=found.unchanged, warnings=warnings
    )
