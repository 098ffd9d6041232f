"""The Delta table that a load writes. Each method that writes makes one commit."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdp_meta.files import path_format
from sdp_meta.names import quote, split_name, sql_string
from sdp_meta.strategies.results import LoadError

_NO_TABLE_AT_PATH = re.compile(r"PATH_NOT_FOUND|DELTA_(PATH_DOES_NOT_EXIST|MISSING_DELTA_TABLE|TABLE_NOT_FOUND)")
# Delta keeps these itself, and refuses or misreads them in a table's definition.
_MANAGED_PROPERTY = re.compile(r"delta\.(columnMapping\.maxColumnId|rowTracking\.materialized.*)|clusteringColumns")
_RECENT_COMMITS = 5
# Under the session's `dynamic` mode, an overwrite would keep the partitions that its rows lack.
_EVERY_PARTITION = {"partitionOverwriteMode": "static"}
_PLAIN_FEATURES = frozenset(("appendOnly", "invariants", "checkConstraints", "timestampNtz"))


class Target:
    def __init__(self, spark: SparkSession, name: str | os.PathLike[str]) -> None:
        self.spark = spark
        text = os.fspath(name)
        self._path = None
        if not isinstance(name, str) or "/" in text:
            self._path = text if text.startswith("/") or urlsplit(text).scheme else os.path.abspath(text)
        elif path_format(text):
            raise LoadError("a target is a Delta table, and this names a file. A Delta path needs a slash: ./NAME")
        self.sql_name = f"delta.{quote(self._path)}" if self._path else quote(*split_name(text))
        self._tag = f"sdp-meta load {uuid4()}"

    def read(self) -> DataFrame | None:
        """The table's rows, or None if there is no table yet."""
        return self._read_path(self._path) if self._path else self._read_table()

    def create(self, rows: DataFrame) -> None:
        schema = "" if self._path else quote(*split_name(self.sql_name)[:-1])
        if schema and not self.spark.catalog.databaseExists(schema):
            self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        try:
            self._writer(rows).using("delta").create()
        except AnalysisException as error:
            if self._path and "TABLE_OR_VIEW_ALREADY_EXISTS" in str(error):
                raise LoadError("the folder holds other files, and is not a Delta table.") from error
            raise

    def recreate(self, rows: DataFrame) -> None:
        self._replace(self._writer(rows).using("delta"), rows, partitions=[])

    def append(self, rows: DataFrame) -> None:
        self._writer(rows).option("mergeSchema", "true").append()

    def overwrite(self, rows: DataFrame) -> None:
        self._writer(rows).option("mergeSchema", "true").overwrite(F.lit(True))

    def rewrite(self, rows: DataFrame) -> None:
        """Replace the rows and the columns, and keep the layout, the comment and the properties.

        Altering a column in place would need column mapping or type widening, which lock other readers out.
        """
        detail = self._detail()
        partitions, clusters = detail["partitionColumns"], detail.get("clusteringColumns") or []
        if lost := [name for name in partitions if name not in rows.columns]:
            raise LoadError(f"auto_shrink would drop {', '.join(lost)}, by which the table is partitioned.")
        settings = {**detail["properties"], "comment": detail["description"]}
        kept = {
            key: value for key, value in settings.items() if value is not None and not _MANAGED_PROPERTY.fullmatch(key)
        }
        if clusters:
            self._replace_clustered(rows, clusters, kept)
            return
        writer = self._writer(rows).using("delta")
        for name, value in kept.items():
            writer = writer.tableProperty(name, value)
        if partitions:
            writer = writer.partitionedBy(*(F.col(quote(name)) for name in partitions))
        self._replace(writer, rows, partitions=partitions)

    def merge(self, changes: DataFrame, clauses: str) -> None:
        """Run a MERGE of `change` into `stored`."""
        with self._view(changes) as view:
            self.spark.sql(f"MERGE INTO {self.sql_name} AS stored USING {view} AS change {clauses}")

    def size_if_plain(self) -> int | None:
        """The table's bytes, if overwriting it with its own rows is known to change nothing else.

        A change feed, row ids and a layout would all tell the difference. So would a catalog's row filter, by losing
        the rows that it hides, but none stands before a path or a local file.
        """
        detail = self._detail()
        is_direct = self._path or detail["location"].startswith("file:")
        is_plain = not detail["partitionColumns"] and _PLAIN_FEATURES.issuperset(detail["tableFeatures"])
        return detail["sizeInBytes"] if is_direct and is_plain else None

    def rows_written(self) -> int | None:
        """From this load's own commit, which spares a second pass over the source. None if it is not found."""
        history = self.spark.sql(f"DESCRIBE HISTORY {self.sql_name} LIMIT {_RECENT_COMMITS}").collect()
        metrics = next((commit["operationMetrics"] for commit in history if commit["userMetadata"] == self._tag), None)
        return int(metrics["numOutputRows"]) if metrics and "numOutputRows" in metrics else None

    def _detail(self) -> dict[str, Any]:
        return self.spark.sql(f"DESCRIBE DETAIL {self.sql_name}").collect()[0].asDict()

    def _replace(self, writer: Any, rows: DataFrame, *, partitions: list[str]) -> None:
        try:
            writer.replace()
        except AnalysisException as error:
            # Delta 3.3 cannot replace a table on Spark 3.5.6 and later (delta-io/delta#4671), but can by its path.
            if "does not support truncate in batch mode" not in str(error):
                raise
            by_path = rows.write.format("delta").mode("overwrite").partitionBy(partitions)
            by_path = by_path.options(overwriteSchema="true", userMetadata=self._tag, **_EVERY_PARTITION)
            by_path.save(self._detail()["location"])

    def _replace_clustered(self, rows: DataFrame, clusters: list[str], settings: dict[str, str]) -> None:
        """Delta takes clustering for a replaced table from SQL only."""
        comment = f"COMMENT {sql_string(settings.pop('comment'))}" if "comment" in settings else ""
        pairs = ", ".join(f"{sql_string(key)} = {sql_string(value)}" for key, value in settings.items())
        columns = ", ".join(name if "." in name or "`" in name else quote(name) for name in clusters)
        layout = f"CLUSTER BY ({columns}) {comment} {f'TBLPROPERTIES ({pairs})' if pairs else ''}"
        with self._view(rows) as view:
            self.spark.sql(f"REPLACE TABLE {self.sql_name} USING delta {layout} AS SELECT * FROM {view}")

    def _writer(self, rows: DataFrame) -> Any:
        return rows.writeTo(self.sql_name).options(userMetadata=self._tag, **_EVERY_PARTITION)

    def _read_path(self, path: str) -> DataFrame | None:
        try:
            rows = self.spark.read.format("delta").load(path)
            return rows if rows.columns else None  # Spark Connect looks only when it is asked for the columns.
        except AnalysisException as error:
            if _NO_TABLE_AT_PATH.search(str(error)):
                return None
            raise

    def _read_table(self) -> DataFrame | None:
        if not self.spark.catalog.tableExists(self.sql_name):
            return None
        description = self.spark.sql(f"DESCRIBE TABLE EXTENDED {self.sql_name}").collect()
        if not any(row[0] == "Provider" and row[1].lower() == "delta" for row in description):
            raise LoadError("it is not a Delta table.")
        return self.spark.table(self.sql_name)

    @contextmanager
    def _view(self, rows: DataFrame) -> Iterator[str]:
        name = f"sdp_meta_changes_{uuid4().hex}"
        rows.createOrReplaceTempView(name)
        try:
            yield name
        finally:
            self.spark.catalog.dropTempView(name)
