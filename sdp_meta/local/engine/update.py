"""One update from end to end: declare, choose what to refresh in full, analyse, and run."""

import shutil
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sdp_meta.errors import SdpMetaError
from sdp_meta.errors.hidden_values import without_values
from sdp_meta.local.api.arguments import flag
from sdp_meta.local.api.declarations import (
    DeclaredFlow,
    DeclaredReplaceWhereFlow,
    DeclaredSink,
    DeclaredSnapshotFlow,
    DeclaredTable,
    Registry,
    Target,
)
from sdp_meta.local.api.modules import importable_api
from sdp_meta.local.dbutils import redacted
from sdp_meta.local.engine.analysis import PipelineAnalysis, TargetStep
from sdp_meta.local.engine.evaluation import Evaluation, OutsideQueries
from sdp_meta.local.engine.flow_run import DeclaredPipeline, FlowRun
from sdp_meta.local.engine.idle_streams import IdleStream
from sdp_meta.local.engine.messages import collecting_warnings, describe, listening
from sdp_meta.local.engine.scheduling import DEFINING, Schedule, schedule
from sdp_meta.local.engine.streams import streams_stopped
from sdp_meta.local.event_log import EventLog
from sdp_meta.local.internals.calls import forget_what_was_read, time_travels
from sdp_meta.local.internals.grammar import READING_RULES, find_references
from sdp_meta.local.jvm import CORES
from sdp_meta.local.results import FlowResult, FlowStatus, PipelineError, UpdateOptions, UpdateResult
from sdp_meta.local.runtime.surroundings import Surroundings
from sdp_meta.local.session.catalog import Routine
from sdp_meta.local.session.policies import as_seen
from sdp_meta.local.session.shim import SessionShim, defining, stream_stored_table
from sdp_meta.local.session.stand_ins import standing_in
from sdp_meta.local.store.owners import claim_sink, sink_folder
from sdp_meta.local.store.readers import note_time_travel
from sdp_meta.local.store.table import SCD_TYPE
from sdp_meta.local.tuning import FOR_AN_UPDATE, temporary_settings
from sdp_meta.sql.names import quote

_RESET_ALLOWED = "pipelines.reset.allowed"
Report = Callable[[FlowRun[Any], FlowResult], object]


def run_update(
    shim: SessionShim,
    declare: Callable[[SparkSession], object],
    options: UpdateOptions,
    on_flow: Callable[[FlowResult], object],
) -> UpdateResult:
    started, default = time.monotonic(), shim.catalog.default
    platform = {"pipelines.catalog": default.catalog, "pipelines.schema": default.schema}
    platform["pipelines.id"] = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{shim.layout.root}/{default}"))
    events = EventLog(shim.layout, {**platform, **options.conf}["pipelines.id"])
    with ExitStack() as stack:
        # A session may outlive many updates, and each must read its sources as a new session would.
        forget_what_was_read(shim.spark)
        stack.callback(forget_what_was_read, shim.spark)
        stack.enter_context(temporary_settings(shim.spark, {**FOR_AN_UPDATE, **platform, **options.conf}))
        stack.enter_context(importable_api())
        stack.enter_context(Surroundings(shim.spark, shim.mounts, options.conf, options.dry_run).entered())
        stack.enter_context(listening())
        stack.callback(shim.drop_temporary_views)
        stack.callback(shim.catalog.use, shim.catalog.current)
        shim.catalog.use(default)
        if not options.dry_run:
            stack.callback(events.save)
            stack.callback(shutil.rmtree, shim.layout.staging, ignore_errors=True)
        events.update_created(
            full_refresh=options.full_refresh, full_refresh_selection=list(options.full_refresh_tables)
        )
        try:
            stack.enter_context(standing_in(shim.spark, options.functions))
            pipeline = DeclaredPipeline(shim, _declared(shim, declare), options)
            steps, refreshed = _analysed(pipeline)
            flows = _update(pipeline, steps, refreshed, events, on_flow)
        except BaseException as error:
            events.update_progress("FAILED" if isinstance(error, Exception) else "CANCELED", error)
            raise
        names = tuple(sorted(str(target.name) for target in refreshed))
        result = UpdateResult(events.update_id, tuple(flows), time.monotonic() - started, names)
        events.update_progress("COMPLETED" if result.ok else "FAILED")
        return result


