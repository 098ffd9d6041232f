"""Inside the pipeline: the snapshot that a flow is given, and what is checked there.

Files come by way of the ledger, or are judged on the spot if there is none. A user's callback meets the rules.
A snapshot that is a table has its guards in its query, since a dataset function may run no action.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdp_meta.deliveries import OverridableSnapshotError, SnapshotError
from sdp_meta.deliveries.arrivals import Arrivals, Markers
from sdp_meta.deliveries.discovery import SnapshotFiles, Version, in_utc, is_before
from sdp_meta.deliveries.feed import Feed, SnapshotRules
from sdp_meta.deliveries.judging import Before, Judgement, check_arrival, columns_of, judge, refusal
from sdp_meta.deliveries.ledger import Account, Delivery
from sdp_meta.deliveries.reading import (
    CONFLICT,
    VersionRows,
    conflict_advice,
    has_any,
    key_text,
    one_row_per_key,
    renamed,
)
from sdp_meta.deliveries.storage import are_as_listed
from sdp_meta.deliveries.stored import has_same_rows
from sdp_meta.deliveries.tables import CatalogTables
from sdp_meta.errors import is_expected, reason
from sdp_meta.plan.delivery import DeliveryTerms
from sdp_meta.sql.guards import stop_if_column

_log = logging.getLogger(__name__)
NEEDS_LEDGER = (
    "needs the ledger of deliveries: the tasks admit and finish, the setting sdp_meta.deliveries, and no custom "
    "transform or snapshot callback"
)
CANNOT_KEEP_ROWS = (
    f"which would delete their keys. Keeping their last good rows {NEEDS_LEDGER}. To delete them, filter them out "
    "with a where_clause."
)


@dataclass(frozen=True)
class Handover:
    """Gives what the ledger has admitted, and nothing else.

    It does not raise, since that could stop every feed. If a version is no longer as it was admitted, the flow stops
    before it, and the task `finish` says so. The exception is a flow's very first call, where the platform fails the
    update for None too: there a full refresh that could not bring back the table is refused by name.
    """

    feed: Feed
    account: Account

    def __call__(self, last_version: Version | None) -> tuple[DataFrame, Version] | None:
        spark = SparkSession.active()
        if last_version is None:
            if (first := self._next(spark, None)) is None:
                raise self._error(self._nothing_yet())
            return first
        try:
            return self._next(spark, in_utc(last_version))
        except Exception as error:
            _log.warning("%s: %s", self.feed.name, reason(error))
            return None

    def newest(self, spark: SparkSession) -> DataFrame:
        for delivery in self.account.having("applied", "admitted")[-1:]:
            if delivery.problem and delivery.status == "applied":
                raise self._error(delivery.problem)
            return self._rows(spark, [delivery])
        raise self._error(self._nothing_yet())

    def last_types(self, spark: SparkSession) -> StructType | None:
        return next((each.types for each in self.account.having("applied", "admitted")[-1:]), None)

    def version_types(self, spark: SparkSession) -> list[type]:
        return [type(each.version) for each in self.account.having("applied", "admitted")]

    def has_nothing(self, spark: SparkSession) -> bool:
        """Whether a table that starts from nothing would get no first version."""
        first = next(iter(self.account.having("applied", "admitted")), None)
        return first is None or (first.status == "admitted" and not first.staged and not self._is_intact(spark, first))

    def _next(self, spark: SparkSession, last: Version | None) -> tuple[DataFrame, Version] | None:
        def is_due(delivery: Delivery) -> bool:
            return last is None or is_before(last, delivery.version)

        # The pipeline is behind the ledger in a full refresh that no task has prepared.
        if any(map(is_due, self.account.having("applied")[-1:])):
            for chain in self._replay(spark, is_due, is_whole=last is None):
                return self._rows(spark, chain), chain[-1].version
        for delivery in filter(is_due, self.account.having("admitted")):
            rows = CatalogTables(spark).read(delivery.staged) if delivery.staged else self._rows(spark, [delivery])
            return rows, delivery.version
        return None

    def _replay(
        self, spark: SparkSession, is_due: Callable[[Delivery], bool], *, is_whole: bool
    ) -> list[list[Delivery]]:
        """The applied versions that are still there, each after those that its state takes rows from.

        With `is_whole`, it raises for one that has changed, and if the table would not get back its newest state.
        """
        applied = self.account.having("applied")
        arrivals, chains = Arrivals(spark, self.feed, applied[-1].version), list[list[Delivery]]()
        for each in (each for each in applied if not arrivals.is_skipped(each.version)):
            chains.append([*(chains[-1] if each.depends and chains else ()), each])
        needed = [] if self.account.having("admitted") else chains[-1:]
        chains = [chain for chain in (chains if self.feed.target.keeps_history else chains[-1:]) if is_due(chain[-1])]
        chains = [chain for chain in chains if chain[-1].version in arrivals.snapshots or chain in needed]
        sound = {}
        for version, each in {each.version: each for chain in chains for each in chain}.items():
            found, is_unjudged = arrivals.snapshots.get(version), each.is_adopted and each.content is None
            if found and (found.files == each.files or is_unjudged or has_same_rows(spark, self.feed, each, found)):
                sound[version] = each.but(**vars(found))
            elif is_whole:
                raise self._error(
                    f"a full refresh needs {each.snapshot}, whose files are gone or have changed. Put them back, or "
                    "have the files judged anew: give the task admit --replay with the table's name."
                )
        return [[sound[each.version] for each in chain] for chain in chains if all(e.version in sound for e in chain)]

    def _rows(self, spark: SparkSession, chain: Sequence[Delivery]) -> DataFrame:
        types, state = self.last_types(spark), None
        for delivery in chain:
            if not self._is_intact(spark, delivery):
                raise self._error(f"the files of {delivery.snapshot} are gone, or have changed since it was admitted.")
            version = VersionRows(spark, self.feed, delivery.snapshot, delivery.types or types)
            repeats = delivery.repeats_keys
            state = version.own(repeats_keys=repeats) if state is None else version.state(state, repeats_keys=repeats)
        assert state is not None
        return state

    def _is_intact(self, spark: SparkSession, delivery: Delivery) -> bool:
        snapshot = delivery.snapshot
        is_untouched = are_as_listed(spark, snapshot.folder, snapshot.files)
        return is_untouched or has_same_rows(spark, self.feed, delivery, snapshot)

    def _nothing_yet(self) -> str:
        causes = [self.account.problem, *(each.reason for each in self.account.having("refused", "waiting"))]
        return next(filter(None, causes), f"no snapshot in {self.feed.path} has been admitted.")

    def _error(self, message: str) -> SnapshotError:
        return SnapshotError(f"{self.feed.name}: {message}")


@dataclass(frozen=True)
class Unaided:
    """Judges for itself, and knows only the last version's number.

    The checks are those of `judging`, against the last version's files if they are still there. What would need more
    than that is refused.
    """

    feed: Feed

    def __post_init__(self) -> None:
        if self.feed.delivery.scope_by:
            raise SnapshotError(f"scope_by {NEEDS_LEDGER}.")

    def __call__(self, last_version: Version | None) -> tuple[DataFrame, Version] | None:
        """The oldest version after `last_version`, or None if there is none that is ready."""
        spark, last = SparkSession.active(), None if last_version is None else in_utc(last_version)
        arrivals = self._arrivals(spark, last)
        previous = None if last is None else arrivals.snapshots.get(last)
        state = f"there is no snapshot to apply yet in {self.feed.path}."
        for snapshot in arrivals.after(last)[:1]:
            awaited = arrivals.awaited(snapshot, after_success=bool(previous and arrivals.has_success(previous)))
            if awaited is None:
                return self._judged(spark, arrivals, snapshot, previous, is_first=last is None), snapshot.version
            _log.warning("%s: %s", self.feed.name, state := awaited)
        if arrivals.notice:
            _log.warning("%s: %s", self.feed.name, arrivals.notice)
        # The platform takes no None for a first answer, and its own error names neither flow nor path.
        if last is None:
            raise SnapshotError(f"{self.feed.name}: {state}")
        return None

    def newest(self, spark: SparkSession) -> DataFrame:
        """The newest complete version. Which one the table holds is not known, so nothing is compared with it."""
        arrivals = self._arrivals(spark, None)
        for snapshot in arrivals.complete(arrivals.after(None)):
            return self._judged(spark, arrivals, snapshot, None, is_first=False)
        raise SnapshotError(f"{self.feed.name}: there is no snapshot to apply yet in {self.feed.path}.")

    def last_types(self, spark: SparkSession) -> StructType | None:
        snapshots = reversed(self._arrivals(spark, None).snapshots.values())
        return next(filter(None, (self._before(spark, snapshot).types for snapshot in snapshots)), None)

    def version_types(self, spark: SparkSession) -> list[type]:
        return [type(version) for version in self._arrivals(spark, None).snapshots]

    def has_nothing(self, spark: SparkSession) -> bool:
        try:
            arrivals = self._arrivals(spark, None)
        except SnapshotError:  # The last version, which only the callback is told, may settle how the names read.
            return False
        if not self.feed.keys:
            return next(arrivals.complete(arrivals.after(None)), None) is None
        first = next(iter(arrivals.after(None)), None)
        return first is None or arrivals.awaited(first, after_success=False) is not None

    def _arrivals(self, spark: SparkSession, last: Version | None) -> Arrivals:
        try:
            return Arrivals(spark, self.feed, last)
        except SnapshotError as error:
            raise SnapshotError(f"{self.feed.name}: {error}") from None

    def _judged(
        self,
        spark: SparkSession,
        arrivals: Arrivals,
        snapshot: SnapshotFiles,
        previous: SnapshotFiles | None,
        *,
        is_first: bool,
    ) -> DataFrame:
        feed, is_allowed = self.feed, arrivals.markers.is_set(snapshot.version, "allow")
        try:
            check_arrival(feed, snapshot, datetime.now(timezone.utc), arrivals.markers)
            before = self._before(spark, previous)
            version = VersionRows(spark, feed, snapshot, None if snapshot.modified else before.types)
            judgement = judge(feed, version, before, is_allowed=is_allowed)
            if not is_first:
                self._refuse_what_needs_memory(judgement, before, is_allowed=is_allowed)
        except Exception as error:
            if is_expected(error):
                raise SnapshotError(f"{feed.name}: {refusal(feed, snapshot, error, arrivals.markers)}") from error
            raise
        for note in judgement.notes:
            _log.warning("%s: %s: %s", feed.name, snapshot, note)
        return version.own(repeats_keys=judgement.repeats_keys)

    def _before(self, spark: SparkSession, previous: SnapshotFiles | None) -> Before:
        """It is applied already, perhaps under other options, so no fault of its own may hold up the next version."""
        if previous is None:
            return Before()
        lenient = replace(self.feed, options={"mode": "PERMISSIVE", **self.feed.options})
        try:
            version = VersionRows(spark, lenient, previous)
            return Before(rows=version.kept, columns=columns_of(lenient, version), types=version.types)
        except Exception as error:
            if is_expected(error):
                return Before()
            raise

    def _refuse_what_needs_memory(self, judgement: Judgement, before: Before, *, is_allowed: bool) -> None:
        feed, census = self.feed, judgement.census
        at_risk = census.rejected_keys if before.rows is None else census.carried
        if feed.keys and at_risk and feed.rules.may_drop_a_stored_key(feed.keys):
            raise SnapshotError(f"The rules drop the rows of {at_risk} key(s), {CANNOT_KEEP_ROWS}")
        if before.rows is None and feed.delivery.max_delete_percent not in (None, 100) and not is_allowed:
            raise OverridableSnapshotError(f"Without the last version's files, max_delete_percent {NEEDS_LEDGER}.")


def enforced(table: str, rows: DataFrame, rules: SnapshotRules, keys: Sequence[str], *, is_first: bool) -> DataFrame:
    """The rows of the user's own callback that meet the rules."""
    violations = rules.violations()
    total, *counts = rows.select(F.count(F.lit(1)), *map(F.count_if, violations.values())).collect()[0]
    try:
        notes = rules.notes(dict(zip(violations, counts, strict=True)), total)
    except SnapshotError as error:
        raise SnapshotError(f"{table}: {error} Nothing of the snapshot was written.") from None
    if notes and not is_first and rules.may_drop_a_stored_key(keys):
        by_key = rows.where(has_any(keys)).groupBy(*renamed(keys)).agg(F.max(rules.is_kept()).alias("is_kept"))
        if at_risk := by_key.where("NOT is_kept").count():
            raise SnapshotError(f"{table}: the rules drop the rows of {at_risk} key(s), {CANNOT_KEEP_ROWS}")
    for note in notes:
        _log.warning("%s: %s", table, note)
    return rows.where(rules.is_kept())


