"""What has arrived for one table: the versions on storage, and which of them are ready to apply."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sdp_meta.flows.snapshots.discovery import Snapshot, discover, is_before, some
from sdp_meta.flows.snapshots.markers import Markers
from sdp_meta.flows.snapshots.naming import Version, label
from sdp_meta.flows.snapshots.storage import Listing, exists, time_of_empty_file
from sdp_meta.spec.snapshot_delivery import SnapshotDelivery

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_log = logging.getLogger(__name__)


class Arrivals:
    def __init__(
        self, spark: SparkSession, listing: Listing, *, table: str, delivery: SnapshotDelivery, last: Version | None
    ) -> None:
        self._spark, self._table, self._delivery, self._last = spark, table, delivery, last
        self.listing = listing
        self.markers = Markers(delivery.marker_path or f"{listing.folder}/_markers", table)
        self._found = discover(
            listing, delivery, last=last, time_of_empty=lambda name: time_of_empty_file(spark, listing.path_of(name))
        )

    @property
    def last_applied(self) -> Snapshot | None:
        """None before the first version, and when its files are gone."""
        return next((snapshot for snapshot in self._found.snapshots if snapshot.version == self._last), None)

    def pending(self, *, newest_first: bool = False) -> Iterator[Snapshot]:
        """The versions after the last applied one, but for those that an operator skips."""
        for snapshot in self._found.snapshots[:: -1 if newest_first else 1]:
            if (self._last is None or is_before(self._last, snapshot.version)) and not self._is_skipped(snapshot):
                yield snapshot

    def is_complete(self, snapshot: Snapshot) -> bool:
        if self._delivery.completion_marker is None:
            return True
        return all(
            any(exists(self._spark, self.listing.path_of(name)) for name in self._marker_names(snapshot, entry))
            for entry in snapshot.entries
        )

    def describe(self, snapshot: Snapshot) -> str:
        return f"version {label(snapshot.version)} ({self.listing.folder}/{some(snapshot.entries)})"

    def describe_wait(self, snapshot: Snapshot) -> str:
        return (
            f"{self.describe(snapshot)} waits for its completion marker, {self._delivery.completion_marker}. "
            + self.markers.instruction(snapshot.version, "skip")
        )

    def warn_of_unapplied(self) -> None:
        if self._found.unversioned:
            _log.warning("%s: left out, as their names hold no version: %s", self._table, some(self._found.unversioned))
        for snapshot in self._found.snapshots:
            if self._last is not None and self._is_late(snapshot, self._last) and not self._is_skipped(snapshot):
                _log.warning(
                    "%s: %s was modified after version %s, the last applied, and an older version is never applied. "
                    "If its rows are missing, deliver them as a new version. %s",
                    *(self._table, self.describe(snapshot), label(self._last)),
                    self.markers.instruction(snapshot.version, "skip"),
                )

    def _is_skipped(self, snapshot: Snapshot) -> bool:
        return self.markers.is_set(self._spark, snapshot.version, "skip")

    def _is_late(self, snapshot: Snapshot, last: Version) -> bool:
        if not is_before(snapshot.version, last) or snapshot.version == snapshot.modified:
            return False
        applied = self.last_applied
        if applied is None:
            return True  # Housekeeping removes the oldest first, so this one came afterwards.
        return bool(snapshot.modified and applied.modified and snapshot.modified > applied.modified)

    def _marker_names(self, snapshot: Snapshot, entry: str) -> list[str]:
        marker = self._delivery.completion_marker
        beside = [f"{entry}{marker}", f"{entry.rpartition('.')[0] or entry}{marker}"]
        return [f"{entry}/{marker}".lstrip("/"), beside[0]] if snapshot.is_folder(entry) else beside
