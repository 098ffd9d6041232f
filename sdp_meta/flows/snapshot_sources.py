"""What a snapshot flow calls for its next version: the finder of snapshot files, or the user's own callback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from sdp_meta.flows.errors import FlowError
from sdp_meta.flows.snapshots import SnapshotFiles
from sdp_meta.flows.steps import Shaping, Transform, shaping, snapshot_rules
from sdp_meta.plan.queries import Enforce, SnapshotRead, Step
from sdp_meta.spec.origin import Origin

SnapshotCallback = Callable[[Any], tuple[DataFrame, Any] | None]


@dataclass(frozen=True)
class ShapedSnapshots:
    """Under Spark Connect this is pickled, and called in another process."""

    table: str
    next_snapshot: SnapshotCallback
    shape: Shaping

    def __call__(self, last_version: Any) -> tuple[DataFrame, Any] | None:
        answer = self.next_snapshot(last_version)
        if answer is None:
            return None
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise FlowError(f"The snapshot callback of {self.table} must return (DataFrame, version) or None.")
        return self.shape(answer[0]), answer[1]

    def as_function(self) -> SnapshotCallback:
        """Databricks documents a function as the source, and not any callable."""

        def next_snapshot_and_version(last_version: Any) -> tuple[DataFrame, Any] | None:
            return self(last_version)

        return next_snapshot_and_version


def snapshot_files(
    read: SnapshotRead, steps: tuple[Step, ...], origin: Origin, custom: Transform | None
) -> tuple[SnapshotFiles, Shaping]:
    """The files, and what is left to do to their rows.

    The files take the rules and the steps before them, since the guards must judge the rows that would be stored.
    """
    if not read.path:
        raise FlowError("Its snapshots have neither a source_path nor a snapshot callback.")
    cut = next((index for index, step in enumerate(steps) if isinstance(step, Enforce)), len(steps))
    rules = [rule for step in steps if isinstance(step, Enforce) for rule in step.rules]
    files = SnapshotFiles(
        name=read.target,
        path=read.path,
        format=read.format,
        options=read.options,
        schema=read.schema,
        keys=read.keys,
        delivery=read.delivery,
        rules=snapshot_rules(rules),
        metadata_columns=read.metadata,
        transform=shaping(steps[:cut], origin, custom),
    )
    return files, shaping(steps[cut + 1 :], origin, custom)
