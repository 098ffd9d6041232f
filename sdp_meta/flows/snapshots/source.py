"""Where a table's snapshot files are, and how their rows are shaped."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sdp_meta.flows.snapshots.rules import SnapshotRules
from sdp_meta.spec.snapshot_delivery import SnapshotDelivery

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True, kw_only=True)
class SnapshotSource:
    """Plain data only: under Spark Connect it is pickled, and used in another process."""

    name: str
    """The target table, for messages and markers."""
    path: str
    """A folder, one file, or a prefix of names."""
    format: str
    options: Mapping[str, str] = field(default_factory=dict)
    schema: str | None = None
    keys: Sequence[str] = ()
    delivery: SnapshotDelivery = field(default_factory=SnapshotDelivery)
    rules: SnapshotRules = field(default_factory=SnapshotRules)
    metadata_columns: Mapping[str, str] = field(default_factory=dict)
    """New columns and what they refer to, such as `_metadata.file_name`."""
    transform: Callable[[DataFrame], DataFrame] | None = None

    def shape(self, rows: DataFrame) -> DataFrame:
        """Add the metadata columns, then transform."""
        from pyspark.sql import functions as F

        if self.metadata_columns:
            rows = rows.select("*", *(F.col(column).alias(name) for name, column in self.metadata_columns.items()))
        return self.transform(rows) if self.transform else rows
