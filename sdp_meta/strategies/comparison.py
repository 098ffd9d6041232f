"""How a source differs from a table's open rows, by key.

1. One pass over both sides finds every count, and all that could refuse the load. Only keys and hashes are shuffled.
   Both sides are hashed afresh, in the table's types, so a stored hash of another formula or schema is no change.
2. Serverless cannot cache, so the pass leaves only a bitmap of fixed size: the buckets that hold a key which differs.
3. The write compares the rows of those buckets again, and drops all others as it reads them. It stops if either side
   has since changed in a way that the first pass would have refused.

The write cannot do without the first pass. Its metrics lack the unchanged keys and mix the closed with the changed, and
under WriteSerializable, which is Databricks' default, Delta commits a MERGE that changes nothing.

Frames of keys have column names of our own, which cannot clash with the facts kept beside them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from sdp_meta.sql.guards import stop_if
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.strategies.batch import Batch, fingerprint
from sdp_meta.strategies.definitions import EPOCH, Historize, LoadError, timestamp_sql
from sdp_meta.strategies.takeover import is_open, is_untidy, last_boundary

FEW_KEYS = 200_000
"""So many keys are sent to every task, which spares a shuffle of the whole other side."""
IS_GONE = "__sdp_meta_is_gone"
_WORDS, _BITS = 4096, 64
_EXAMPLES = 5
_FACTS = {
    "delivered": "count_if(is_delivered) {0}",
    "open": "count_if(is_open) {0}",
    "differs": "min(hash) {0} <> max(hash) {0}",
    "untidy": "max(is_untidy) {0}",
    "last": "max(boundary) {0}",
}
"""What is known of a key, from its rows on both sides. A window's clause may follow each aggregate."""
_NEW = "delivered > 0 AND open = 0"
_CHANGED = "delivered > 0 AND differs"
_GONE = "delivered = 0 AND open > 0"
_MOVED = sql_string(
    "the source or the table changed during the load, so no rows were written. "
    "Load again. If the source differs each time that it is read, write it to a table first."
)


@dataclass(frozen=True)
class KeyDifferences:
    delivered: int
    new: int
    changed: int
    gone: int
    """Open keys that a snapshot lacks."""
    is_untidy: bool
    """Whether the table has several open rows for a key, or intervals that are not whole."""
    last_change: datetime | None
    marks: Mapping[int, int]
    """The bitmap's words that are not zero, by their position."""

    @property
    def differing(self) -> int:
        return self.new + self.changed + self.gone

    @property
    def unchanged(self) -> int:
        return self.delivered - self.new - self.changed


