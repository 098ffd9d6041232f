"""A local update between the job's steps `admit` and `finish`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from sdp_meta.deliveries import SETTING, TABLE
from sdp_meta.deliveries.admitting import admit
from sdp_meta.deliveries.feed import Feed
from sdp_meta.deliveries.finishing import Outcome, finish, nothing_yet
from sdp_meta.deliveries.ledger import Account, DeliveryLedger, prune
from sdp_meta.deliveries.tables import CatalogTables
from sdp_meta.errors import SdpMetaError
from sdp_meta.flows.settings import SparkSettings
from sdp_meta.flows.snapshots import SnapshotSources, feeds_of, snapshot_streams
from sdp_meta.governance.applying import apply_tags_and_grants
from sdp_meta.local import FlowResult, PipelineError, UpdateOptions, UpdateResult, Warehouse
from sdp_meta.local.tuning import FOR_AN_UPDATE, for_input, temporary_settings
from sdp_meta.operations.estate import judge_monitors
from sdp_meta.operations.warehouse_records import WarehouseRecords
from sdp_meta.plan import Plan, Sink, Table
from sdp_meta.plan.resets import ALLOW_RESET, allowing_reset, is_protected
from sdp_meta.runner.request import RunRequest
from sdp_meta.runner.result import JobResult
from sdp_meta.sql.names import quote

Update = Callable[[Mapping[str, Account] | None, UpdateOptions], UpdateResult]


@dataclass(frozen=True)
class WarehouseTables(CatalogTables):
    """The warehouse knows its tables' files, and spares Delta the second that it takes to find them."""

    warehouse: Warehouse

    def read(self, name: str) -> DataFrame:
        return self.warehouse.read(quote(*name.split(".")))

    def beside(self, name: str) -> list[str]:
        return [table for table in self.warehouse.tables() if table.rpartition(".")[0] == name.rpartition(".")[0]]

    def sized_for(self, name: str, delivered_bytes: int) -> AbstractContextManager[None]:
        return temporary_settings(self.spark, for_input(delivered_bytes + self.warehouse.size(quote(*name.split(".")))))


def ledger_in(warehouse: Warehouse, name: str | None = None) -> DeliveryLedger:
    full_name = warehouse.namespace.table(name or TABLE)
    return DeliveryLedger(WarehouseTables(warehouse.spark, warehouse), quote(*full_name.parts))


@contextmanager
def as_in_the_pipeline(warehouse: Warehouse, options: UpdateOptions) -> Iterator[SparkSettings]:
    with temporary_settings(warehouse.spark, {**FOR_AN_UPDATE, **options.conf}):
        yield SparkSettings(warehouse.spark)


