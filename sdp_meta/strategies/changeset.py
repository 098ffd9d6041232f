"""The rows that a keyed load inserts and updates, and the two ways to commit them.

A MERGE touches only the files that hold changed keys. When columns are widened or dropped, or a history is repaired,
the same changes are applied to all rows instead, and the table is rewritten.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sdp_meta.names import quote
from sdp_meta.strategies.batch import Batch
from sdp_meta.strategies.keys import FEW_KEYS
from sdp_meta.strategies.takeover import is_open
from sdp_meta.strategies.target import Target

_UPDATES = "__sdp_meta_updates"
_INSERTS = "__sdp_meta_inserts"
_IS_STORED = "__sdp_meta_is_stored"


def as_changes(rows: DataFrame, *, updates: bool, inserts: bool) -> DataFrame:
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

    def merge_into(self, target: Target) -> None:
        if self.batch.evolution.added:
            # Spark 3.5 has no MERGE WITH SCHEMA EVOLUTION, so the new columns get a commit that holds no rows.
            target.append(self.batch.stamped(self.batch.rows).limit(0))
        if not self.key_count:
            return
        inserted = self._inserted()
        updates = ", ".join(f"stored.{quote(name)} = {sql}" for name, sql in self.assignments.items())
        clauses = (
            f"ON {self._match()} WHEN MATCHED THEN UPDATE SET {updates} WHEN NOT MATCHED AND change.{_INSERTS} "
            f"THEN INSERT ({', '.join(map(quote, inserted))}) VALUES ({', '.join(inserted.values())})"
        )
        target.merge(self.rows.hint("broadcast") if self.key_count <= FEW_KEYS else self.rows, clauses)

    def rewrite(self, target: Target, stored: DataFrame) -> None:
        marked = stored.withColumn(_IS_STORED, F.lit(True)).alias("stored")
        pairs = marked.join(self.rows.alias("change"), F.expr(self._match()), "full")
        inserted, assigned = _in_lower_case(self._inserted()), _in_lower_case(self.assignments)

        def value_of(name: str) -> str:
            old = f"stored.{quote(name)}"
            kept = f"IF({_UPDATES}, {assigned.get(name.lower(), old)}, {old})"
            return f"IF({_IS_STORED}, {kept}, {inserted[name.lower()]})"

        target.rewrite(self.batch.project(pairs.where(f"{_IS_STORED} OR {_INSERTS}"), value_of))

    def _inserted(self) -> dict[str, str]:
        return {column.name: changed(column.name) for column in self.batch.data} | self.batch.stamps(changed)

    def _match(self) -> str:
        same_key = " AND ".join(f"stored.{quote(key.name)} <=> {changed(key.name)}" for key in self.batch.keys)
        return f"{same_key} AND {is_open(self.batch, 'stored.')} AND change.{_UPDATES}"


def _in_lower_case(values: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): sql for name, sql in values.items()}