def guard_table(
    rows: DataFrame, *, name: str, keys: Sequence[str], delivery: DeliveryTerms, ignored: Sequence[str] = ()
) -> DataFrame:
    """The rows, in a query that fails if there are none, or if different rows share a key."""
    guarded = rows
    if keys:
        finding = F.concat(F.lit(f"{name}: different rows of the snapshot share the key "), key_text(keys))
        conflict = F.concat(finding, F.lit(f". Nothing was written. {conflict_advice(delivery.tie_break)}"))
        winners = one_row_per_key(rows, keys, tie_break=delivery.tie_break, ignored=ignored)
        guarded = winners.where(stop_if_column(F.col(CONFLICT), conflict)).drop(CONFLICT)
    if delivery.allow_empty:
        return guarded
    way_out = None
    if delivery.marker_path:
        # A table has no version to name, so the marker holds for one day.
        markers, today = Markers(delivery.marker_path, name).read(rows.sparkSession), datetime.now(timezone.utc).date()
        if markers.is_set(today, "allow"):
            return guarded
        way_out = markers.instruction(today, "allow")
    return guarded.unionByName(_failure_if_empty(rows, name, way_out))


def never_empty(rows: DataFrame, table: str) -> DataFrame:
    """The rows, in a query that fails if there are none."""
    return rows.unionByName(_failure_if_empty(rows, table))


def _failure_if_empty(rows: DataFrame, table: str, way_out: str | None = None) -> DataFrame:
    usual = "If that is meant, set allow_empty, or set marker_path so that an operator can allow it for a day."
    way_out = way_out or usual
    message = f"{table}: the snapshot has no rows, so it would delete every row. Nothing was written. {way_out}"
    return failure_if(rows, rows.limit(1).selectExpr("count(*) = 0 AS fails"), message)


def failure_if(like: DataFrame, verdict: DataFrame, message: str | Column) -> DataFrame:
    """No rows, in the columns of `like`. Running it raises the message if the column `fails` of `verdict` is true."""
    nothing = verdict.where(~stop_if_column(F.col("fails"), F.lit(message)))
    return nothing.select([F.lit(None).cast(field.dataType).alias(field.name) for field in like.schema])
