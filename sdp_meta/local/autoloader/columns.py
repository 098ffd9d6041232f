"""The schema of one Auto Loader: inferred at first sight, hinted, and evolved as its mode says."""

import hashlib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import SparkSession
from pyspark.sql.types import DataType, IntegerType, StringType, StructField, StructType

from sdp_meta.local.autoloader import evolution
from sdp_meta.local.autoloader.inbox import Memory, schema_from
from sdp_meta.local.autoloader.inference import Inspector
from sdp_meta.local.autoloader.listing import Listing, SourceFile
from sdp_meta.local.autoloader.options import LoaderOptions
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.schemas import leaves, plain

_SAMPLED_FILES = 1000
_FIXED_COLUMNS = {
    "text": "value STRING",
    "binaryFile": "path STRING, modificationTime TIMESTAMP, length LONG, content BINARY",
}


class Columns:
    def __init__(self, spark: SparkSession, options: LoaderOptions, listing: Listing, memory: Memory) -> None:
        self._spark, self._options, self._listing, self._memory = spark, options, listing, memory
        self._inspector = Inspector(spark, options)
        self._inspected: dict[tuple[tuple[Path, ...], bool], StructType] = {}
        self._typed = options.flag("cloudFiles.inferColumnTypes") and options.schema is None

    @property
    def schema(self) -> StructType:
        """Data and partition columns. The rescued column is not among them."""
        schema: DataType = self._options.schema or schema_from(self._memory.columns or StructType().json())
        hints = None if self._options.schema else self._options.get("cloudFiles.schemaHints")
        for path, hinted in evolution.hints_in(hints or "", self._parse_type):
            schema = evolution.with_hint(schema, path, hinted)
        assert isinstance(schema, StructType)
        schema = evolution.extended(plain(schema), _strings(self.partitions), evolution.keep_known)
        return StructType([field for field in schema if field.name != self._options.rescued_column])

    @property
    def partitions(self) -> list[str]:
        listed = self._options.get("cloudFiles.partitionColumns")
        if listed is None:
            return self._memory.partition_columns
        return [name.strip() for name in listed.split(",") if name.strip()]

    def infer(self, files: Sequence[SourceFile]) -> None:
        """Settle the schema, unless it is settled."""
        options, memory, sample = self._options, self._memory, files[:_SAMPLED_FILES]
        if not memory.deliveries and memory.columns is None:
            memory.partition_columns = _partition_columns(sample)
        if options.schema is not None:
            return
        if memory.columns is None:
            if not (sample or options.get("cloudFiles.schemaHints") or options.has_fixed_columns):
                raise PipelineError(
                    f"[CF_EMPTY_DIR_FOR_SCHEMA_INFERENCE] There is no {options.format} file in "
                    f"{self._listing.describe()} yet, so its schema cannot be inferred. Land a file, or give a schema."
                )
            partitions = [StructField(name, self._partition_type(name, sample)) for name in self.partitions]
            memory.columns = evolution.extended(
                self._found(sample), StructType(partitions), evolution.keep_known
            ).json()

    def evolve(self, files: Sequence[SourceFile]) -> None:
        options = self._options
        if not files or options.mode in ("none", "rescue"):
            return
        known, found = self.schema, self._found(files)
        if options.adds_columns:
            on_conflict = evolution.widen if options.mode.endswith("Widening") else evolution.keep_known
            self._memory.columns = evolution.extended(
                schema_from(self._memory.columns or ""), found, on_conflict
            ).json()
        elif new := dict(leaves(evolution.extended(known, found, evolution.keep_known))).keys() - dict(leaves(known)):
            raise PipelineError(
                f"[UNKNOWN_FIELD_EXCEPTION] New files in {self._listing.describe()} have unknown columns: "
                f"{', '.join(sorted('.'.join(path) for path in new))}. Add them to the schema, or remove the files."
            )

    def layouts(self, files: Sequence[SourceFile]) -> dict[str, str]:
        """For each file, the name under which the memory now has its own columns."""
        layouts: dict[str, str] = {}
        for name, paths in self._inspector.groups(self._paths(files)).items():
            # Only a header's digest says that two files are alike.
            if not name or name not in self._memory.layouts:
                columns = self._columns_of(paths, typed=self._typed and self._options.format == "csv").json()
                name = name or hashlib.sha256(columns.encode()).hexdigest()[:16]
                self._memory.layouts[name] = columns
            layouts |= {path.relative_to(self._listing.folder).as_posix(): name for path in paths}
        return layouts

    def _found(self, files: Sequence[SourceFile]) -> StructType:
        if self._options.has_fixed_columns:
            return self._parse_type(_FIXED_COLUMNS[self._options.format])  # type: ignore[return-value]
        known = {} if self._typed else self._memory.layouts
        schemas = (
            schema_from(known[name]) if name in known else self._columns_of(paths, typed=self._typed)
            for name, paths in self._inspector.groups(self._paths(files)).items()
        )
        return reduce(lambda both, one: evolution.extended(both, one, evolution.widen_or_text), schemas, StructType())

    def _columns_of(self, paths: list[Path], *, typed: bool) -> StructType:
        if (key := (tuple(paths), typed)) not in self._inspected:
            self._inspected[key] = self._inspector.columns(paths, typed=typed)
        return self._inspected[key]

    def _paths(self, files: Sequence[SourceFile]) -> list[Path]:
        return [self._listing.folder / file.name for file in files]

    def _parse_type(self, text: str) -> DataType:
        return self._spark._parse_ddl(text)

    def _partition_type(self, name: str, files: Sequence[SourceFile]) -> DataType:
        values = [_partition_values(file).get(name, "") for file in files]
        return IntegerType() if self._typed and all(v.isdecimal() and len(v) < 10 for v in values) else StringType()


def _strings(names: Sequence[str]) -> StructType:
    return StructType([StructField(name, StringType()) for name in names])


def _partition_values(file: SourceFile) -> dict[str, str]:
    folders = (folder.partition("=") for folder in file.name.split("/")[:-1])
    return {unquote(name): value for name, equals, value in folders if equals}


def _partition_columns(files: Sequence[SourceFile]) -> list[str]:
    """Folders that disagree give no columns."""
    found = {tuple(_partition_values(file)) for file in files}
    return list(found.pop()) if len(found) == 1 else []
