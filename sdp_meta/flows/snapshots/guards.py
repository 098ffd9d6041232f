"""The checks that a version passes before any of it is written."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import TYPE_CHECKING

from sdp_meta.files.dialect import absent, describe_missing
from sdp_meta.flows.snapshots.duplicates import CONFLICT, conflict_advice, key_text, one_row_per_key
from sdp_meta.flows.snapshots.errors import OverridableSnapshotError, SnapshotError
from sdp_meta.flows.snapshots.rules import SnapshotRules
from sdp_meta.names import quote
from sdp_meta.spec.snapshot_delivery import SnapshotDelivery

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_log = logging.getLogger(__name__)
_EXAMPLES = 5


@dataclass(frozen=True)
class Census:
    rows: int
    kept_rows: int
    kept_keys: int
    rows_with_key: int
    violations: dict[tuple[str, str], int]


@dataclass(frozen=True, kw_only=True)
class Guards:
    subject: str
    keys: Sequence[str]
    delivery: SnapshotDelivery
    rules: SnapshotRules
    metadata_columns: Sequence[str]

    def admit(self, rows: DataFrame, *, baseline: Callable[[], DataFrame | None], is_allowed: bool) -> DataFrame:
        """The rows to apply. `baseline` reads the previous version, and `is_allowed` is an operator's override."""
        if missing := absent([*self.keys, *filter(None, [self.delivery.tie_break])], rows.columns):
            raise SnapshotError(describe_missing(missing, rows.columns))
        census = self._census(rows)
        if census.rows and not census.rows_with_key:
            raise SnapshotError(f"The key ({', '.join(self.keys)}) is NULL in every row. Is it named differently?")
        self._report_rules(census)
        kept = rows.where(self.rules.is_kept())
        settled = self._settle(kept) if self.keys and census.kept_keys < census.kept_rows else kept
        if not is_allowed:
            self._refuse_empty(census)
            self._refuse_mass_delete(kept, baseline)
        return settled

    def _census(self, rows: DataFrame) -> Census:
        """One pass, which reads every column so that a damaged file fails here, by name."""
        from pyspark.sql import functions as F

        violations = self.rules.violations()
        has_key = reduce(or_, (F.col(quote(key)).isNotNull() for key in self.keys), F.lit(not self.keys))
        flags = [F.lit(True), self.rules.is_kept(), has_key, *violations.values()]
        per_key = rows.groupBy(*map(quote, self.keys)).agg(
            F.max(F.hash(*(F.col(quote(name)).isNull() for name in rows.columns))).alias("__read"),
            *(F.count_if(flag).alias(f"__count{index}") for index, flag in enumerate(flags)),
        )
        sums = [f"coalesce(sum(__count{index}), 0)" for index in range(len(flags))]
        counts = per_key.selectExpr("max(__read)", "count_if(__count1 > 0)", *sums).collect()[0]
        _, keys, total, kept, with_key, *broken = counts
        return Census(total, kept, keys, with_key, dict(zip(violations, broken, strict=True)))

    def _report_rules(self, census: Census) -> None:
        for (action, name), count in census.violations.items():
            finding = f"{count} of {census.rows} rows break the rule {name}"
            if count and action == "fail":
                raise SnapshotError(f"{finding} ({self.rules.fail[name]}).")
            if count:
                effect = ", and are dropped: their keys count as deleted" if action == "drop" else ""
                _log.warning("%s: %s%s.", self.subject, finding, effect)

    def _settle(self, rows: DataFrame) -> DataFrame:
        winners = one_row_per_key(rows, self.keys, tie_break=self.delivery.tie_break, ignored=self.metadata_columns)
        conflicts = winners.where(CONFLICT).orderBy(*map(quote, self.keys)).select(key_text(self.keys))
        if examples := [row[0] for row in conflicts.limit(_EXAMPLES).collect()]:
            advice = conflict_advice(self.delivery.tie_break)
            raise SnapshotError(f"Different rows share a key, such as {', '.join(examples)}. {advice}")
        return winners.drop(CONFLICT)

    def _refuse_empty(self, census: Census) -> None:
        if not census.kept_rows and not self.delivery.allow_empty:
            cause = f"The rules drop all of its {census.rows} rows" if census.rows else "It has no rows"
            raise OverridableSnapshotError(f"{cause}, so it would delete every row.")

    def _refuse_mass_delete(self, rows: DataFrame, baseline: Callable[[], DataFrame | None]) -> None:
        limit = self.delivery.max_delete_percent
        if limit is None or (previous := baseline()) is None:
            return
        before, deleted = self._count_deletes(previous.where(self.rules.is_kept()), rows)
        if deleted * 100 > limit * before:
            raise OverridableSnapshotError(
                f"It would delete {deleted} of {before} keys ({deleted / before:.1%}), "
                f"and max_delete_percent is {limit:g}."
            )

    def _count_deletes(self, previous: DataFrame, rows: DataFrame) -> tuple[int, int]:
        from pyspark.sql import functions as F

        def keys_of(frame: DataFrame, side: str) -> DataFrame:
            return frame.select([F.col(quote(key)).alias(f"{side}{i}") for i, key in enumerate(self.keys)]).distinct()

        same_key = reduce(and_, (F.col(f"old{i}").eqNullSafe(F.col(f"new{i}")) for i in range(len(self.keys))))
        pairs = keys_of(previous, "old").join(keys_of(rows, "new").withColumn("stays", F.lit(True)), same_key, "left")
        before, deleted = pairs.selectExpr("count(*)", "count_if(stays IS NULL)").collect()[0]
        return before, deleted
