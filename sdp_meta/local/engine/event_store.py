"""Every event of an AUTO CDC target, as Parquet files that the table's state lists."""

import uuid
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdp_meta.changes import events
from sdp_meta.changes.events import Shape
from sdp_meta.local.store.parquet import Written, read_parquet
from sdp_meta.local.store.writer import TableWriter


@dataclass(frozen=True)
class EventStore:
    """What is added or replaced takes effect with the writer's next commit."""

    writer: TableWriter
    shape: Shape
    schema: StructType

    def read(self, spark: SparkSession) -> DataFrame:
        files = [self.writer.folder / "events" / name for name in self.writer.state.changes.event_files]
        # Events that an earlier release stored may still hold what a partition cannot.
        return self.writer.as_stored(read_parquet(spark, files, self.schema))

    def add(self, new: Written) -> None:
        folder = self.writer.folder / "events"
        folder.mkdir(parents=True, exist_ok=True)
        names = [file.rename(folder / f"{uuid.uuid4().hex}.parquet").name for file in new.files]
        self.writer.state.changes.event_files += names

    def replace(self, whole: Written) -> None:
        changes = self.writer.state.changes
        changes.event_files, changes.has_restated_keys = [], True
        self.add(whole)

    def delete_unlisted_files(self) -> None:
        """Call it only straight after a commit."""
        listed = set(self.writer.state.changes.event_files)
        for file in (self.writer.folder / "events").glob("*.parquet"):
            if file.name not in listed:
                file.unlink()

    def in_force(self, history: DataFrame, among: DataFrame) -> DataFrame:
        """The events that no truncate `among` those has removed."""
        return events.since_last_truncate(history, among) if self.writer.state.changes.has_truncates else history

    def replayed(self, history: DataFrame) -> DataFrame:
        inherits = self.writer.state.changes.has_partial_updates
        return events.replay(events.with_inherited_values(history, self.shape) if inherits else history, self.shape)
