"""One pass over both sides of a keyed load. It finds every count, and all that could refuse it, before any write.

Only keys and hashes are shuffled. Both sides are hashed afresh, in the table's types, so a stored hash of another
formula or schema never causes a change.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from sdp_meta.strategies.batch import Batch, fingerprint
from sdp_meta.strategies.keys import key_aliases, key_columns
from sdp_meta.strategies.metadata import EPOCH
from sdp_meta.strategies.results import LoadError
from sdp_meta.strategies.takeover import is_open, is_untidy, last_boundary

_EXAMPLES = 5
_NEW = "delivered > 0 AND open = 0"
_CHANGED = "delivered > 0 AND differs"
_GONE = "delivered = 0 AND open > 0"


@dataclass(frozen=True)
class Comparison:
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
def compared(batch: Batch, stored: DataFrame, columns: Sequence[StructField]) -> Iterator[Comparison]:
    """How the source differs from the open rows in these columns. Raises if it repeats a key."""
    with _kept(_with_equal_keys_folded(batch, _per_key(batch, stored, fingerprint(columns)))) as per_key:
        conditions = ("delivered > 1", "delivered > 0", _NEW, _CHANGED, _GONE, "untidy OR open > 1")
        totals = per_key.selectExpr(*(f"coalesce(sum(IF({each}, keys, 0)), 0)" for each in conditions), "max(last)")
        repeated, delivered, new, changed, gone, untidy, last = totals.collect()[0]
        _refuse_repeats(batch, per_key, repeated)
        last_change = None if last is None else EPOCH + timedelta(microseconds=last)
        yield Comparison(per_key, delivered, new, changed, gone, untidy > 0, last_change)


def count_unique_keys(batch: Batch) -> int:
    """The number of the source's rows. Raises if it repeats a key."""
    keys = batch.rows.selectExpr(*key_columns(batch))
    per_key = keys.groupBy(*keys.columns).agg(F.expr("count(*) AS delivered"))
    repeated, count = per_key.selectExpr("count_if(delivered > 1)", "count(*)").collect()[0]
    _refuse_repeats(batch, per_key, repeated)
    return int(count)


def _per_key(batch: Batch, stored: DataFrame, row_hash: str) -> DataFrame:
    keys, current = key_columns(batch), is_open(batch)
    delivered = batch.rows.selectExpr(
        *keys, "1 AS delivered", "0 AS open", f"{row_hash} AS hash", "false AS untidy", "BIGINT(NULL) AS last"
    )
    history = (is_untidy(batch), f"unix_micros({last_boundary(batch)})")
    rows = delivered.union(
        stored.selectExpr(*keys, "0", f"INT({current})", f"IF({current}, {row_hash}, NULL)", *history)
    )
    facts = ("sum(delivered) AS delivered", "sum(open) AS open", "min(hash) <> max(hash) AS differs")
    # Shuffling first spares Spark a partial aggregation, which finds nothing to merge where a file holds a key once.
    groups = rows.repartition(*key_aliases(batch)).groupBy(*key_aliases(batch))
    return groups.agg(*map(F.expr, (*facts, "max(untidy) AS untidy", "max(last) AS last")))


def _with_equal_keys_folded(batch: Batch, per_key: DataFrame) -> DataFrame:
    """Keys that need no change lose their names, and become a few rows that count them in `keys`."""
    matters = f"delivered > 1 OR {_NEW} OR {_CHANGED} OR {_GONE}"
    names = (F.expr(f"IF({matters}, {alias}, NULL)").alias(alias) for alias in key_aliases(batch))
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
    aliases, examples = key_aliases(batch), []
    for row in per_key.where("delivered > 1").orderBy(*aliases).limit(_EXAMPLES).collect():
        values = ("NULL" if row[alias] is None else row[alias] for alias in aliases)
        pairs = ", ".join(f"{key.name}={value}" for key, value in zip(batch.keys, values, strict=True))
        examples.append(f"({pairs}) {row['delivered']} times")
    raise LoadError(f"the source repeats {repeated:,} of its keys, such as {', '.join(examples)}.")
