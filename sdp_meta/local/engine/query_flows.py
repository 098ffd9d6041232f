"""Flows whose function gives the rows: into a streaming table, a materialized view or a sink."""

import uuid

from pyspark.sql import DataFrame
from pyspark.sql.streaming import DataStreamWriter, StreamingQuery

from sdp_meta.changes.values import column_list, comparable_row
from sdp_meta.local import kafka
from sdp_meta.local.api.declarations import (
    DeclaredFlow,
    DeclaredQueryFlow,
    DeclaredSink,
)
from sdp_meta.local.engine.evaluation import Evaluation
from sdp_meta.local.engine.flow_run import FlowRun, TableFlowRun
from sdp_meta.local.engine.recomputing import NOTE, note_of_computation
from sdp_meta.local.engine.streams import Stream
from sdp_meta.local.internals.calls import Metrics
from sdp_meta.local.internals.plans import next_expression_id
from sdp_meta.local.internals.streaming import aggregates_without_watermark
from sdp_meta.local.layout import read_json, write_json
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.definition import column_in, field_named
from sdp_meta.local.store.parquet import POSITION_IN_BATCH, observed
from sdp_meta.local.tuning import SMALL_BYTES
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import split_name
from sdp_meta.sql.options import option


class QueryFlowRun(TableFlowRun[DeclaredQueryFlow]):
    _built_since: int
    """No part of the last query that its function built has a lower expression id."""

    def query(self, evaluation: Evaluation) -> DataFrame:
        self._built_since = next_expression_id()
        return evaluation.call(self.flow.function, self.conf)

    def prepare(self, frame: DataFrame) -> None:
        if self.writer.state.kind == "streaming table":
            require_stream(self.flow, frame)
        elif frame.isStreaming:
            raise PipelineError(
                "[INVALID_FLOW_QUERY_TYPE] A materialized view takes a batch, and this query is a stream."
            )
        if frame.isStreaming:
            self._choose_mode(frame)
        self.writer.grow(frame.schema)

    def _choose_mode(self, frame: DataFrame) -> None:
        self._is_complete = aggregates_without_watermark(frame)
        is_own = self.flow.defines_table or self.key == str(self.target.name)
        if self._is_complete and not (is_own and len(self.pipeline.registry.flows_by_target()[self.target]) == 1):
            raise PipelineError(
                "An aggregate of a stream with no watermark rewrites its table, so it must be the table's own query "
                "and its only flow. To append, group by a column that has a watermark."
            )
        before = self.writer.state.flows.get(self.key)
        if before and before.last_batch >= 0 and before.is_complete != self._is_complete:
            raise PipelineError(
                f"The query {'is now' if self._is_complete else 'is no longer'} an aggregate with no watermark, which "
                "rewrites its table where other streams append. That needs a full refresh."
            )

    def run(self, evaluation: Evaluation, frame: DataFrame | None) -> None:
        assert frame is not None
        _, frame = self.session_for(evaluation, self.with_expectations(evaluation, frame))
        if frame.isStreaming:
            self._is_small = sum(stream.size for stream in evaluation.streams) < SMALL_BYTES
            stream = Stream(self.folder, evaluation, is_complete=self._is_complete)
            stream.into_table(frame, lambda: self.state, self._overwrite if self._is_complete else self._append_batch)
        elif self.flow.once:
            written = self.writer.stage(frame)
            self.state.ran_once = True
            self.writer.commit("WRITE", add=written)
            self.written = written.metric("rows", "count")
            evaluation.tally.add(written.metrics)
        else:
            self._refresh(evaluation, frame)

    def _append_batch(self, batch: DataFrame, number: int) -> None:
        if self._is_small:
            # Spark reads the largest file first. Ties downstream go to the last arrival, so the order is put right.
            batch = batch.selectExpr("*", f"{POSITION_IN_BATCH} AS __position").sortWithinPartitions("__position")
        written = self.writer.stage(batch)
        if count := written.metric("rows", "count"):
            self.state.last_batch = number
            self.writer.commit("STREAMING UPDATE", add=written)
            self.written += count

    def _overwrite(self, result: DataFrame, number: int) -> None:
        written = self.writer.stage(result)
        self.state.last_batch, self.state.is_complete = number, True
        self.writer.commit("STREAMING UPDATE", add=written, remove=self.writer.files)
        self.written = written.metric("rows", "count")

    def _refresh(self, evaluation: Evaluation, frame: DataFrame) -> None:
        writer, note = self.writer, note_of_computation(self, evaluation, frame, self._built_since)
        last = note and note.recall()
        if last and last["content"] == writer.state.content_hash and not writer.has_outside_changes:
            self.refresh_technique, metrics = "NO_OP", last["metrics"]
        else:
            (self.folder / NOTE).unlink(missing_ok=True)
            metrics = self._replace(frame)
            if note:
                note.keep({"content": writer.state.content_hash, "metrics": metrics})
        self.written = metrics.get("rows", {}).get("count", 0)
        evaluation.tally.add(metrics)

    def _replace(self, frame: DataFrame) -> Metrics:
        schema = self.writer.schema
        # The hash skips NULLs, and JSON rounds times; together they miss neither.
        row_hash = f"xxhash64({comparable_row(schema)}, to_json(struct({column_list(schema.names)})))"
        written = self.writer.stage(frame, hash=f"CAST(sum(CAST({row_hash} AS DECIMAL(38, 0))) AS STRING)")
        count, digest = (written.metric("rows", name) for name in ("count", "hash"))
        content = f"{count} {digest} {schema.simpleString()} {self.writer.partitions}"
        has_changed = content != self.writer.state.content_hash or self.writer.has_outside_changes
        self.refresh_technique = "COMPLETE_RECOMPUTE" if has_changed else "NO_OP"
        if has_changed:
            self.writer.state.content_hash = content
            self.writer.note_outside_changes()
            self.writer.commit("WRITE", add=written, remove=self.writer.files)
        return written.metrics


