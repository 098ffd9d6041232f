"""A plan's queries as terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sdp_meta.flows import reading
from sdp_meta.flows.api import FlowError
from sdp_meta.flows.auto_loader import stream_files
from sdp_meta.flows.feeds import lowered_feeds
from sdp_meta.flows.steps import Transform, shaped
from sdp_meta.flows.terms import (
    ROWS,
    RUNTIME,
    SPARK,
    Deferred,
    F,
    Imported,
    Shared,
    Term,
    changed_fields,
    given,
    last_name,
    literal,
)
from sdp_meta.plan import Plan, Table
from sdp_meta.plan import queries as parts
from sdp_meta.plan.datasets import CdcFlow, EntryKey, SnapshotFlow
from sdp_meta.plan.queries import Offences, OffenceSummary, Query, Read, SnapshotRead, TableRead, Variance, ViewRead
from sdp_meta.sql.names import unquoted
from sdp_meta.sql.relations import relations_in

_SNAPSHOTS = Imported("sdp_meta.flows", "snapshots")


@dataclass(frozen=True)
class Queries:
    plan: Plan
    custom_transforms: Mapping[EntryKey, Transform] = field(default_factory=dict)
    snapshot_callbacks: Mapping[EntryKey, Callable[[Any], Any]] = field(default_factory=dict)

    @cached_property
    def feeds(self) -> dict[EntryKey, Shared]:
        return {
            entry: Shared(f"{last_name(feed['table'])}_snapshots", RUNTIME.call("snapshots", SPARK, **feed))
            for entry, feed in lowered_feeds(self.plan, self.custom_transforms).items()
        }

    def rows(self, query: Query, entry: EntryKey) -> Term:
        read = query.read
        if isinstance(read, SnapshotRead) and not read.streaming:  # Its steps are those of its feed.
            return Shared(f"newest_{last_name(read.target)}", self.snapshots(entry).call("newest"))
        return shaped(self.read(read, entry), query.steps, self.custom_transforms.get(entry), self._table)

    def snapshots(self, entry: EntryKey) -> Shared:
        if entry not in self.feeds:
            raise FlowError("Its snapshots have neither a source_path nor a snapshot callback.")
        return self.feeds[entry]

    def snapshot_source(self, table: Table, flow: SnapshotFlow) -> str | Term:
        """The name of the view that holds the snapshot, or the function that gives each version."""
        entry = table.entry.key
        if (steps := flow.callback_steps) is not None and (callback := self.snapshot_callbacks.get(entry)):
            rows = shaped(ROWS, (step for step in steps if not isinstance(step, parts.Enforce | parts.Drop)), None)
            shape = Deferred("shape", rows, takes_rows=True)
            own = _SNAPSHOTS.call("OwnCallback", table.name, callback, flow.keys, steps, shape)
            return _SNAPSHOTS.call("as_function", own)
        if isinstance(flow.query.read, SnapshotRead):
            return self.snapshots(entry).call("versions")
        return view_read_by(flow.query)

    def read(self, read: Read, entry: EntryKey) -> Term:
        match read:
            case parts.FileRead():
                return stream_files(read) if read.streaming else reading.read_once(read)
            case SnapshotRead() if not read.path:
                raise FlowError("Its snapshots have no source_path, so their rows cannot be streamed.")
            case SnapshotRead():
                return reading.stream_snapshots(read)
            case parts.KafkaRead():
                return reading.read_topic(read)
            case parts.ConnectorRead():
                return reading.read_connector(read)
            case TableRead():
                return self._table(read)
            case parts.SqlRead():
                return SPARK.call("sql", self._with_live_names(read.sql))
            case ViewRead():
                name = f"LIVE.{read.view}" if self.plan.naming.legacy_publishing else read.view
                return reading.reader(None, {}, streaming=read.streaming).call("table", name)
            case Variance() | Offences() | OffenceSummary():
                return combined(read, lambda name: self.rows(read.inputs[name], entry))
        raise TypeError(f"{read} cannot be read")

    def _table(self, read: TableRead) -> Term:
        live = self._live_name(read.table) if read.origin.is_under("inputs", "table_checks") else None
        return reading.read_table(replace(read, written=live) if live else read)

    def _with_live_names(self, sql: str) -> str:
        for each in reversed(relations_in(sql)):
            if each.parts and (live := self._live_name(self.plan.naming.table_meant(each.parts))):
                sql = sql[: each.name.start] + live + sql[each.name.stop :]
        return sql

    def _live_name(self, table: str) -> str | None:
        """Under legacy publishing, any other name would give the rows of the update before."""
        own = self.plan.tables_by_name.get(table) if self.plan.naming.legacy_publishing else None
        return f"LIVE.{own.declared}" if own else None


def combined(read: Variance | Offences | OffenceSummary, rows_of: Callable[[str], Term]) -> Term:
    if isinstance(read, Offences):
        return offences(read, {name: rows_of(name) for name in read.inputs})
    if isinstance(read, OffenceSummary):
        checks = list(map(changed_fields, read.checks))
        return RUNTIME.call("offence_summary", rows_of(read.offences), table=read.offences, checks=checks)
    sides = rows_of("expected"), rows_of("actual"), Shared("COMPARISON", literal(read.comparison))
    if "differences" not in read.inputs:
        return Imported("sdp_meta.variance", "differing_rows")(*sides)
    return Imported("sdp_meta.variance", "check_summary")(rows_of("differences"), *sides, limit=literal(read.limit))


def offences(read: Offences, tables: dict[str, Term], **more: bool) -> Term:
    settings = given(validity=read.validity, carried=read.carried, nulls_distinct=read.nulls_distinct)
    checks = list(map(changed_fields, read.checks))
    return RUNTIME.call("offending_keys", tables, table=read.table, checks=checks, **settings, **more)


def view_read_by(query: Query) -> str:
    """AUTO CDC takes its source by name, so the plan gives it a query that only reads a view."""
    assert isinstance(query.read, ViewRead) and not query.steps
    return query.read.view


def sequence_of(flow: CdcFlow) -> Term:
    first, *others = flow.sequence_by
    leading = F.call("col", first)
    if flow.commit_order:
        leading = F.call("expr", flow.commit_order).call("alias", unquoted(first))
    return F.call("struct", leading, *others) if others else leading
