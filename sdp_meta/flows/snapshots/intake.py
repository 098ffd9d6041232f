"""Taking in one version: read it, shape it, guard it, and if it is refused say how to go on."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from sdp_meta.errors import is_spark_error, reason
from sdp_meta.files.dialect import FileError, absent, describe_missing, dialect_options
from sdp_meta.flows.snapshots.arrivals import Arrivals
from sdp_meta.flows.snapshots.discovery import Snapshot, some
from sdp_meta.flows.snapshots.errors import OverridableSnapshotError, SnapshotError
from sdp_meta.flows.snapshots.guards import Guards
from sdp_meta.flows.snapshots.naming import Version, label
from sdp_meta.flows.snapshots.reading import SnapshotReader
from sdp_meta.flows.snapshots.source import SnapshotSource
from sdp_meta.flows.snapshots.storage import Listing, list_delta_logs, list_files

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from sdp_meta.files.reading import Reading

_log = logging.getLogger(__name__)


class Intake:
    """One look at the source, on behalf of a table whose last applied version is `last`."""

    def __init__(self, spark: SparkSession, source: SnapshotSource, last: Version | None) -> None:
        self._spark, self._source, self._last = spark, source, last
        file_format = source.format.lower()
        try:
            listing = _listing(spark, source)
            self.arrivals = Arrivals(spark, listing, table=source.name, delivery=source.delivery, last=last)
        except SnapshotError as error:
            raise SnapshotError(f"{source.name}: {source.path}: {error}") from None
        self._reader = SnapshotReader(spark, listing, file_format, source.options, source.schema)

    def admit(self, snapshot: Snapshot) -> DataFrame:
        """The version's rows, once they have passed the rules and the guards."""
        try:
            return self._guarded(snapshot)
        except Exception as error:
            if isinstance(error, SnapshotError | FileError) or is_spark_error(error):
                raise SnapshotError(self._refusal(snapshot, error)) from error
            raise

    def no_rows(self) -> DataFrame:
        """The table's columns, as well as they can be told without an acceptable version."""
        for snapshot in self.arrivals.pending(newest_first=True):
            try:
                if (reading := self._reader.read(snapshot)).rows.columns:
                    return self._spark.createDataFrame([], self._shaped(reading).schema)
            except Exception as error:
                if not isinstance(error, SnapshotError | FileError) and not is_spark_error(error):
                    raise
        return self._spark.createDataFrame([], self._source.schema or "no_snapshot_yet STRING")

    def _guarded(self, snapshot: Snapshot) -> DataFrame:
        source, subject = self._source, f"{self._source.name}: {self.arrivals.describe(snapshot)}"
        if len(snapshot.entries) > 1 and not source.delivery.version_pattern:
            raise SnapshotError(
                f"{some(snapshot.entries)} all have this version. Remove all but one, or, "
                "if they are parts of one snapshot, set a version_pattern that matches them."
            )
        is_allowed = self.arrivals.markers.is_set(self._spark, snapshot.version, "allow")
        reading = self._reader.read(snapshot, previous=self.arrivals.last_applied)
        reading.check()
        if not reading.rows.columns:
            raise SnapshotError("It is empty, and there is no schema or earlier version to take its columns from.")
        self._warn_of_columns(reading.columns, subject)
        guards = Guards(
            subject=subject,
            keys=source.keys,
            delivery=source.delivery,
            rules=source.rules,
            metadata_columns=list(source.metadata_columns),
        )
        return guards.admit(self._shaped(reading), baseline=self._baseline, is_allowed=is_allowed)

    def _shaped(self, reading: Reading) -> DataFrame:
        declared = self._reader.declared
        if declared and reading.columns:
            missing = absent(declared.names, reading.columns)
            if missing == declared.names or len(absent(self._source.keys, missing)) < len(self._source.keys):
                raise SnapshotError(describe_missing(missing, reading.columns))
        return self._source.shape(reading.rows)

    @cached_property
    def _previous(self) -> Reading | None:
        previous = self.arrivals.last_applied
        # It is applied already, perhaps under other options, so its values must not hold up the next version.
        lenient = replace(self._reader, options={"mode": "PERMISSIVE", **self._source.options})
        return lenient.read(previous) if previous else None

    def _baseline(self) -> DataFrame | None:
        if self._last is not None and self.arrivals.last_applied is None:
            raise OverridableSnapshotError(
                f"max_delete_percent compares it with version {label(self._last)}, whose files are gone. Put them back."
            )
        return self._shaped(self._previous) if self._previous and self._previous.columns else None

    def _warn_of_columns(self, columns: Sequence[str], subject: str) -> None:
        if not columns:
            return
        declared = self._reader.declared
        expected = declared.names if declared else self._previous_columns()
        if lacking := absent(expected, [*columns, "_rescued_data"]):
            _log.warning("%s lacks %s, which will be NULL.", subject, ", ".join(lacking))
        if declared and (extra := absent(columns, expected)):
            _log.warning("%s has %s, which the schema leaves out.", subject, ", ".join(extra))

    def _previous_columns(self) -> list[str]:
        try:
            return list(self._previous.columns) if self._previous else []
        except Exception as error:
            if isinstance(error, FileError) or is_spark_error(error):
                return []  # Damage to a version that is already applied must not hold up the next.
            raise

    def _refusal(self, snapshot: Snapshot, error: Exception) -> str:
        markers = self.arrivals.markers
        verdict = "is refused" if isinstance(error, SnapshotError) else "could not be read"
        lines = [
            f"{self._source.name}: {self.arrivals.describe(snapshot)} {verdict}. {reason(error)}",
            "Nothing of it was written. Correct the delivery and update again, or:",
            markers.instruction(snapshot.version, "skip"),
        ]
        if isinstance(error, OverridableSnapshotError):
            lines.append(markers.instruction(snapshot.version, "allow"))
        return "\n".join(lines)


def _listing(spark: SparkSession, source: SnapshotSource) -> Listing:
    if source.format.lower() == "delta":
        return list_delta_logs(spark, source.path, depth=source.delivery.depth)
    return list_files(spark, source.path, name_filter=dialect_options("", source.options).get("pathglobfilter"))
