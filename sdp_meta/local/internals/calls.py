"""What only the Java object behind a session, a frame, a column or a query can tell or do. No hook sees these calls."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

from pyspark import SparkContext
from pyspark.errors.exceptions.captured import CapturedException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.streaming import StreamingQuery
from pyspark.sql.types import StructType

from sdp_meta.local.runtime.settings import only_tunes_databricks
from sdp_meta.sql.names import quote

Metrics = dict[str, dict[str, Any]]
"""For each observation's name, its values."""
LEAVES_WITHOUT_ROWS = ("OneRowRelation", "Range", "CTERelationRef", "UnionLoopRef")
"""They neither hold rows nor read any: they make them, or refer to another part of the plan."""
_NO_CHOICES = (
    *("spark.app.", "spark.driver.", "spark.executor.", "spark.local.dir", "spark.sql.warehouse.dir"),
    "spark.databricks.delta.lastCommitVersionInSession",
)


def java() -> Any:
    """The root of Java's packages, for this folder's own use."""
    return SparkContext._jvm


def java_class(name: str) -> Any:
    """In one call, where a path through `java()` takes one for each package."""
    return getattr(java(), name)


def as_java(collection: Any) -> Any:
    return java_class("scala.jdk.javaapi.CollectionConverters").asJava(collection)


def as_python(texts: Any) -> Any:
    """Java's array or map of strings, in one call and not one for each."""
    return json.loads(java_class("com.fasterxml.jackson.databind.ObjectMapper")().writeValueAsString(texts))


def local_path(address: str) -> Path | None:
    """Of a URI as Java writes it. None if it is not on this machine."""
    parts = urlsplit(address)
    return Path(unquote(parts.path)) if parts.scheme == "file" else None


def setting(spark: SparkSession, name: str) -> str | None:
    """None if it has not been set, whatever its default is."""
    settings = spark._jsparkSession.conf()
    return settings.get(name, None) if settings.contains(name) else None


def query_settings(spark: SparkSession) -> dict[str, str]:
    """All that are set, but for those that only describe this process, such as its port and its last commit."""
    settings = as_python(as_java(spark._jsparkSession.conf().getAll()))
    return {name: value for name, value in settings.items() if not name.startswith(_NO_CHOICES)}


def configure(spark: SparkSession, values: Mapping[str, str | None]) -> None:
    """A pipeline's configuration also holds its cluster's settings, which `spark.conf` would refuse."""
    settings = spark._jsparkSession.sessionState().conf()
    for name, value in values.items():
        if value is None:
            settings.unsetConf(name)
        elif not only_tunes_databricks(name, value):
            settings.setConfString(name, value)


def cloned(spark: SparkSession, values: Mapping[str, str]) -> SparkSession:
    """Unlike `newSession`, it keeps the settings, the temporary views and the functions."""
    copy = SparkSession(spark.sparkContext, spark._jsparkSession.cloneSession())
    configure(copy, values)
    return copy


def forget_what_was_read(spark: SparkSession) -> None:
    """Cached rows, and the files that were listed for each table. Spark keeps both however the files change."""
    spark.catalog.clearCache()
    spark._jsparkSession.sessionState().catalog().invalidateAllCachedTables()


def run_sql(spark: SparkSession, sql: str) -> None:
    spark._jsparkSession.sql(sql)


def reword(error: Exception, change: Callable[[str], str]) -> None:
    """Change the message of an error from the JVM, and keep its class."""
    if isinstance(error, CapturedException):
        error._desc = change(error._desc or "")


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Hadoop's globs have braces and escapes, which Python's lack."""
    return re.compile(java().org.apache.hadoop.fs.GlobPattern.compile(glob).pattern(), re.DOTALL)


def row_count(file: Path) -> int:
    """From a Parquet file's footer."""
    parquet = java().org.apache.parquet
    reader = parquet.hadoop.ParquetFileReader.open(parquet.io.LocalInputFile(java().java.io.File(str(file)).toPath()))
    try:
        return int(reader.getRecordCount())
    finally:
        reader.close()


