"""Parquet files in and out, with the metrics that were observed on the way."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr
from pyspark.sql.types import StructType

from sdp_meta.names import quote

Metrics = dict[str, dict[str, Any]]
"""For each observation's name, its values."""

# Small files keep the rewrite for one changed key small.
_ROWS_PER_FILE = 100_000


@dataclass(frozen=True)
class Written:
    folder: Path
    files: list[Path]
    metrics: Metrics

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)


def empty_frame(spark: SparkSession, schema: StructType) -> DataFrame:
    """`createDataFrame([])` would start a Python worker."""
    session: Any = spark._jsparkSession
    no_rows = spark._sc._gateway.jvm.java.util.ArrayList()  # type: ignore[union-attr]
    return DataFrame(session.createDataFrame(no_rows, session.parseDataType(schema.json())), spark)


def read_parquet(
    spark: SparkSession, files: Sequence[Path], schema: StructType, *, partitioned_under: Path | None = None
) -> DataFrame:
    if not files:
        return empty_frame(spark, schema)
    # A bracket or a star in the warehouse's path is text.
    reader = spark.read.schema(schema).option("__globPaths__", "false")
    if partitioned_under is None:
        return reader.parquet(*map(str, files))
    frame = reader.option("basePath", str(partitioned_under)).parquet(*map(str, files))
    return frame.selectExpr(*map(quote, schema.names))


def write_parquet(frame: DataFrame, folder: Path, *, partition_by: Sequence[str] = ()) -> Written:
    """Run the frame once into a new folder."""
    spark, execution = frame.sparkSession, frame._jdf.queryExecution()
    # Writing the frame's own RDD leaves its observed metrics readable at once, without a listener.
    rows = spark._jsparkSession.internalCreateDataFrame(execution.toRdd(), frame._jdf.schema(), False)
    writer = rows.write().option("maxRecordsPerFile", _ROWS_PER_FILE)
    if partition_by:
        writer = writer.partitionBy(spark._sc._jvm.PythonUtils.toSeq([quote(name) for name in partition_by]))  # type: ignore[union-attr]
    writer.parquet(str(folder))
    observed, metrics = execution.observedMetrics().iterator(), {}
    while observed.hasNext():
        entry = observed.next()
        metrics[entry._1()] = json.loads(entry._2().json())
    return Written(folder, sorted(folder.rglob("*.parquet")), metrics)


def observed(frame: DataFrame, name: str, **aggregates: str) -> DataFrame:
    """The same rows. Running them also computes the SQL aggregates."""
    return frame.observe(name, *(expr(f"{sql} AS {quote(alias)}") for alias, sql in aggregates.items()))
