"""A plan as the calls of the pipelines API that declare it, in order. They are plain data, and need no Spark.

`declaring` makes these calls, and `export` writes them out.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sdp_meta.errors import SdpMetaError, is_spark_error, reason
from sdp_meta.flows.api import FlowError
from sdp_meta.flows.backfills import Backfills
from sdp_meta.flows.queries import Queries, sequence_of, view_read_by
from sdp_meta.flows.reading import options_of
from sdp_meta.flows.schemas import EmptyFrames
from sdp_meta.flows.terms import SPARK, F, Term
from sdp_meta.plan import Sink, Table, View
from sdp_meta.plan.datasets import AppendFlow, CdcFlow, Dataset, KeyedFlow, SnapshotFlow, TableFlow
from sdp_meta.plan.queries import Query, Rule
from sdp_meta.sql.names import identifier

CDC = "create_auto_cdc_flow"
WAITING = {"name": "sdp_meta_waiting", "private": True}
WAITING_ROWS = SPARK.call("range", 0)
"""Of the view in a pipeline whose tables are all left out. With no table it would fail, and it has done no wrong."""
_EXPECTATIONS = {"warn": "expect_all", "drop": "expect_all_or_drop", "fail": "expect_all_or_fail"}
_CDC_COLUMN_LISTS = (
    "column_list",
    "except_column_list",
    "ignore_null_updates_column_list",
    "ignore_null_updates_except_column_list",
)


@dataclass(frozen=True)
class Call:
    """An argument is a literal, a term, or a list or a dictionary of those."""

    dataset: Dataset
    function: str
    arguments: dict[str, Any]
    rows: Term | None = None
    """If the call gives a decorator, what the decorated function returns."""
    expectations: dict[str, dict[str, str]] = field(default_factory=dict)
    """That function's other decorators, the innermost first."""
    unless: Term | None = None
    """If this is true when the pipeline is declared, the call is not made."""

    def __post_init__(self) -> None:
        """What is unset, empty or false is left out, so that an API can refuse only what is really used."""
        object.__setattr__(self, "arguments", {name: value for name, value in self.arguments.items() if value})


def lower(queries: Queries) -> list[Call]:
    plan, frames = queries.plan, EmptyFrames(queries)
    lowering, calls = _Lowering(queries, frames, Backfills(queries, frames)), list[Call]()
    for dataset in (*plan.views, *plan.targets):
        with blamed_on(dataset):
            calls += lowering.calls(dataset)
    return calls


@contextmanager
def blamed_on(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, SdpMetaError) or is_spark_error(error):
            raise FlowError(f"{dataset.name}, {dataset.entry.origin}: {reason(error)}") from error
        raise


@dataclass(frozen=True)
class _Lowering:
    queries: Queries
    frames: EmptyFrames
    backfills: Backfills

    def calls(self, dataset: Dataset) -> Iterator[Call]:
        if isinstance(dataset, View):
            rows = self._rows(dataset.query, dataset)
            yield Call(dataset, "view", {"name": dataset.name}, rows, _expectations(dataset.rules))
        elif isinstance(dataset, Sink):
            settings = {"name": dataset.name, "format": dataset.format, "options": options_of(dataset.connection)}
            yield Call(dataset, "create_sink", settings)
            yield self._append_flow(dataset.flow, dataset, dataset.name)
        else:
            yield from self._table(dataset)

    def _rows(self, query: Query, dataset: Dataset) -> Term:
        return self.backfills.rows(query, dataset.entry.key)

    def _table(self, table: Table) -> Iterator[Call]:
        properties: Any = dict(table.properties)
        if table.feed_name:
            properties = self.queries.snapshots(table.entry.key).call("properties", *filter(None, [properties]))
        settings = {
            "name": table.declared,
            "comment": table.comment,
            "table_properties": properties,
            "partition_cols": list(table.partition_columns),
            "cluster_by": list(table.cluster_by),
            "cluster_by_auto": table.cluster_by_auto,
            "private": table.private,
            "refresh_policy": table.refresh_policy,
            "path": table.path,
            "row_filter": table.row_filter,
            "schema": self.frames.annotated_schema(table) if table.column_comments or table.column_masks else None,
        }
        if isinstance(own := table.flows[0], TableFlow):
            function = "materialized_view" if table.materialized else "table"
            yield Call(table, function, settings, self._rows(own.query, table), _expectations(table.rules))
        else:
            yield Call(table, "create_streaming_table", settings | _expectations(table.rules))
        for flow in table.all_flows:
            match flow:
                case AppendFlow():
                    yield self._append_flow(flow, table, table.declared)
                case CdcFlow():
                    settings = _keyed_settings(flow, table, view_read_by(flow.query))
                    yield Call(table, CDC, settings | _cdc_settings(flow, table))
                case SnapshotFlow():
                    settings = _keyed_settings(flow, table, self.queries.snapshot_source(table, flow))
                    yield Call(table, "create_auto_cdc_from_snapshot_flow", settings)

    def _append_flow(self, flow: AppendFlow, target: Table | Sink, declared: str) -> Call:
        settings = {"comment": flow.comment, "once": flow.once, "spark_conf": dict(flow.spark_conf)}
        arguments = {"name": flow.name, "target": declared, **settings}
        idle = None if flow.once else self.backfills.is_idle(flow.query, target.entry.key)
        return Call(target, "append_flow", arguments, self._rows(flow.query, target), unless=idle)


def _cdc_settings(flow: CdcFlow, table: Table) -> dict[str, Any]:
    return {
        "sequence_by": sequence_of(flow),
        "apply_as_deletes": flow.apply_as_deletes and F.call("expr", flow.apply_as_deletes),
        "apply_as_truncates": flow.apply_as_truncates and F.call("expr", flow.apply_as_truncates),
        "where": flow.where,
        "ignore_null_updates": flow.ignore_null_updates,
        "once": flow.once,
        **{name: _columns(getattr(flow, name)) for name in _CDC_COLUMN_LISTS},
        "name": None if flow.name == table.declared else flow.name,
    }


def _keyed_settings(flow: KeyedFlow, table: Table, source: str | Term) -> dict[str, Any]:
    return {
        "target": table.declared,
        "source": source,
        "keys": _columns(flow.keys),
        "stored_as_scd_type": flow.scd_type,
        "track_history_column_list": _columns(flow.track_history_column_list),
        "track_history_except_column_list": _columns(flow.track_history_except_column_list),
    }


def _expectations(rules: Iterable[Rule]) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {}
    for rule in rules:
        sections.setdefault(_EXPECTATIONS[rule.action], {})[rule.name] = rule.condition
    return sections


def _columns(names: Iterable[str]) -> list[str]:
    return [identifier(name) for name in names]
