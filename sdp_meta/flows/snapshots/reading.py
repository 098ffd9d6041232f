"""Reading one version's files, strictly: a row that is misread here becomes a change in the table's history."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sdp_meta.flows.snapshots.discovery import Snapshot
from sdp_meta.flows.snapshots.errors import SnapshotError
from sdp_meta.flows.snapshots.storage import Listing
from sdp_meta.names import quote
from sdp_meta.strategies.csv_rows import sound_rows

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, DataFrameReader, SparkSession
    from pyspark.sql.types import StructType

# Option names are in lower case here, since Spark ignores their case and the user's spelling must replace ours.
_DIALECTS = {"csv": {"header": "true", "escape": '"', "multiline": "true"}}
_STRICTNESS = {
    "csv": {"mode": "FAILFAST", "enforceschema": "false", "columnpruning": "false"},
    "json": {"mode": "FAILFAST"},
    "parquet": {"mergeschema": "true"},
    "orc": {"mergeschema": "true"},
}


def dialect_options(file_format: str, options: Mapping[str, str]) -> dict[str, str]:
    """The user's reader options, over the defaults that say how the format is written."""
    chosen = {**_DIALECTS.get(file_format, {}), **{name.lower(): str(value) for name, value in options.items()}}
    if "cloudfiles.infercolumntypes" in chosen:
        chosen.setdefault("inferschema", chosen["cloudfiles.infercolumntypes"])
    return {name: value for name, value in chosen.items() if not name.startswith("cloudfiles.")}


@dataclass(frozen=True)
class SnapshotReader:
    spark: SparkSession
    listing: Listing
    format: str
    options: Mapping[str, str]
    ddl: str | None

    def read(self, snapshot: Snapshot, *, previous: Snapshot | None = None) -> DataFrame | None:
        """The version's rows in the columns that its files have. None if there is nothing to take columns from."""
        declared = self.declared
        if declared and (self.format == "json" or self._is_headless_csv() or snapshot.modified is None):
            return self._load(snapshot, declared)
        rows = self._load(snapshot) if snapshot.modified else None
        if rows is None or not rows.columns:
            earlier = self.read(previous) if previous and not declared else None
            schema = earlier.schema if earlier is not None else declared
            return self._load(snapshot, schema) if schema else None
        return self._load(snapshot, _in_header_order(declared, rows.columns)) if declared and self._is_csv else rows

    def conform(self, rows: DataFrame, *, keys: Sequence[str]) -> DataFrame:
        """The rows in the declared columns and types. Columns are matched by name."""
        from pyspark.sql import functions as F

        if self._is_csv:
            rows = sound_rows(rows, self.options)
        declared = self.declared
        if declared is None:
            return rows
        missing = absent(declared.names, rows.columns)
        if missing == declared.names or len(absent(keys, missing)) < len(keys):
            raise SnapshotError(describe_missing(missing, rows.columns))
        values = {field.name: F.lit(None) if field.name in missing else F.col(quote(field.name)) for field in declared}
        return rows.select([values[field.name].cast(field.dataType).alias(field.name) for field in declared])

    @property
    def _is_csv(self) -> bool:
        return self.format == "csv"

    def _is_headless_csv(self) -> bool:
        return self._is_csv and dialect_options("csv", self.options)["header"].lower() != "true"

    @cached_property
    def declared(self) -> StructType | None:
        return self.spark.createDataFrame([], self.ddl).schema if self.ddl else None

    def _load(self, snapshot: Snapshot, schema: StructType | None = None) -> DataFrame:
        reader = self._reader()
        if self.format == "delta":
            return reader.load(f"{self.listing.folder}/{snapshot.entries[0]}")
        entry = snapshot.entries[0]
        if len(snapshot.entries) == 1 and any(
            "=" in file.name[len(entry) :].rpartition("/")[0] for file in snapshot.files
        ):
            reader = reader.option("basePath", f"{self.listing.folder}/{entry}")
        paths = [self.listing.path_of(file.name) for file in snapshot.files if file.modified or not snapshot.modified]
        return (reader.schema(schema) if schema else reader).load(paths)

    def _reader(self) -> DataFrameReader:
        options = {**_STRICTNESS.get(self.format, {}), **dialect_options(self.format, self.options)}
        return self.spark.read.format(self.format).options(**options)


def absent(names: Sequence[str], among: Sequence[str]) -> list[str]:
    """The names that are not among the others, in any case."""
    present = {name.lower() for name in among}
    return [name for name in names if name.lower() not in present]


def describe_missing(missing: Sequence[str], columns: Sequence[str]) -> str:
    message = f"It has no column {', '.join(missing)}. Its columns are: {', '.join(map(repr, columns))}."
    if len(columns) == 1 and any(separator in columns[0] for separator in ";|\t"):
        return f"{message} Set the reader option sep to the file's separator."
    return message


def _in_header_order(declared: StructType, header: Sequence[str]) -> StructType:
    """Spark applies a schema to CSV by position, whatever the header says."""
    from pyspark.sql.types import StringType, StructField, StructType

    types = {field.name.lower(): field.dataType for field in declared}
    return StructType([StructField(name, types.get(name.lower(), StringType())) for name in header])
