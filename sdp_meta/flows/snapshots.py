"""A plan's snapshot files as feeds, and where a pipeline gets their versions: the ledger, the files or a callback."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdp_meta.deliveries import SETTING
from sdp_meta.deliveries.admitting import time_zone
from sdp_meta.deliveries.feed import Feed, FeedTarget, SnapshotRules
from sdp_meta.deliveries.handover import Handover, Unaided, enforced, failure_if
from sdp_meta.deliveries.ledger import Account, DeliveryLedger
from sdp_meta.deliveries.storage import list_files
from sdp_meta.deliveries.stored import JUDGED_BY, LEDGER, PIPELINE
from sdp_meta.deliveries.tables import CatalogTables
from sdp_meta.errors import is_expected, reason
from sdp_meta.flows.api import FlowError, UnknownColumnsError
from sdp_meta.flows.evaluating import Evaluator
from sdp_meta.flows.feeds import by_action, lowered_feeds
from sdp_meta.flows.pausing import drops_undeclared, without_paused
from sdp_meta.flows.settings import SparkSettings
from sdp_meta.flows.steps import Transform
from sdp_meta.plan import Plan
from sdp_meta.plan.datasets import EntryKey
from sdp_meta.plan.delivery import DeliveryTerms
from sdp_meta.plan.queries import Drop, Enforce, SnapshotRead, Step
from sdp_meta.plan.resets import lifted
from sdp_meta.sql.platform_columns import FILE_METADATA_TYPE
from sdp_meta.sql.widening import PIPELINE_WIDENING

_VERSION_TYPES = {int: "bigint", date: "date", datetime: "timestamp"}
SnapshotCallback = Callable[[Any], tuple[DataFrame, Any] | None]
FileSource = Handover | Unaided


def feeds_of(
    plan: Plan, settings: SparkSettings, custom_transforms: Mapping[EntryKey, Transform] | None = None
) -> dict[EntryKey, Feed]:
    lowered, evaluator = lowered_feeds(plan, custom_transforms or {}), Evaluator(settings.spark)
    return {key: feed_of(settings, **evaluator.value(arguments)) for key, arguments in lowered.items()}


def feed_of(settings: SparkSettings, *, table: str, **given: Any) -> Feed:
    """From the literals that `lowered_feeds` gives."""
    target = FeedTarget(**{"name": table, "widens": settings.is_on(PIPELINE_WIDENING), **given.pop("target", {})})
    delivery, rules = delivery_terms(given.pop("delivery", {})), SnapshotRules(**given.pop("rules", {}))
    return Feed(name=table, target=target, delivery=delivery, rules=rules, **given)


def delivery_terms(given: Mapping[str, Any]) -> DeliveryTerms:
    terms: dict[str, Any] = {key: tuple(each) if isinstance(each, list) else each for key, each in given.items()}
    return DeliveryTerms(**terms)


@dataclass(frozen=True)
class Snapshots:
    """What one update takes from a feed."""

    spark: SparkSession
    feed: Feed
    source: FileSource | None
    """None if the user's callback takes the place of the files."""
    judge: str | None
    """Who judges its versions, if the table has to say so."""

    @classmethod
    def of(
        cls,
        spark: SparkSession,
        feed: Feed,
        account: Account | None,
        *,
        has_transform: bool = False,
        has_callback: bool = False,
    ) -> "Snapshots":
        has_code, judge = has_transform or has_callback, None
        if account and (has_code or account.is_left_to_pipeline):
            judge = PIPELINE if has_code else LEDGER
        if account and not has_code and (feed.keys or not account.is_left_to_pipeline):
            _require_the_same_zone(spark, account)
            return cls(spark, feed, Handover(feed, account), judge)
        return cls(spark, feed, None if has_callback else Unaided(feed), judge)

    @property
    def is_undelivered(self) -> bool:
        has_nothing = self.source is not None and self.source.has_nothing(self.spark)
        return has_nothing and not CatalogTables(self.spark).exists(self.feed.target.name)

    def versions(self) -> SnapshotCallback:
        """The source of AUTO CDC FROM SNAPSHOT."""
        return as_function(self._files)

    def newest(self) -> DataFrame:
        return newest_rows(self.spark, self._files)

    def version_type(self) -> str:
        """That of __START_AT."""
        for kind in self._files.version_types(self.spark):
            return _VERSION_TYPES[kind]
        raise UnknownColumnsError(
            f"__START_AT takes its type from the snapshots' names. Deliver one to {self.feed.path}."
        )

    def properties(self, own: Mapping[str, str] | None = None) -> dict[str, str]:
        """The table's, with what the tasks admit and finish need in this update."""
        properties = {**(own or {}), **({JUDGED_BY: self.judge} if self.judge else {})}
        # Only `admit` starts a rebuild, when told to. The next ordinary one finds a problem, which ends the lifting.
        account = self.source.account if isinstance(self.source, Handover) else None
        return lifted(properties) if account and account.is_rebuilding and not account.problem else properties

    @property
    def _files(self) -> FileSource:
        assert self.source is not None
        return self.source


