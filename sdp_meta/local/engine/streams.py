"""Run a stream until it has read all that is there."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame
from pyspark.sql.streaming import DataStreamWriter, StreamingQuery

from sdp_meta.local.engine.evaluation import Evaluation
from sdp_meta.local.internals.calls import Metrics, metrics_by_batch
from sdp_meta.local.layout import read_json, write_json
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.notes import stamps_of
from sdp_meta.local.store.table import FlowState

BatchHandler = Callable[[DataFrame, int], object]

_CHECKPOINT, _MARKS = "checkpoint", "marks.json"
_running: set[StreamingQuery] = set()
_stopping = threading.Event()


@contextmanager
def streams_stopped() -> Iterator[None]:
    """Stop the running streams. Until the block ends, none of them counts as finished."""
    _stopping.set()
    try:
        for query in list(_running):
            query.stop()
        yield
    finally:
        _stopping.clear()


def progress_of(folder: Path) -> object:
    """What changes whenever the stream in this folder has run, or somebody has changed its checkpoint."""
    checkpoint = folder / _CHECKPOINT
    return stamps_of([folder / _MARKS, checkpoint / "offsets", checkpoint / "commits"])


class Stream:
    def __init__(self, folder: Path, evaluation: Evaluation, *, is_complete: bool = False) -> None:
        self._mode = "complete" if is_complete else "append"
        self._checkpoint, self._marks_file = folder / _CHECKPOINT, folder / _MARKS
        self._evaluation = evaluation
        self._marks = [stream.mark for stream in evaluation.streams]
        self._failure: BaseException | None = None
        self.metrics: list[Metrics] = []

    @property
    def _is_idle(self) -> bool:
        """Whether every source is as it was when the stream last ended well. Then starting it would only cost time."""
        known = bool(self._marks) and None not in self._marks and self._marks_file.is_file()
        return known and read_json(self._marks_file) == self._marks

    def into_table(self, frame: DataFrame, state: Callable[[], FlowState], handle: BatchHandler) -> None:
        """`handle` commits `state()` with the rows, so a batch that Spark repeats after a crash is skipped."""
        if state().last_batch >= 0 and not (self._checkpoint / "offsets").is_dir():
            raise PipelineError(f"The checkpoint {self._checkpoint} is gone. Restore it, or refresh the table in full.")

        def apply_once(batch: DataFrame, number: int) -> None:
            if number > state().last_batch:
                handle(batch, number)
            else:
                # A stateful query keeps its state only if the batch is computed.
                batch.write.format("noop").mode("append").save()

        self.for_each_batch(frame, apply_once)

    def for_each_batch(self, frame: DataFrame, handle: BatchHandler) -> None:
        def keeping_the_failure(batch: DataFrame, number: int) -> None:
            try:
                handle(batch, number)
            except BaseException as error:
                self._failure = error
                raise RuntimeError("The batch failed.") from None

        self.run(frame, lambda writer: writer.foreachBatch(keeping_the_failure).start())

    def run(self, frame: DataFrame, start: Callable[[DataStreamWriter], StreamingQuery]) -> None:
        if self._is_idle:
            self._acknowledge()
            return
        writer = frame.writeStream.outputMode(self._mode).trigger(availableNow=True)
        query = start(writer.option("checkpointLocation", str(self._checkpoint)))
        _running.add(query)
        try:
            query.awaitTermination()
        except StreamingQueryException as error:
            raise self._failure or error from None
        finally:
            _running.discard(query)
            self.metrics = metrics_by_batch(query)
            for metrics in self.metrics:
                self._evaluation.tally.add(metrics)
        if _stopping.is_set():
            raise PipelineError("The update was interrupted.")
        write_json(self._marks_file, self._marks)
        self._acknowledge()

    def _acknowledge(self) -> None:
        for loader in self._evaluation.loaders:
            loader.inbox.acknowledge()