def _declared(shim: SessionShim, declare: Callable[[SparkSession], object]) -> Registry:
    registry = Registry(shim.catalog)
    try:
        with registry.declaring(), defining(OutsideQueries(registry, "source file")):
            declare(shim.spark)
        shim.catalog.use(registry.namespace)
    except Exception as error:
        if isinstance(error, SdpMetaError) and not (isinstance(error, PipelineError) or hasattr(error, "place")):
            raise
        raise PipelineError(describe(error, shim), dataset=getattr(error, "dataset", None)) from error
    if not (registry.tables or registry.sinks):
        raise PipelineError("[NO_TABLES_IN_PIPELINE] The pipeline declares no table and no sink.")
    return registry


def _update(
    pipeline: DeclaredPipeline,
    steps: dict[Target, TargetStep],
    refreshed: set[Target],
    events: EventLog,
    on_flow: Callable[[FlowResult], object],
) -> list[FlowResult]:
    runs = [run for step in steps.values() for run in step.runs]
    order = schedule(pipeline.registry, {run.flow: run.inputs for run in runs})
    if pipeline.options.dry_run:
        return [_result_of(run, "COMPLETED") for run in runs]
    results: dict[FlowRun[Any], FlowResult] = {}
    reporting = threading.Lock()

    def report(run: FlowRun[Any], result: FlowResult) -> None:
        with reporting:
            results[run] = result
            if result.status == "COMPLETED" and run.refresh_technique:
                events.planning_information(result, run.refresh_technique)
            events.flow_progress(result, run.metrics if result.status == "COMPLETED" else {})
            on_flow(result)

    events.update_progress("RUNNING")
    pipeline.options.on_start(len(runs))
    Execution(pipeline, order, refreshed, report).run(runs)
    _publish_views(pipeline)
    return [results[run] for run in runs]


def _publish_views(pipeline: DeclaredPipeline) -> None:
    for view in () if pipeline.options.select else pipeline.registry.views.values():
        if view.published_as:
            namespace = pipeline.registry.site_of(view).namespace
            pipeline.shim.layout.schema(view.published_as.namespace).mkdir(parents=True, exist_ok=True)
            routine = Routine(_without_live(view.body), namespace.catalog, namespace.schema)
            pipeline.shim.routines.put("view", view.published_as, routine)


def _without_live(body: str) -> str:
    """A view is also read outside its pipeline, where LIVE would be a schema."""
    sql = (header := "CREATE VIEW stored") + body
    for reference in reversed(find_references(sql)):
        if reference.rule in READING_RULES and [part.lower() for part in reference.parts[:-1]] == ["live"]:
            sql = sql[: reference.start] + quote(reference.parts[-1]) + sql[reference.stop :]
    return sql.removeprefix(header)


def _analysed(pipeline: DeclaredPipeline) -> tuple[dict[Target, TargetStep], set[Target]]:
    registry, options = pipeline.registry, pipeline.options
    chosen = [registry.chosen(name) for name in options.select] or list(registry.flows_by_target())
    refreshed = _targets_to_refresh(pipeline.shim, registry, chosen, options)
    analysis = PipelineAnalysis(pipeline, refreshed)
    for target in (*chosen, *refreshed):
        step = analysis.analyse(target)
        if options.full_refresh and _is_protected(target):
            step.runs[0].warnings.append(f"It has {_RESET_ALLOWED}=false, so it was updated and not refreshed in full.")
    analysis.analyse_predecessors()
    for view in () if options.select else registry.views.values():
        if view not in analysis.read_views:
            analysis.analyse_view(view)
    for view in registry.views.values():
        if (name := view.published_as) and pipeline.shim.layout.has_table(name):
            message = f"A table called {name} already exists. Give the view another name."
            raise registry.error_at(view, message, dataset=str(name))
    _check_protected_readers(pipeline, analysis.steps, refreshed)
    return analysis.steps, refreshed


