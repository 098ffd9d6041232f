"""Snapshots as they are delivered: finding their versions, and refusing those that would damage a table."""

from sdp_meta.flows.snapshots.errors import SnapshotError
from sdp_meta.flows.snapshots.files import SnapshotFiles
from sdp_meta.flows.snapshots.rules import SnapshotRules
from sdp_meta.flows.snapshots.table import guard_table

__all__ = ["SnapshotError", "SnapshotFiles", "SnapshotRules", "guard_table"]
