"""Check the whole graph before anything is written. A table is analysed when something first reads it."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from sdp_meta.local.api.arguments import flag
from sdp_meta.local.api.declarations import (
    DeclaredFlow,
    DeclaredQueryFlow,
    DeclaredSink,
    DeclaredTable,
    DeclaredView,
    Target,
)
from sdp_meta.local.engine.cdc_flow import CdcFlowRun
from sdp_meta.local.engine.evaluation import cycle_error
from sdp_meta.local.engine.flow_kinds import check_flows, runs_of
from sdp_meta.local.engine.flow_run import DeclaredPipeline, FlowRun, TableFlowRun
from sdp_meta.local.engine.messages import collecting_warnings, describe
from sdp_meta.local.engine.query_flows import SinkFlowRun
from sdp_meta.local.engine.refusals import check_clustering, check_privacy, check_rival_reads
from sdp_meta.local.engine.snapshot_flow import SnapshotFlowRun
from sdp_meta.local.internals.calls import empty_frame
from sdp_meta.local.layout import SchemaName
from sdp_meta.local.results import PipelineError
from sdp_meta.local.runtime.metastore import check_streaming_from_materialized_view
from sdp_meta.local.session.policies import Policy, PolicyCall
from sdp_meta.local.session.shim import SessionShim, defining
from sdp_meta.local.sql_text import parse_declared_schema, top_level_parts
from sdp_meta.local.store.definition import CHANGE_FEED, TableDefinition, column_in, plain, split_properties
from sdp_meta.local.store.owners import owner_after_update, sink_folder
from sdp_meta.local.store.parquet import empty_stream
from sdp_meta.local.store.table import SCD_TYPE, TableKind, TableState, WarehouseTable
from sdp_meta.local.store.writer import TableWriter
from sdp_meta.sql.names import quote, split_name
from sdp_meta.sql.options import is_on, option
from sdp_meta.sql.platform_columns import CHANGE_FEED_TYPES
from sdp_meta.sql.rival_reads import SourceUse
from sdp_meta.sql.widening import PIPELINE_WIDENING, WIDENING

log = logging.getLogger(__name__)
_ROW_FILTER = re.compile(r"\s*ROW\s+FILTER\s+.+?\s+ON\s*\(.*\)\s*", re.IGNORECASE | re.DOTALL)


class _Explained(PipelineError):
    """It already names its flow."""


@dataclass
class TargetStep:
    """One target, with its flows in the order in which they run."""

    target: Target
    runs: list[FlowRun[Any]] = field(default_factory=list)
    writer: TableWriter | None = None

    @property
    def inputs(self) -> set[Target]:
        return {table for run in self.runs for table in run.inputs}

    @property
    def sources(self) -> set[Target | DeclaredView]:
        return {*self.inputs, *(view for run in self.runs for view in run.views)}

    @property
    def is_protected(self) -> bool:
        has_masks = self.writer is not None and self.writer.state.is_protected
        return has_masks or any(run.reads_protected_table for run in self.runs)


class PipelineAnalysis:
    is_analysis = True

    def __init__(self, pipeline: DeclaredPipeline, refreshed: set[Target]) -> None:
        self._pipeline, self._shim, self._refreshed = pipeline, pipeline.shim, refreshed
        self._flows = pipeline.registry.flows_by_target()
        self._open: list[Target] = []
        self._uses: list[SourceUse[str]] = []
        self.steps: dict[Target, TargetStep] = {}
        self.read_views: set[DeclaredView] = set()

    def analyse(self, target: Target) -> TargetStep:
        if target in self._open:
            raise cycle_error([str(each.name) for each in self._open[self._open.index(target) :]])
        if target not in self.steps:
            self._open.append(target)
            step = TargetStep(target)
            with defining(None), self._naming(target):
                check_flows(target, self._flows[target])
                if isinstance(target, DeclaredTable):
                    self._analyse_table(step, target)
                else:
                    self._analyse_sink(step, target)
            if step.writer is not None:
                step.writer.state.copies_protected_table |= any(run.reads_protected_table for run in step.runs)
            self.steps[self._open.pop()] = step
            if not self._open:
                _mark_flows_that_hide_values(self.steps)
        return self.steps[target]

    def analyse_predecessors(self) -> None:
        """Add the targets of the flows that `depends_on` names, which a selection may have left out."""
        registry = self._pipeline.registry
        targets = {flow: target for target, flows in self._flows.items() for flow in flows}
        named = {flow: {targets[earlier] for earlier in registry.predecessors(flow)} for flow in targets}
        while lacking := {t for step in self.steps for flow in self._flows[step] for t in named[flow]} - {*self.steps}:
            self.analyse(min(lacking, key=lambda target: str(target.name)))

    def analyse_view(self, view: DeclaredView) -> None:
        """A view that nobody reads still has to be right."""
        probe = DeclaredQueryFlow(name=view.name, target=view.name, function=view.function)
        run = SinkFlowRun(self._pipeline, probe, DeclaredSink(name=view.name, format=""), self._shim.layout.staging)
        with self._naming(view):
            run.evaluation(self).source(view, streaming=None)

    def read(self, table: DeclaredTable, *, streaming: bool, options: Mapping[str, str]) -> DataFrame:
        writer = self.analyse(table).writer
        assert writer is not None
        if streaming and writer.state.kind == "materialized view":
            check_streaming_from_materialized_view(table.name)
        schema = StructType(list(writer.schema))
        if is_on(options, "readChangeFeed") or is_on(options, "readChangeData"):
            if not writer.definition.has_change_feed or writer.state.kind == "materialized view":
                raise PipelineError(
                    f"[DELTA_MISSING_CHANGE_DATA] {table.name} has no change feed: set delta.enableChangeDataFeed."
                )
            for name, data_type in CHANGE_FEED_TYPES.items():
                schema.add(name, StructType.fromDDL(data_type))
        with defining(None):
            rows = (empty_stream if streaming else empty_frame)(self._shim.spark, schema)
            return Policy.recorded(table.name, writer.definition.recorded).applied(self._shim, rows, options)

    def _analyse_sink(self, step: TargetStep, sink: DeclaredSink) -> None:
        folder = sink_folder(self._shim.layout, sink.name, self._pipeline.options.pipelines_of(sink.name))
        for flow in self._flows[sink]:
            assert isinstance(flow, DeclaredQueryFlow)
            step.runs.append(SinkFlowRun(self._pipeline, flow, sink, folder))
        for run in step.runs:
            self._query(run)

    def _analyse_table(self, step: TargetStep, table: DeclaredTable) -> None:
        stored = self._shim.stored(table.name)
        state = _starting_state(self._shim, stored, full_refresh=table in self._refreshed)
        pipelines = self._pipeline.options.pipelines_of(str(table.name))
        owner = owner_after_update(stored, pipelines, is_refreshed=table in self._refreshed)
        folder = stored.state_folder / state.generation
        step.runs += (runs := runs_of(self._pipeline, self._flows[table], table, folder))
        for snapshots in (run for run in runs if isinstance(run, SnapshotFlowRun)):
            with self._naming(snapshots.flow):
                snapshots.fetch_first(state)
        frames = [self._query(run) for run in runs]
        is_keyed = not isinstance(runs[0].flow, DeclaredQueryFlow)
        if not is_keyed and SCD_TYPE in state.changes.settings:
            raise PipelineError("The table was filled by a CDC flow, and now gets appends. That needs a full refresh.")
        namespace = self._pipeline.registry.site_of(table).namespace
        if callable(table.schema) and frames[0] is not None:
            table = replace(table, schema=table.schema(frames[0]))
        has_tombstones = any(isinstance(run, CdcFlowRun) for run in runs)
        kind = _kind(table, runs, frames)
        definition = _definition(
            self._shim, table, namespace, kind, owner=owner, is_keyed=is_keyed, has_tombstones=has_tombstones
        )
        step.writer = _open_writer(self._shim, definition, stored, state)
        self._prepare(step.writer, runs, frames)

    def _prepare(
        self, writer: TableWriter, runs: Sequence[TableFlowRun[Any]], frames: Sequence[DataFrame | None]
    ) -> None:
        for run in runs:
            run.writer = writer
        offered = [(run, frame) for run, frame in zip(runs, frames, strict=True) if frame is not None]
        offered.sort(key=lambda pair: isinstance(pair[0], SnapshotFlowRun))  # It has to fit the flows beside it.
        for run, frame in offered:
            with self._naming(run.flow):
                run.prepare(frame)
        if offered:
            writer.check_computed_columns(self._shim.spark)
        for run, frame in offered:
            with self._naming(run.flow):
                run.check_expectations(frame)
        if offered:
            writer.check()
            with collecting_warnings(runs[0].warnings):
                _check_recorded_settings(self._shim, writer)

    def _query(self, run: FlowRun[Any]) -> DataFrame | None:
        evaluation = run.evaluation(self)
        try:
            with self._naming(run.flow), collecting_warnings(run.warnings):
                frame = run.query(evaluation)
                self._uses += evaluation.uses
                check_rival_reads(self._uses if evaluation.uses else ())
                run.analysed = None if frame is None else (evaluation, frame)
                return frame
        finally:
            run.inputs, run.views = list(evaluation.inputs), evaluation.views
            protected = (self.steps[table].is_protected for table in run.inputs if table in self.steps)
            run.reads_protected_table = evaluation.reads_protected_table or any(protected)
            self.read_views.update(evaluation.views)

    @contextmanager
    def _naming(self, declared: Target | DeclaredView | DeclaredFlow) -> Iterator[None]:
        name, place = str(declared.name), self._pipeline.registry.site_of(declared).place
        try:
            yield
        except _Explained:
            raise
        except Exception as error:
            cause = describe(error, self._shim, place=place).removeprefix(f"{name}: ")
            raise _Explained(f"{name}: {cause}", dataset=name) from error


def _kind(table: DeclaredTable, runs: Sequence[TableFlowRun[Any]], frames: Sequence[DataFrame | None]) -> TableKind:
    own = (frame for run, frame in zip(runs, frames, strict=True) if getattr(run.flow, "defines_table", False))
    kind = table.kind or (
        "streaming table" if all(f is not None and f.isStreaming for f in own) else "materialized view"
    )
    if kind == "materialized view" and len(runs) > 1:
        raise PipelineError(
            "[MATERIALIZED_VIEW_WITH_MULTIPLE_QUERIES] A materialized view has its own query and no other flow."
        )
    return kind


def _mark_flows_that_hide_values(steps: Mapping[Target, TargetStep]) -> None:
    """`steps` are in the order of their analysis, in which a table comes after those that it reads.

    Masks and row filters are not enforced locally, and a value can be renamed, cut up or rescued on its way. So a
    flow's messages show no value at all if it handles data that reaches such a table, or that came from one.
    """
    marked: set[Target | DeclaredView] = set()
    for target, step in reversed(list(steps.items())):
        if target in marked or step.is_protected:
            marked |= {target, *step.sources}
    for target, step in steps.items():
        if target in marked or marked & step.sources:
            marked |= {target, *step.sources - step.inputs}
            for run in step.runs:
                run.hides_values = True


def _starting_state(shim: SessionShim, stored: WarehouseTable, *, full_refresh: bool) -> TableState:
    stored.require_writable()
    if (stored.exists and stored.state is None) or shim.routines.get("view", stored.name):
        raise PipelineError(
            f"A table or view called {stored.name} already exists, and a pipeline does not take over what it did not "
            "create. Remove it from your migrations and drop it, or choose another name."
        )
    if stored.state is None or full_refresh:
        return TableState(kind=stored.state.kind if stored.state else "streaming table")
    return stored.state.model_copy(deep=True)


def _open_writer(
    shim: SessionShim, definition: TableDefinition, stored: WarehouseTable, state: TableState
) -> TableWriter:
    kind = definition.kind
    if stored.state is not None and stored.state.kind != kind:
        raise PipelineError(
            f"[CANNOT_CHANGE_DATASET_TYPE] It is a {stored.state.kind}, and cannot become a {kind}, even by a full "
            "refresh. Give the new table another name."
        )
    state.kind = kind
    continues = kind == "streaming table" and stored.state is not None and stored.state.generation == state.generation
    check_privacy(stored.state if continues else None, definition)
    schema = plain(stored.schema) if continues else StructType()
    wanted, current = list(definition.partition_columns), stored.partition_columns if continues else None
    if current is not None and [name.lower() for name in wanted] != [name.lower() for name in current]:
        raise PipelineError(
            f"[CANNOT_UPDATE_PARTITION_COLUMNS] It is partitioned by {current}, and is now declared with {wanted}. "
            "That needs a full refresh."
        )
    return TableWriter(stored, definition, state, schema, shim.layout.staging)


def _check_recorded_settings(shim: SessionShim, writer: TableWriter) -> None:
    """Clustering, row filters and masks change no rows here, but Databricks fails on one that names nothing."""
    recorded = writer.definition.recorded
    check_clustering(writer)
    calls = [("A mask", PolicyCall.of(mask)) for mask in recorded.get("masks", {}).values()]
    if row_filter := recorded.get("row_filter"):
        if not _ROW_FILTER.fullmatch(row_filter):
            raise PipelineError(f"row_filter must read 'ROW FILTER function ON (columns)'; got '{row_filter}'.")
        calls.append(("row_filter", PolicyCall.of(row_filter)))
    for holder, call in calls:
        for argument in top_level_parts(call.arguments):
            if re.match(r"[`_a-z]", argument, re.IGNORECASE) and argument.lower() not in ("null", "true", "false"):
                column_in(writer.schema, split_name(argument)[0], holder)
    for function in dict.fromkeys(call.function for _, call in calls):
        if shim.routines.get("function", shim.catalog.default.table(function)) is None:
            log.warning(
                "The function %s is not in this warehouse. On Databricks it must exist before the update.", function
            )


def _qualified(shim: SessionShim, clause: str, namespace: SchemaName) -> str:
    """A mask or a row filter that was declared after a USE names a function of that schema."""
    if namespace == shim.catalog.default:
        return clause
    function = PolicyCall.of(clause).function
    start = len(clause) - len(re.sub(r"^\s*ROW\s+FILTER\s", "", clause, flags=re.IGNORECASE))
    return clause[:start] + clause[start:].replace(function, quote(*namespace.table(function).parts), 1)


def _definition(
    shim: SessionShim,
    table: DeclaredTable,
    namespace: SchemaName,
    kind: TableKind,
    *,
    owner: str,
    is_keyed: bool,
    has_tombstones: bool,
) -> TableDefinition:
    """A tombstone has only its keys, so Databricks makes the other columns of such a table nullable."""
    assert not callable(table.schema)
    declared = parse_declared_schema(table.schema, keeps_not_null=not has_tombstones) if table.schema else None
    applied, storage = split_properties(table.properties)
    recorded = {
        "properties": storage,
        "cluster_by": list(table.cluster_by),
        "cluster_by_auto": table.cluster_by_auto,
        "row_filter": table.row_filter and _qualified(shim, table.row_filter, namespace),
        "masks": declared and {column: _qualified(shim, mask, namespace) for column, mask in declared.masks.items()},
    }
    widens_all = str(shim.spark.conf.get(PIPELINE_WIDENING, "false")).lower() == "true"
    mapping = option(table.properties, "delta.columnMapping.mode") or ""
    return TableDefinition(
        kind=kind,
        owner=owner,
        declared_schema=declared.columns if declared else None,
        partition_columns=table.partition_columns,
        comment=table.comment,
        properties=applied,
        recorded={name: value for name, value in recorded.items() if value},
        private=table.private,
        has_change_feed=flag(table.properties, CHANGE_FEED, default=is_keyed),
        has_column_mapping=mapping.strip().lower() in ("name", "id"),
        widens=flag(table.properties, WIDENING, default=widens_all),
    )