def _is_protected(target: Target) -> bool:
    return isinstance(target, DeclaredTable) and not flag(target.properties, _RESET_ALLOWED, default=True)


def _targets_to_refresh(
    shim: SessionShim, registry: Registry, chosen: Sequence[Target], options: UpdateOptions
) -> set[Target]:
    """`chosen` are the targets that were asked for. Those that only feed them are never refreshed unasked."""
    named = [registry.chosen(name) for name in options.full_refresh_tables]
    if protected := [target for target in named if _is_protected(target)]:
        raise PipelineError(
            f"[TABLE_NOT_RESETTABLE] {protected[0].name} has {_RESET_ALLOWED}=false, so it cannot be refreshed in full."
        )
    targets = {*named, *(target for target in chosen if options.full_refresh and not _is_protected(target))}
    with_history = sorted(str(target.name) for target in targets if _holds_history(shim, target))
    if with_history and not options.discard_history:
        raise PipelineError(
            f"A full refresh erases the SCD 2 history of {', '.join(with_history)}, and only what the sources still "
            "hold comes back. Nothing was changed. If that history may go, add --discard-history."
        )
    return targets


def _check_protected_readers(
    pipeline: DeclaredPipeline, analysed: Mapping[Target, TargetStep], refreshed: set[Target]
) -> None:
    """A refresh breaks the streams below it, and a protected table cannot be refreshed to mend its own."""
    if not refreshed:
        return
    wider = PipelineAnalysis(pipeline, refreshed)
    wider.steps |= analysed
    for table in filter(_is_protected, pipeline.registry.flows_by_target()):
        # A table that was not selected need have no input.
        with suppress(PipelineError):
            wider.analyse(table)
        step = wider.steps.get(table)
        if step and _streams(step) and (upstream := _upstream(step, wider.steps) & refreshed):
            raise PipelineError(
                f"[INVALID_RESETTABLE_DEPENDENCY] {table.name} has {_RESET_ALLOWED}=false, and a full refresh of "
                f"{', '.join(sorted(str(each.name) for each in upstream))} would break its stream for good. Nothing "
                "was changed. Refresh only other tables, or lift that protection and refresh it too."
            )


def _streams(step: TargetStep) -> bool:
    is_streaming_table = step.writer is not None and step.writer.state.kind == "streaming table"
    batches = DeclaredSnapshotFlow | DeclaredReplaceWhereFlow
    return is_streaming_table and not all(isinstance(run.flow, batches) for run in step.runs)


def _upstream(step: TargetStep, steps: Mapping[Target, TargetStep]) -> set[Target]:
    return step.inputs.union(*(_upstream(steps[table], steps) for table in step.inputs))


def _holds_history(shim: SessionShim, target: Target) -> bool:
    if not isinstance(target, DeclaredTable):
        return False
    stored = shim.stored(target.name)
    return stored.state is not None and stored.state.changes.settings.get(SCD_TYPE) == "2" and bool(stored.log.files)


