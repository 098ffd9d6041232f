"""A session for one piece of work, set for the size of its input."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.sql import SparkSession

from sdp_meta.local.internals.calls import cloned, configure, setting

SMALL_BYTES = 2_000_000
# On a few rows, compiling a query and planning it stage by stage take longer than running it.
_FOR_SMALL_INPUT = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.constraintPropagation.enabled": "false",
}
_FOR_LARGE_INPUT = {"spark.sql.adaptive.coalescePartitions.initialPartitionNum": "32"}
SMALL_READS = "sdp_meta.local.small_reads"
"""Whether `collect()` reads a small Delta table's files by itself."""
WITH_SMALL_READS = {SMALL_READS: "true"}
FOR_AN_UPDATE = {
    **WITH_SMALL_READS,
    # Small files share a task, and large ones are still split.
    "spark.sql.files.minPartitionNum": "1",
    "spark.sql.files.maxPartitionBytes": "16m",
    "spark.sql.files.openCostInBytes": "64k",
    "spark.sql.streaming.numRecentProgressUpdates": "100000",
}


def for_input(input_bytes: int) -> dict[str, str]:
    return _FOR_SMALL_INPUT if input_bytes < SMALL_BYTES else _FOR_LARGE_INPUT


def private_session(spark: SparkSession, input_bytes: int, conf: Mapping[str, str]) -> SparkSession:
    """A copy of the session, so that flows with different settings can run side by side."""
    return cloned(spark, {**for_input(input_bytes), **conf})


@contextmanager
def temporary_settings(spark: SparkSession, conf: Mapping[str, str]) -> Iterator[None]:
    before = {name: setting(spark, name) for name in conf}
    try:
        configure(spark, conf)
        yield
    finally:
        configure(spark, before)
