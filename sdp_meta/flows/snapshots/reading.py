"""Which files make up a version, and the columns of one that is empty."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sdp_meta.flows.snapshots.discovery import Snapshot
from sdp_meta.flows.snapshots.storage import Listing

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from pyspark.sql.types import StructType

    from sdp_meta.files.reading import Reading


@dataclass(frozen=True)
class SnapshotReader:
    spark: SparkSession
    listing: Listing
    format: str
    options: Mapping[str, str]
    ddl: str | None

    def read(self, snapshot: Snapshot, *, previous: Snapshot | None = None) -> Reading:
        """An empty version has the declared columns, or else those of the previous one, or else none."""
        from sdp_meta.files.reading import Reading, read_files

        paths, options = self._paths(snapshot), {**self.options, **self._base_path(snapshot)}
        reading = Reading(self.spark.range(0).select(), [], None)
        if snapshot.modified:
            reading = read_files(self.spark, paths, self.format, options, self.declared)
        schema = self.declared
        if not reading.rows.columns and not schema and previous:
            schema = self.read(previous).rows.schema
        if reading.rows.columns or not schema:
            return reading
        # Read, and not made up, so that it has the hidden column `_metadata`.
        return Reading(self.spark.read.format(self.format).schema(schema).load(paths).limit(0), [], reading.faults)

    @cached_property
    def declared(self) -> StructType | None:
        return self.spark.createDataFrame([], self.ddl).schema if self.ddl else None

    def _paths(self, snapshot: Snapshot) -> list[str]:
        if self.format == "delta":
            return [f"{self.listing.folder}/{snapshot.entries[0]}"]
        return [self.listing.path_of(file.name) for file in snapshot.files if file.modified or not snapshot.modified]

    def _base_path(self, snapshot: Snapshot) -> dict[str, str]:
        """The `key=value` folders within a version are columns."""
        entry = snapshot.entries[0]
        has_partitions = any("=" in file.name[len(entry) :].rpartition("/")[0] for file in snapshot.files)
        is_partitioned = self.format != "delta" and len(snapshot.entries) == 1 and has_partitions
        return {"basePath": f"{self.listing.folder}/{entry}"} if is_partitioned else {}