class Execution:
    """Runs the analysed flows: independent ones side by side, and one target's flows in turn."""

    is_analysis = False

    def __init__(self, pipeline: DeclaredPipeline, order: Schedule, refreshed: set[Target], report: Report) -> None:
        self._shim, self._order, self._report = pipeline.shim, order, report
        self._sinks_to_reset = {target for target in refreshed if isinstance(target, DeclaredSink)}
        self._failed: set[DeclaredFlow] = set()

    def run(self, runs: Sequence[FlowRun[Any]]) -> None:
        order, run_of = TopologicalSorter(self._order.follows), {run.flow: run for run in runs}
        order.prepare()
        running: dict[Future[None], DeclaredFlow] = {}
        # A flow spends part of its time outside Spark's tasks, so one more than the cores keeps them busy.
        with ThreadPoolExecutor(CORES + 1, thread_name_prefix="flow") as pool:
            try:
                while order.is_active():
                    running |= {pool.submit(self._run_or_skip, run_of[flow]): flow for flow in order.get_ready()}
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        future.result()
                        order.done(running.pop(future))
            except BaseException:
                with streams_stopped():
                    pool.shutdown(cancel_futures=True)
                raise

    def read(self, table: DeclaredTable, *, streaming: bool, options: Mapping[str, str]) -> DataFrame:
        stored, spark = self._shim.stored(table.name), self._shim.spark
        if streaming:
            rows = stream_stored_table(self._shim, table.name, options)
        else:
            rows = (
                spark.read.format("delta").options(**options).load(str(stored.folder))
                if options
                else stored.read(spark)
            )
        return as_seen(self._shim, table.name, rows, options)

    def _run_or_skip(self, run: FlowRun[Any]) -> None:
        if not self._failed.isdisjoint(self._order.needs[run.flow]):
            self._failed.add(run.flow)
            self._report(run, _result_of(run, "SKIPPED"))
            return
        if isinstance(run.target, DeclaredSink):
            self._open_sink(run.target, run.pipeline.options.pipelines_of(run.target.name))
        self._report(run, _result_of(run, "RUNNING"))
        started = time.monotonic()
        result = self._run_flow(run)
        self._report(run, replace(result, seconds=time.monotonic() - started))

    def _open_sink(self, sink: DeclaredSink, pipelines: Sequence[str]) -> None:
        folder = sink_folder(self._shim.layout, sink.name, pipelines)
        if sink in self._sinks_to_reset:
            self._sinks_to_reset.remove(sink)
            shutil.rmtree(folder, ignore_errors=True)
        claim_sink(folder, pipelines)

    def _run_flow(self, run: FlowRun[Any]) -> FlowResult:
        evaluation = run.evaluation(self)
        try:
            with collecting_warnings(run.warnings), defining(None):
                if not run.is_done:
                    _bring_up_to_date(run, evaluation)
                run.finish()
        except Exception as error:
            self._failed.add(run.flow)
            run.roll_back()
            text = describe(
                error, self._shim, hide_values=run.hides_values, place=run.pipeline.registry.site_of(run.flow).place
            )
            cause = PipelineError(text) if run.hides_values else error
            return replace(_result_of(run, "FAILED"), error=text, exception=cause)
        return replace(
            _result_of(run, "COMPLETED"), rows_dropped=evaluation.tally.dropped, rules=evaluation.tally.counts
        )


def _bring_up_to_date(run: FlowRun[Any], evaluation: Evaluation) -> None:
    if (idle := IdleStream.of(run)) and idle.holds:
        run.start(None)
        return
    with DEFINING:
        frame = run.query(evaluation)
    past_versions = () if frame is None else time_travels(frame)
    note_time_travel(run.folder, past_versions)
    run.start(frame)
    run.run(evaluation, frame)
    if idle and not past_versions:
        idle.keep(evaluation)


def _result_of(run: FlowRun[Any], status: FlowStatus) -> FlowResult:
    warnings = map(without_values, run.warnings) if run.hides_values else run.warnings
    return FlowResult(
        name=run.flow.name,
        target=str(run.target.name),
        status=status,
        inputs=tuple(str(table.name) for table in run.inputs),
        rows_written=run.written,
        rows_deleted=run.deleted,
        keys=run.keys,
        warnings=tuple(redacted(warning) for warning in dict.fromkeys(warnings)) if status != "RUNNING" else (),
        hides_values=run.hides_values,
    )
