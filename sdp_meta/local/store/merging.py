"""Apply row changes to a table by rewriting only the files that they touch."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import struct
from pyspark.sql.types import LongType, StringType, StructType

from sdp_meta.changes.differences import CHANGE_TYPE, PLACE
from sdp_meta.local.store.parquet import Written, observed, read_parquet, write_parquet
from sdp_meta.local.store.writer import TableWriter

_PLACE_TYPE = StructType().add("file", StringType()).add("row", LongType())


@dataclass(frozen=True)
class StagedChanges:
    """Changes that have been computed and can still be refused."""

    written: Written
    upserted: int
    deleted: int
    is_rows: bool
    """Whether the files hold the table's rows, and not changes to them."""


def placed_rows(spark: SparkSession, writer: TableWriter, files: list[str]) -> DataFrame:
    """The rows of these files, each with its PLACE."""
    rows = writer.table.read_files(spark, files, writer.schema)
    if not files:
        return rows.selectExpr("*", f"CAST(NULL AS {_PLACE_TYPE.simpleString()}) AS {PLACE}")
    metadata = rows.metadataColumn("_metadata")
    return rows.select(
        "*", struct(metadata["file_name"].alias("file"), metadata["row_index"].alias("row")).alias(PLACE)
    )


def stage_changes(writer: TableWriter, changes: DataFrame) -> StagedChanges:
    if not writer.files:
        written = writer.stage(changes)
        return StagedChanges(written, written.metric("rows", "count"), 0, is_rows=True)
    counted = observed(
        changes,
        "changes",
        upserted=f"count_if({CHANGE_TYPE} IN ('insert', 'update_postimage'))",
        deleted=f"count_if({CHANGE_TYPE} = 'delete')",
        files=f"collect_set({PLACE}.file)",
    )
    written = write_parquet(counted, writer.scratch_folder(), partition_by=writer.partitions)
    return StagedChanges(written, written.metric("changes", "upserted"), written.metric("changes", "deleted"), False)


def commit_changes(spark: SparkSession, writer: TableWriter, staged: StagedChanges) -> None:
    """Inserts alone are an append, which a stream can read. The staged changes become the change feed's files."""
    written = staged.written
    if staged.is_rows or not (staged.upserted or staged.deleted):
        writer.commit("MERGE", add=written if staged.is_rows else None)
        return
    schema = StructType(list(writer.schema)).add(CHANGE_TYPE, StringType()).add(PLACE, _PLACE_TYPE)
    changes = read_parquet(
        spark, written.files, schema, partitioned_under=written.folder if writer.partitions else None
    )
    names = set(written.metric("changes", "files") or ())
    touched = [path for path in writer.files if PurePosixPath(path).name in names]
    rows = changes.where(f"{PLACE} IS NULL").drop(CHANGE_TYPE, PLACE)
    if touched:
        leaving = changes.select(PLACE).where(f"{PLACE} IS NOT NULL")
        staying = placed_rows(spark, writer, touched).join(leaving, PLACE, "left_anti").drop(PLACE)
        rows = staying.union(rows).coalesce(len(touched))
    writer.commit("MERGE", add=writer.stage(rows), remove=touched, feed=written if touched else None)
