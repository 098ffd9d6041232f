"""Snapshot files as one stream of rows, through Auto Loader."""

from collections.abc import Mapping

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdp_meta.deliveries.discovery import SIDECAR
from sdp_meta.deliveries.storage import is_folder
from sdp_meta.files.dialect import dialect_options
from sdp_meta.files.streams import stream_rows


def snapshot_stream(
    spark: SparkSession,
    *,
    path: str,
    format: str,
    options: Mapping[str, str] | None = None,
    schema: str | None = None,
    completion_marker: str | None = None,
    skips_unreadable: bool = False,
) -> DataFrame:
    """Every row of every snapshot file: for a quarantine, a sink, `append` or `upsert`. No marker reaches it."""
    pattern = path if "*" in path or is_folder(spark, path) else f"{path}*"
    name = F.col("_metadata.file_name")
    is_sidecar = name.rlike(SIDECAR) | name.endswith(completion_marker) if completion_marker else name.rlike(SIDECAR)

    def load(options: Mapping[str, str], schema: StructType | None) -> DataFrame:
        reader = spark.readStream.format("cloudFiles").options(**options)
        return (reader.schema(schema) if schema else reader).load(pattern).where(~is_sidecar)

    columns = spark.createDataFrame([], schema).schema if schema else None
    chosen = _stream_options(format, options or {}, skips_unreadable=skips_unreadable)
    return stream_rows(load, format, chosen, columns, is_strict=not skips_unreadable)


def _stream_options(file_format: str, given: Mapping[str, str], *, skips_unreadable: bool) -> dict[str, str]:
    options = dialect_options(file_format, given)
    # Snapshots are read in Spark's own way, which finds the types of JSON but not of CSV.
    infers_types = options.pop("inferschema", "false" if file_format == "csv" else "true")
    if skips_unreadable:
        options |= {"ignorecorruptfiles": "true"}
        options.pop("mode", None)
    return options | {
        "cloudFiles.format": file_format,
        "cloudFiles.inferColumnTypes": infers_types,
        "cloudFiles.allowOverwrites": "true",
    }
