"""Snapshot files as the source of a flow."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sdp_meta.files.dialect import dialect_options
from sdp_meta.flows.snapshots.discovery import SIDECAR, Snapshot
from sdp_meta.flows.snapshots.errors import SnapshotError
from sdp_meta.flows.snapshots.intake import Intake
from sdp_meta.flows.snapshots.naming import Version, in_utc
from sdp_meta.flows.snapshots.source import SnapshotSource
from sdp_meta.flows.snapshots.storage import is_folder
from sdp_meta.flows.snapshots.table import failure_if

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

_log = logging.getLogger(__name__)


class SnapshotFiles(SnapshotSource):
    """The callable that `apply_changes_from_snapshot` takes, and two other ways to read the same files."""

    def __call__(self, last_version: Version | None) -> tuple[DataFrame, Version] | None:
        """The oldest version after `last_version`, or None if there is none that is ready."""
        from pyspark.sql import SparkSession

        last = None if last_version is None else in_utc(last_version)
        intake = Intake(SparkSession.active(), self, last)
        snapshot = next(intake.arrivals.pending(), None)
        if snapshot and intake.arrivals.is_complete(snapshot):
            return intake.admit(snapshot), snapshot.version
        intake.arrivals.warn_of_unapplied()
        # The platform takes no None for a first answer, and its own error names neither flow nor path.
        if last is None:
            raise self._nothing_yet(intake, snapshot)
        if snapshot:
            _log.warning("%s: %s", self.name, intake.arrivals.describe_wait(snapshot))
        return None

    def newest(self, spark: SparkSession) -> DataFrame:
        """The newest complete version. It runs actions, so it is called outside the dataset function.

        A refusal is put off until the frame is run, where it stops this table and not the whole pipeline.
        """
        intake = Intake(spark, self, None)
        intake.arrivals.warn_of_unapplied()
        try:
            for snapshot in filter(intake.arrivals.is_complete, intake.arrivals.pending(newest_first=True)):
                return intake.admit(snapshot)
            raise self._nothing_yet(intake, next(intake.arrivals.pending(), None))
        except SnapshotError as error:
            return failure_if(intake.no_rows(), spark.range(1).selectExpr("id = 0 AS fails"), str(error))

    def stream(self, spark: SparkSession, *, skip_unreadable: bool = False) -> DataFrame:
        """Every delivered row, shaped but not yet checked by rules, through Auto Loader.

        A quarantine flow sets `skip_unreadable`: the main flow names such a file, and markers do not reach a stream.
        """
        from pyspark.sql import functions as F

        from sdp_meta.files.streams import stream_rows

        path = self.path if "*" in self.path or is_folder(spark, self.path) else f"{self.path}*"
        name, marker = F.col("_metadata.file_name"), self.delivery.completion_marker
        is_sidecar = name.rlike(SIDECAR) | name.endswith(marker) if marker else name.rlike(SIDECAR)

        def load(options: Mapping[str, str], schema: StructType | None) -> DataFrame:
            reader = spark.readStream.format("cloudFiles").options(**options)
            return (reader.schema(schema) if schema else reader).load(path).where(~is_sidecar)

        schema = spark.createDataFrame([], self.schema).schema if self.schema else None
        options = self._stream_options(skip_unreadable)
        return self.shape(stream_rows(load, self.format.lower(), options, schema, is_strict=not skip_unreadable))

    def _stream_options(self, skip_unreadable: bool) -> dict[str, str]:
        file_format = self.format.lower()
        options = dialect_options(file_format, self.options)
        # Snapshots are read in Spark's own way, which finds the types of JSON but not of CSV.
        infers_types = options.pop("inferschema", "false" if file_format == "csv" else "true")
        if skip_unreadable:
            options |= {"ignorecorruptfiles": "true"}
            options.pop("mode", None)
        return options | {
            "cloudFiles.format": file_format,
            "cloudFiles.inferColumnTypes": infers_types,
            "cloudFiles.allowOverwrites": "true",
        }

    def _nothing_yet(self, intake: Intake, waiting: Snapshot | None) -> SnapshotError:
        state = intake.arrivals.describe_wait(waiting) if waiting else "It will load when one arrives."
        return SnapshotError(f"{self.name}: there is no snapshot to apply yet in {self.path}. {state}")