@dataclass(frozen=True)
class SnapshotSources:
    plan: Plan
    """What is declared: no paused table, none that has had no delivery yet, and none that waits for those."""
    feeds: Mapping[EntryKey, Snapshots]
    undelivered: Mapping[str, str]
    """The tables that have had none, with their paths."""
    has_ledger: bool

    @classmethod
    def of(
        cls,
        spark: SparkSession,
        plan: Plan,
        accounts: Mapping[str, Account] | None = None,
        *,
        custom_transforms: Mapping[EntryKey, Transform] | None = None,
        callbacks: Mapping[EntryKey, SnapshotCallback] | None = None,
    ) -> "SnapshotSources":
        """`accounts` are the ledger's. If they are not given, it is the one that the pipeline's setting names."""
        settings, tables = SparkSettings(spark), CatalogTables(spark)
        feeds, streams = feeds_of(plan, settings, custom_transforms), snapshot_streams(plan)
        if accounts is None and (feeds or streams) and (ledger := settings.text(SETTING)):
            accounts = DeliveryLedger(tables, ledger).accounts([feed.name for feed in feeds.values()])
        sources = {
            key: Snapshots.of(
                spark,
                feed,
                accounts[feed.name] if accounts else None,
                has_transform=key in (custom_transforms or {}),
                has_callback=bool(feed.keys and key in (callbacks or {})),
            )
            for key, feed in feeds.items()
        }
        undelivered = {each.feed.target.name: each.feed.path for each in sources.values() if each.is_undelivered}
        for name, read in streams.items():
            if not tables.exists(name) and not list_files(spark, read.path).files:
                undelivered[name] = read.path
        declared = without_paused(plan, settings, tables.exists).without(undelivered)
        if drops_undeclared(plan, settings):
            _refuse_to_lose(tables, plan.tables_by_name.keys() - declared.tables_by_name.keys(), undelivered)
        return cls(declared, sources, undelivered, accounts is not None)

    def require_something(self) -> None:
        """With no ledger there is no task `finish` to say that a pipeline only waits."""
        for name, path in () if self.has_ledger or self.plan.tables else self.undelivered.items():
            raise FlowError(f"{name}: there is no snapshot to apply yet in {path}.")


def snapshot_streams(plan: Plan) -> dict[str, SnapshotRead]:
    """The main tables whose one source is a stream of snapshot files, which has no columns before its first file."""
    tables = (
        table for table in plan.tables if table.role == "main" and len(table.flows) == 1 and not table.entry.paused
    )
    only = {table.name: plan.without_views(table.flows[0].query).read for table in tables}
    return {
        name: read for name, read in only.items() if isinstance(read, SnapshotRead) and read.streaming and read.path
    }


@dataclass(frozen=True)
class OwnCallback:
    """The user's callback, with the entry's steps. Under Spark Connect it is pickled."""

    table: str
    next_snapshot: SnapshotCallback
    keys: Sequence[str]
    steps: Sequence[Step]
    shape: Transform

    def __call__(self, last_version: Any) -> tuple[DataFrame, Any] | None:
        answer = self.next_snapshot(last_version)
        if answer is None:
            return None
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise FlowError(f"The snapshot callback of {self.table} must return (DataFrame, version) or None.")
        rows = self.shape(answer[0])
        for step in self.steps:
            if isinstance(step, Enforce):
                rules = SnapshotRules(**by_action(step.rules))
                rows = enforced(self.table, rows, rules, self.keys, is_first=last_version is None)
            elif isinstance(step, Drop):
                rows = rows.drop(*step.columns)
        return rows, answer[1]


def as_function(source: SnapshotCallback) -> SnapshotCallback:
    """Databricks documents a function as the source, and not any callable."""

    def next_snapshot_and_version(last_version: Any) -> tuple[DataFrame, Any] | None:
        return source(last_version)

    return next_snapshot_and_version


def newest_rows(spark: SparkSession, source: FileSource) -> DataFrame:
    """It runs actions, so it is called outside the dataset function.

    A refusal is put off until the frame is run, where it stops this table and not the whole pipeline.
    """
    try:
        return source.newest(spark)
    except Exception as error:
        if not is_expected(error):
            raise
        return failure_if(_no_rows(spark, source), spark.range(1).selectExpr("id = 0 AS fails"), reason(error))


def _no_rows(spark: SparkSession, source: FileSource) -> DataFrame:
    """The table's columns, as well as they can be told without an acceptable version."""
    feed = source.feed
    if not (types := feed.schema or source.last_types(spark)):
        return spark.range(0)
    rows = spark.createDataFrame([], types).withColumn("_metadata", F.lit(None).cast(FILE_METADATA_TYPE))
    return feed.shape(rows).drop(*feed.unstored, *{"_metadata"} - {*feed.metadata_columns})


def _require_the_same_zone(spark: SparkSession, account: Account) -> None:
    if account.having("admitted") and account.time_zone != (own := time_zone(spark)):
        raise FlowError(
            f"The task admit read {account.table} in the time zone {account.time_zone}, and this pipeline has {own}. "
            "Give the tasks the pipeline's spark.sql.session.timeZone: in a bundle, as the variable session_timezone."
        )


def _refuse_to_lose(tables: CatalogTables, left_out: Iterable[str], undelivered: Iterable[str]) -> None:
    for name in filter(tables.exists, sorted(left_out)):
        raise FlowError(
            f"{name} reads a feed that has had no snapshot yet ({', '.join(undelivered)}), and this pipeline would "
            "drop it if it were left out. Deliver a snapshot first."
        )