@dataclass(frozen=True)
class Job:
    warehouse: Warehouse
    plan: Plan
    options: UpdateOptions
    declares_more: bool = False
    """Hand-written code adds tables of its own."""

    def run(self, update: Update) -> UpdateResult:
        """What `finish` would fail the job for stands as the failure of the table's flow."""
        started, options = time.monotonic(), self.options
        with as_in_the_pipeline(self.warehouse, options) as settings:
            every_feed = feeds_of(self.plan, settings).values()
            may_wait = every_feed or snapshot_streams(self.plan) or any(each.paused for each in self.plan.entries)
            if not may_wait or options.conf.get(SETTING) == "":
                return update(None, options)
            wanted = self._wanted()
            feeds = [feed for feed in every_feed if feed.target.name in wanted]
            ledger, replayed = ledger_in(self.warehouse, options.conf.get(SETTING)), self._replayed(feeds, settings)
            others = ledger.accounts([feed.name for feed in every_feed if feed not in feeds])
            before, accounts = admit(
                ledger, feeds, replayed=replayed, now=options.clock(), at_most=1 if options.dry_run else None
            )
            sources = SnapshotSources.of(self.warehouse.spark, self.plan, accounts | others)
        waiting = [each for each in self.plan.targets if each.name in wanted and sources.plan.find(each.name) is None]
        chosen = self._without(waiting)
        try:
            result = update(accounts | others, chosen) if chosen else UpdateResult("", (), 0)
        except PipelineError:
            self._take_back(ledger, [feed for feed in feeds if feed.name in replayed], before, accounts)
            raise
        with as_in_the_pipeline(self.warehouse, options):
            outcomes = finish(ledger, feeds, self._success(result, accounts), accounts)
        by_target, flows = {outcome.feed.target.name: outcome for outcome in outcomes}, list(result.flows)
        for each in (each for each in waiting if not each.entry.paused):
            path = None if each.name in by_target else sources.undelivered.get(each.name)
            flows.append(
                FlowResult(each.flows[0].name, each.name, "WAITING", warnings=(nothing_yet(path),) if path else ())
            )
        told = (self._told(flow, by_target[flow.target]) if flow.target in by_target else flow for flow in flows)
        return replace(result, flows=tuple(told), seconds=time.monotonic() - started)

    def _wanted(self) -> set[str]:
        if not self.options.select or self.declares_more:
            return {each.name for each in self.plan.targets}
        named = self.plan.named([*self.options.select, *self.options.full_refresh_tables])
        read = {name for each in self.plan.targets if each.name in named for name in self.plan.upstream_of(each)}
        return named | read | self.plan.feeding(read)

    def _replayed(self, feeds: Sequence[Feed], settings: SparkSettings) -> set[str]:
        options, plan = self.options, allowing_reset(self.plan, settings.items(ALLOW_RESET))
        refreshed = self.plan.named(options.full_refresh_tables)
        if options.full_refresh:
            refreshed |= self.plan.named(options.select) if options.select else plan.tables_by_name.keys()
        meant = (feed for feed in feeds if feed.target.name in refreshed)
        return {feed.name for feed in meant if not is_protected(plan.tables_by_name[feed.target.name])}

    def _without(self, waiting: Sequence[Table | Sink]) -> UpdateOptions | None:
        """The options, less the tables that are not declared. None if nothing is left to update."""
        options, names = self.options, {each.name for each in waiting}

        def rest(chosen: Sequence[str]) -> list[str]:
            return [name for name in chosen if not (named := self.plan.named([name])) or not named <= names]

        has_nothing = len(waiting) == len(self.plan.targets) and not self.declares_more
        if has_nothing or (options.select and not rest(options.select)):
            return None
        return replace(options, select=rest(options.select), full_refresh_tables=rest(options.full_refresh_tables))

    def _take_back(
        self, ledger: DeliveryLedger, feeds: Sequence[Feed], before: Mapping[str, Account], after: Mapping[str, Account]
    ) -> None:
        """The update was refused before it changed anything, so there was no refresh.

        What was admitted before is judged afresh by the next run, and needs no staged state until then.
        """
        with as_in_the_pipeline(self.warehouse, self.options):
            ledger.save(before[feed.name] for feed in feeds)
            for feed in feeds:
                prune(ledger.tables, feed, after[feed.name], before[feed.name])

    def _success(self, result: UpdateResult, accounts: Mapping[str, Account]) -> Callable[[Feed], bool]:
        """A rebuild is done only when all that was to be refreshed with it is."""
        completed = {flow.target for flow in result.flows if flow.status == "COMPLETED" and not self.options.dry_run}

        def has_updated(feed: Feed) -> bool:
            name = feed.target.name
            if not accounts[feed.name].is_rebuilding:
                return name in completed
            return name in result.refreshed and completed >= {name, *self.plan.fed_by([name])} & {*result.refreshed}

        return has_updated

    def _told(self, flow: FlowResult, outcome: Outcome) -> FlowResult:
        is_behind = outcome.behind and flow.status == "COMPLETED" and not self.options.dry_run
        problems = [*outcome.problems, *([outcome.behind or ""] if is_behind else [])]
        dropped = flow.rows_dropped + sum(each.dropped for each in outcome.applied)
        flow = replace(flow, warnings=(*flow.warnings, *outcome.warnings), rows_dropped=dropped)
        if flow.error and not any(problem in flow.error for problem in problems):
            problems.insert(0, flow.error)
        return replace(flow, status="FAILED", error="\n".join(problems)) if problems else flow


def finished(warehouse: Warehouse, plan: Plan | None, request: RunRequest, update: UpdateResult) -> JobResult:
    """The rest of `finish`. Monitors come last: late or short data is no reason to hold back a grant."""
    if request.options.dry_run:
        return JobResult(**vars(update))
    result = _governed(warehouse, plan, request, update)
    if plan is None or not any(table.monitor for table in plan.tables):
        return result
    ledger = warehouse.namespace.table(request.options.conf.get(SETTING) or TABLE)
    only = {flow.target for flow in update.flows} if request.options.select else None
    with as_in_the_pipeline(warehouse, request.options):
        verdict = judge_monitors(plan, WarehouseRecords(warehouse, str(ledger)), only=only)
    return replace(result, problems=(*result.problems, *verdict.problems), notices=(*result.notices, *verdict.warnings))


def _governed(warehouse: Warehouse, plan: Plan | None, request: RunRequest, update: UpdateResult) -> JobResult:
    """Tags and grants, and then, if all is well, the migrations after the pipeline."""
    result, options = JobResult(**vars(update)), request.options
    declared = set(plan.tables_by_name if plan else ())
    chosen = {flow.target for flow in update.flows} if options.select else declared
    updated = chosen if update.ok else set()
    if plan is not None:
        tables = WarehouseTables(warehouse.spark, warehouse)
        is_whole = not (options.select or request.layer or options.conf.get("layer"))
        problems = apply_tags_and_grants(tables, plan, updated=updated, owner="local", is_whole=is_whole)
        result = replace(result, problems=tuple(problems))
    if request.migrations_dir is None or not result.ok:
        return result
    from sdp_meta.runner.migrating import LocalMigrations

    try:
        late = LocalMigrations(warehouse, request, request.migrations_dir).after_pipeline(declared - updated)
    except SdpMetaError as error:
        return replace(result, problems=(str(error),))
    return replace(result, migrations=tuple(late.applied), notices=(late.waiting,) if late.waiting else ())