def column_text(column: Column) -> str:
    return cast(Any, column._jc).toString()


def empty_frame(spark: SparkSession, schema: StructType) -> DataFrame:
    """`createDataFrame([])` would start a Python worker."""
    session = spark._jsparkSession
    return DataFrame(session.createDataFrame(java().java.util.ArrayList(), session.parseDataType(schema.json())), spark)


def on_session(frame: DataFrame, spark: SparkSession) -> DataFrame:
    datasets = java().org.apache.spark.sql.classic.Dataset
    return DataFrame(datasets.ofRows(spark._jsparkSession, frame._jdf.logicalPlan()), spark)


def stored_bytes(frame: DataFrame) -> int:
    """The size of the files and ranges that the frame reads as a batch."""
    leaves, size = frame._jdf.logicalPlan().collectLeaves().iterator(), 0
    while leaves.hasNext():
        leaf = leaves.next()
        if leaf.nodeName() in ("LogicalRelation", "Range"):
            size += int(leaf.computeStats().sizeInBytes())
    return size


def time_travels(frame: DataFrame) -> set[str]:
    """The ids of the Delta tables of which the frame reads a past version."""
    indexes = filter(None, map(delta_files, leaves_of(frame._jdf.queryExecution().analyzed())))
    return {files.metadata().id() for files in indexes if files.isTimeTravelQuery()}


def plans_in(plan: Any) -> Iterator[Any]:
    """The plan, and its subqueries at any depth."""
    return items_of(plan.subqueriesAll().appended(plan))


def leaves_of(plan: Any) -> Iterator[Any]:
    return (leaf for part in plans_in(plan) for leaf in items_of(part.collectLeaves()))


def items_of(sequence: Any) -> Iterator[Any]:
    """Of a Scala sequence."""
    return (sequence.apply(position) for position in range(sequence.size()))


def delta_files(node: Any) -> Any:
    """Delta's index of the files that this node of a plan reads, or None if it reads no Delta table as a batch."""
    if node.nodeName() == "LogicalRelation" and is_a(relation := node.relation(), "HadoopFsRelation"):
        return files if is_a(files := relation.location(), "TahoeLogFileIndex") else None
    return None


def is_a(thing: Any, name: str) -> bool:
    """Delta's relation is of a nameless class below Spark's."""
    return name in (thing.getClass().getSimpleName(), thing.getClass().getSuperclass().getSimpleName())


def with_hidden_last_column(frame: DataFrame) -> DataFrame:
    """Out of the schema, yet there for whoever names it, as Spark's own `_metadata` is."""
    visible = frame.selectExpr(*map(quote, frame.columns[:-1]))
    tag = java().org.apache.spark.sql.catalyst.plans.logical.Project.hiddenOutputTag()
    hidden = frame._jdf.queryExecution().analyzed().output().takeRight(1)
    visible._jdf.queryExecution().analyzed().setTagValue(tag, hidden)
    return visible


def write_observed(frame: DataFrame, folder: Path, partition_by: Sequence[str], options: Mapping[str, str]) -> Metrics:
    """Write Parquet from the frame's own RDD, which leaves its metrics readable at once, without a listener."""
    execution = frame._jdf.queryExecution()
    rows = frame.sparkSession._jsparkSession.internalCreateDataFrame(execution.toRdd(), frame._jdf.schema(), False)
    writer = rows.write()
    for name, value in options.items():
        writer = writer.option(name, value)
    if partition_by:
        writer = writer.partitionBy(java().PythonUtils.toSeq(list(partition_by)))
    writer.parquet(str(folder))
    observed, metrics = execution.observedMetrics().iterator(), {}
    while observed.hasNext():
        entry = observed.next()
        metrics[entry._1()] = json.loads(entry._2().json())
    return metrics


def metrics_by_batch(query: StreamingQuery) -> list[Metrics]:
    return [json.loads(progress.json()).get("observedMetrics", {}) for progress in query._jsq.recentProgress()]
