"""Flows whose function gives the rows: appends to a streaming table, and materialized views."""

from pyspark.sql import DataFrame

from sdp_meta.changes.values import column_list, comparable_row
from sdp_meta.local.api.declarations import QueryFlow
from sdp_meta.local.engine.evaluation import Evaluation
from sdp_meta.local.engine.flow_run import TableFlowRun, require_stream
from sdp_meta.local.engine.streams import Stream
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.parquet import POSITION_IN_BATCH
from sdp_meta.local.tuning import SMALL_BYTES


class QueryFlowRun(TableFlowRun[QueryFlow]):
    def query(self, evaluation: Evaluation) -> DataFrame:
        return evaluation.call(self.flow.function, self.conf)

    def prepare(self, frame: DataFrame) -> None:
        if self.writer.state.kind == "streaming table":
            require_stream(self.flow, frame)
        elif frame.isStreaming:
            raise PipelineError(
                "[INVALID_FLOW_QUERY_TYPE] A materialized view takes a batch, and this query is a stream."
            )
        self.writer.grow(frame.schema)

    def run(self, evaluation: Evaluation, frame: DataFrame | None) -> None:
        assert frame is not None
        _, frame = self.session_for(evaluation, self.with_expectations(evaluation, frame))
        if frame.isStreaming:
            self._is_small = sum(stream.size for stream in evaluation.streams) < SMALL_BYTES
            Stream(self.folder, evaluation).into_table(frame, lambda: self.state, self._append_batch)
        elif self.flow.once:
            written = self.writer.stage(frame)
            self.state.ran_once = True
            self.writer.commit("WRITE", add=written)
            self.written = written.metric("rows", "count")
            evaluation.tally.add(written.metrics)
        else:
            self._replace(evaluation, frame)

    def _append_batch(self, batch: DataFrame, number: int) -> None:
        if self._is_small:
            # Spark reads the largest file first. Ties downstream go to the last arrival, so the order is put right.
            batch = batch.selectExpr("*", f"{POSITION_IN_BATCH} AS __position").sortWithinPartitions("__position")
        written = self.writer.stage(batch)
        if count := written.metric("rows", "count"):
            self.state.last_batch = number
            self.writer.commit("STREAMING UPDATE", add=written)
            self.written += count

    def _replace(self, evaluation: Evaluation, frame: DataFrame) -> None:
        schema = self.writer.schema
        # The hash skips NULLs, and JSON rounds times; together they miss neither.
        row_hash = f"xxhash64({comparable_row(schema)}, to_json(struct({column_list(schema.names)})))"
        written = self.writer.stage(frame, hash=f"CAST(sum(CAST({row_hash} AS DECIMAL(38, 0))) AS STRING)")
        self.written = written.metric("rows", "count")
        content = f"{self.written} {written.metric('rows', 'hash')} {schema.simpleString()} {self.writer.partitions}"
        if content != self.writer.state.content_hash or self.writer.has_outside_changes:
            self.writer.state.content_hash = content
            self.writer.note_outside_changes()
            self.writer.commit("WRITE", add=written, remove=self.writer.files)
        evaluation.tally.add(written.metrics)