class KeyComparison:
    def __init__(self, batch: Batch, stored: DataFrame, columns: Sequence[StructField]) -> None:
        self._batch, self._keys = batch, _key_aliases(batch)
        self._is_snapshot = isinstance(batch.strategy, Historize)
        self._gone = _GONE if self._is_snapshot else "false"
        self._differs = f"{_NEW} OR {_CHANGED} OR {self._gone}"
        self._sides = self._both_sides(stored if self._is_snapshot else _concerned(batch, stored), fingerprint(columns))

    def differences(self) -> KeyDifferences:
        """Raises if the source repeats a key."""
        # Shuffling first spares Spark a partial aggregation, which merges nothing where a file holds a key once.
        groups = self._sides.repartition(*self._keys).groupBy(*self._keys)
        per_key = groups.agg(*(F.expr(sql.format("")).alias(name) for name, sql in _FACTS.items()))
        untidy = "untidy OR open > 1" if self._is_snapshot else "false"
        conditions = ("delivered > 1", "delivered > 0", _NEW, _CHANGED, self._gone, untidy)
        # Keys that need no change are counted in word -1.
        bucket = f"IF({self._differs}, {self._bucket()}, -{_BITS}) AS bucket"
        words = per_key.selectExpr("*", bucket).groupBy(F.expr(f"bucket DIV {_BITS}").alias("word"))
        totals = (f"bit_or(shiftleft(1L, bucket % {_BITS})) AS bits", "max(last) AS last")
        rows = words.agg(*map(F.expr, (*totals, *(f"count_if({each})" for each in conditions)))).collect()
        repeated, delivered, new, changed, gone, untidy_keys = (
            sum(row[column] for row in rows) for column in range(-len(conditions), 0)
        )
        _refuse_repeats(self._batch, repeated)
        last = max((row["last"] for row in rows if row["last"] is not None), default=None)
        last_change = None if last is None else EPOCH + timedelta(microseconds=last)
        marks = {row["word"]: row["bits"] for row in rows if row["word"] >= 0}
        return KeyDifferences(delivered, new, changed, gone, untidy_keys > 0, last_change, marks)

    def differing_rows(self, found: KeyDifferences) -> DataFrame:
        """A row of data for each key that differs, with `IS_GONE`. A key that is gone has no values."""
        # An Upsert of nothing but changes needs no second look at the table.
        marked = self._sides.where(self._is_marked(found) if found.unchanged or self._is_snapshot else "is_delivered")
        per_key = f"OVER (PARTITION BY {', '.join(self._keys)})"
        rows = marked.selectExpr("*", *(f"{sql.format(per_key)} AS {name}" for name, sql in _FACTS.items()))
        rows = rows.where(f"({self._differs}) AND IF(delivered > 0, is_delivered, is_open)")
        faults = ["delivered > 1"]
        if self._is_snapshot:
            # Only the keys that are gone meet in one task, to be counted.
            together = f"OVER (PARTITION BY IF(is_delivered, {self._bucket()}, NULL))"
            rows = rows.selectExpr("*", f"count_if(NOT is_delivered) {together} AS gone")
            newer = f"> unix_micros({timestamp_sql(found.last_change)})" if found.last_change else "IS NOT NULL"
            faults += [f"gone > {found.gone}", f"last {newer}"]
        aliases = {key.name: alias for key, alias in zip(self._batch.keys, self._keys, strict=True)}
        data = (f"{aliases.get(c.name, f'data.{quote(c.name)}')} AS {quote(c.name)}" for c in self._batch.data)
        return rows.where(stop_if(" OR ".join(faults), _MOVED)).selectExpr(*data, f"NOT is_delivered AS {IS_GONE}")

    def _both_sides(self, stored: DataFrame, row_hash: str) -> DataFrame:
        batch = self._batch
        keys, current = _key_columns(batch), is_open(batch)
        delivered = batch.rows.selectExpr(
            *keys,
            "true AS is_delivered",
            "false AS is_open",
            f"{row_hash} AS hash",
            "false AS is_untidy",
            "BIGINT(NULL) AS boundary",
            "struct(*) AS data",
        )
        history = (is_untidy(batch), f"unix_micros({last_boundary(batch)})") if self._is_snapshot else ("false", "NULL")
        return delivered.union(
            stored.selectExpr(*keys, "false", current, f"IF({current}, {row_hash}, NULL)", *history, "NULL")
        )

    def _is_marked(self, found: KeyDifferences) -> str:
        words = ",".join(str(found.marks.get(word, 0)) for word in range(_WORDS))
        # As one text, since Spark is slow to parse and analyse thousands of literals.
        bitmap, bucket = f"CAST(split('{words}', ',') AS ARRAY<BIGINT>)", self._bucket()
        return f"getbit({bitmap}[INT({bucket} DIV {_BITS})], {bucket} % {_BITS}) = 1"

    def _bucket(self) -> str:
        """Equal keys must share a bucket, and texts that are equal under a collation may hash differently."""
        pairs = zip(self._batch.keys, self._keys, strict=True)
        plain = [alias for key, alias in pairs if " collate " not in key.dataType.simpleString()]
        return f"INT(xxhash64({', '.join(plain) or '0'}) & {_WORDS * _BITS - 1})"


def count_unique_keys(batch: Batch) -> int:
    """The number of the source's rows. Raises if it repeats a key."""
    repeated, count = _deliveries(batch).selectExpr("count_if(delivered > 1)", "count(*)").collect()[0]
    _refuse_repeats(batch, repeated)
    return int(count)


def _key_aliases(batch: Batch) -> list[str]:
    return [f"__sdp_meta_key{index}" for index in range(len(batch.keys))]


def _key_columns(batch: Batch) -> list[str]:
    """SQL that selects the keys under their aliases."""
    return [f"{quote(key.name)} AS {alias}" for key, alias in zip(batch.keys, _key_aliases(batch), strict=True)]


def _concerned(batch: Batch, stored: DataFrame) -> DataFrame:
    """A small delivery must not shuffle every key of a large table."""
    keys = batch.rows.selectExpr(*_key_columns(batch))
    if keys.limit(FEW_KEYS).count() == FEW_KEYS:
        return stored
    pairs = zip(batch.keys, _key_aliases(batch), strict=True)
    same_key = F.expr(" AND ".join(f"{quote(key.name)} <=> {alias}" for key, alias in pairs))
    return stored.join(keys.hint("broadcast"), same_key, "left_semi")


def _deliveries(batch: Batch) -> DataFrame:
    keys = batch.rows.selectExpr(*_key_columns(batch))
    return keys.groupBy(*_key_aliases(batch)).agg(F.expr("count(*) AS delivered"))


def _refuse_repeats(batch: Batch, repeated: int) -> None:
    if not repeated:
        return
    aliases, examples = _key_aliases(batch), []
    for row in _deliveries(batch).where("delivered > 1").orderBy(*aliases).limit(_EXAMPLES).collect():
        values = ("NULL" if row[alias] is None else row[alias] for alias in aliases)
        pairs = ", ".join(f"{key.name}={value}" for key, value in zip(batch.keys, values, strict=True))
        examples.append(f"({pairs}) {row['delivered']} times")
    raise LoadError(f"the source repeats {repeated:,} of its keys, such as {', '.join(examples)}.")