class SinkFlowRun(FlowRun[DeclaredQueryFlow]):
    """Into Delta, Kafka, another format, or the user's own function."""

    target: DeclaredSink

    def query(self, evaluation: Evaluation) -> DataFrame:
        frame = evaluation.call(self.flow.function, self.conf)
        require_stream(self.flow, frame)
        self._check(frame)
        return frame

    def run(self, evaluation: Evaluation, frame: DataFrame | None) -> None:
        assert frame is not None
        _, frame = self.session_for(evaluation, frame)
        if self.flow.once:
            self._write_once(frame)
            return
        stream, counted = Stream(self.folder, evaluation), observed(frame, "rows", count="count(1)")
        if self.target.function is not None:
            stream.for_each_batch(counted, self._call_function)
        elif self.target.format == "kafka" and self.pipeline.shim.topics is not None:
            stream.for_each_batch(counted, self._append_to_topic_folders)
        else:
            stream.run(counted, self._start)
        self.written = sum(metrics.get("rows", {}).get("count", 0) for metrics in stream.metrics)

    def _check(self, frame: DataFrame) -> None:
        sink, table = self.target, option(self.target.options, "tableName")
        if self.flow.once and sink.format != "delta":
            raise PipelineError("Only a Delta sink takes a flow with once=True.")
        if sink.format == "kafka":
            column_in(frame.schema, "value", "A Kafka sink")
            if not (option(self.target.options, "topic") or field_named(frame.schema, "topic")):
                raise PipelineError("A Kafka sink needs the option topic, or a column of that name.")
        if sink.format == "delta" and bool(table) == bool(option(self.target.options, "path")):
            raise PipelineError("A Delta sink needs exactly one of the options path and tableName.")
        if table and len(split_name(table)) != 3:
            raise PipelineError(f"A Delta sink's tableName is catalog.schema.table; got {table}.")
        if table and self.pipeline.registry.find_name(table):
            raise PipelineError(f"{table} is a table of this pipeline, so a sink cannot write to it.")

    @property
    def _writer_options(self) -> dict[str, str]:
        return kafka.for_open_source({k: v for k, v in self.target.options.items() if k.lower() != "tablename"})

    def _start(self, writer: DataStreamWriter) -> StreamingQuery:
        writer = writer.format(self.target.format).options(**self._writer_options)
        return writer.toTable(table) if (table := option(self.target.options, "tableName")) else writer.start()

    def _write_once(self, frame: DataFrame) -> None:
        done = self.folder / "done.json"
        if done.is_file():
            return
        # Delta skips a transaction that it has seen, should a crash come before the marker.
        if not (identity := self.folder / "transaction.json").is_file():
            write_json(identity, uuid.uuid4().hex)
        frame = frame.localCheckpoint()
        writer = frame.write.format("delta").mode("append").options(**self._writer_options)
        writer = writer.options(txnAppId=read_json(identity), txnVersion="0")
        writer.saveAsTable(table) if (table := option(self.target.options, "tableName")) else writer.save()
        write_json(done, True)
        self.written = frame.count()

    def _call_function(self, batch: DataFrame, number: int) -> None:
        assert self.target.function is not None
        # The function may run the batch many times or never, and its rows must be counted once.
        self.target.function(batch.localCheckpoint(), number)

    def _append_to_topic_folders(self, batch: DataFrame, number: int) -> None:
        assert self.pipeline.shim.topics is not None
        key = "key" if field_named(batch.schema, "key") else "NULL"
        topic = sql_string(name) if (name := option(self.target.options, "topic")) else "topic"
        records: dict[str, list[tuple[bytes | None, bytes | None]]] = {}
        for row in batch.selectExpr(topic, f"CAST({key} AS BINARY)", "CAST(value AS BINARY)").collect():
            records.setdefault(row[0], []).append((row[1], row[2]))
        for name, pairs in records.items():
            kafka.append_records(self.pipeline.shim.topics, name, pairs)


def require_stream(flow: DeclaredFlow, frame: DataFrame) -> None:
    if flow.once and frame.isStreaming:
        raise PipelineError(
            "[INVALID_FLOW_QUERY_TYPE] A flow with once=True takes a batch, and this one returns a stream."
        )
    if not flow.once and not frame.isStreaming:
        raise PipelineError(
            "[INVALID_FLOW_QUERY_TYPE] The flow returns a batch, and its target takes streams. "
            "Use spark.readStream, or once=True for a backfill."
        )
