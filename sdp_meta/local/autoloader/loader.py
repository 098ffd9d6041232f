"""One `cloudFiles` source: list, inspect, link into the inbox, stream, and present the rows as Databricks does."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote as url_quote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from sdp_meta.files.mounts import Mounts, is_remote
from sdp_meta.local.autoloader.columns import LoaderColumns
from sdp_meta.local.autoloader.inbox import FileListing, Inbox, SourceFile, schema_from
from sdp_meta.local.autoloader.options import LoaderOptions
from sdp_meta.local.autoloader.rows import (
    DELIVERY,
    FILE,
    RESCUED,
    FileLayout,
    RowReading,
    read_csv,
    read_json,
    read_typed,
    read_xml,
)
from sdp_meta.local.internals.calls import with_hidden_last_column
from sdp_meta.local.results import PipelineError
from sdp_meta.local.session.shim import StreamInput
from sdp_meta.local.store.parquet import empty_stream, literal_path
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.sql.platform_columns import FILE_METADATA_TYPE, partition_value
from sdp_meta.sql.types import type_sql

log = logging.getLogger(__name__)
_READERS = {"csv": read_csv, "json": read_json, "xml": read_xml}
_METADATA_FIELDS = ("file_name", "file_size", "file_block_start", "file_block_length", "file_modification_time")
# Spark forgets files that are a week older than the newest. The inbox has only files that must be read.
_STREAM_OPTIONS = {"recursivefilelookup": "true", "maxfileage": "36500d"}


class AutoLoader:
    def __init__(self, spark: SparkSession, path: str, options: LoaderOptions, mounts: Mounts, folder: Path) -> None:
        """`folder` is for its state. Nothing is written until `stream`."""
        self._spark, self._options = spark, options
        self._listing = FileListing(path, mounts, options)
        self.inbox = Inbox(folder, _source_name(path, options))
        self._columns = LoaderColumns(spark, options, self._listing, self.inbox.memory)
        if (before := self.inbox.memory.source) != _source_name(path, options) and not _has_moved(before, path):
            raise PipelineError(
                f"The source was {before}, and is now {_source_name(path, options)}. That needs a full refresh."
            )
        # With columns that it has inferred before, Auto Loader does not look for its folder until the stream starts.
        if self.inbox.memory.columns is None or self._listing.folder.is_dir():
            self._columns.infer(self._listing.files())

    @property
    def origin(self) -> dict[str, str]:
        """Its folder's address, by the two folders above its inbox."""
        return {"/".join(self.inbox.links.parts[-3:-1]): self._listing.address}

    @property
    def has_nothing_new(self) -> bool:
        """Whether its stream has ended well on every file that is there."""
        if self.inbox.is_new or self.inbox.memory.waiting or not self._listing.folder.is_dir():
            return False
        overwrites = self._options.flag("cloudFiles.allowOverwrites")
        return not self.inbox.unread(self._listing.files(), allow_overwrites=overwrites)

    def placeholder(self) -> DataFrame:
        """No rows, and the columns known so far: Databricks checks a pipeline before its streams see new ones."""
        rescued = [StructField(name, StringType()) for name in [self._options.rescued_column] if name]
        rows = empty_stream(self._spark, StructType([*self._columns.schema, *rescued]))
        if "_metadata" in rows.columns:
            return rows
        # The stand-in is Parquet, whose own `_metadata` has one more field.
        return with_hidden_last_column(rows.selectExpr("*", f"CAST(NULL AS {FILE_METADATA_TYPE}) AS _metadata"))

    def stream(self, *, warns_of_losses: bool = False) -> tuple[DataFrame, StreamInput]:
        options, inbox, files = self._options, self.inbox, self._listing.files()
        if inbox.is_new and not options.flag("cloudFiles.includeExistingFiles", default=True):
            inbox.memory.read = {file.name: file.modified for file in files}
        files = inbox.unread(files, allow_overwrites=options.flag("cloudFiles.allowOverwrites"))
        self._columns.evolve(files)
        if files and (options.get("cloudFiles.cleanSource") or "off").lower() != "off":
            log.warning("cloudFiles.cleanSource has no effect here: the files stay in %s.", self._listing.base)
        if files and warns_of_losses and self._is_plain and options.format in _READERS:
            self._warn_of_losses(files)
        inbox.deliver(self._listing.folder, files, self._columns.layouts(files) if self._needs_layouts else {})
        mark = f"{inbox.memory.deliveries} files"
        return self._rows(), StreamInput(mark, sum(file.size for file in files))

    def _warn_of_losses(self, files: Sequence[SourceFile]) -> None:
        """An option that asks for the behaviour by name shows that it is meant."""
        options, partitions = self._options, {name.lower() for name in self._columns.partitions}
        columns = [field for field in options.schema or () if field.name.lower() not in partitions]
        corrupt = options.get("columnNameOfCorruptRecord") or "_corrupt_record"
        names = [field.name for field in columns if field.name != corrupt]
        has_types = any(field.dataType != StringType() for field in columns)
        if has_types and not options.get("mode") and len(names) == len(columns):
            log.warning(
                "Auto Loader has a schema and no rescuedDataColumn, so a value in %s that does not fit its column "
                "becomes NULL unseen, as on Databricks. Set rescuedDataColumn to keep it, or mode to FAILFAST to stop.",
                self._listing.base,
            )
        if options.format == "csv" and options.has_header and not options.get("enforceSchema"):
            for file, header in self._columns.headers(files).items():
                if any(found.lower() != name.lower() for found, name in zip(header, names, strict=False)):
                    log.warning(
                        "The header of %s differs from the schema (%s), and Auto Loader takes the columns by position, "
                        "as on Databricks. Set rescuedDataColumn to take them by name.",
                        *(file.name, ", ".join(names)),
                    )

    @property
    def _is_plain(self) -> bool:
        """Whether Spark's own reader does all that is asked."""
        options = self._options
        return options.has_fixed_columns or (options.rescued_column is None and options.schema is not None)

    @property
    def _needs_layouts(self) -> bool:
        by_position = self._options.format == "csv" and not self._options.has_header
        return not (self._is_plain or self._options.format == "json" or by_position)

    def _rows(self) -> DataFrame:
        options, schema, partitions = self._options, self._columns.schema, self._columns.partitions
        folders = {name.lower(): name for name in partitions}
        wanted = StructType([field for field in schema if field.name.lower() not in folders])
        if self._is_plain:
            rows = self._open(options.format, wanted, options.for_spark)
        else:
            ignored = [*partitions, options.rescued_column or ""]
            reading = RowReading(wanted, self._layouts(wanted), options, self._open, ignored)
            rows = _READERS.get(options.format, read_typed)(reading)
        path = self._file_path()
        values = {name: quote(name) for name in wanted.names} | (
            {"path": path} if options.format == "binaryFile" else {}
        )
        values |= {f.name: _folder_value(folders[f.name.lower()], f) for f in schema if f.name.lower() in folders}
        columns = [f"{values[name]} AS {quote(name)}" for name in schema.names]
        if options.rescued_column:
            entries = f"map_concat({RESCUED}, map('_file_path', CAST({path} AS variant)))"
            columns.append(f"IF(size({RESCUED}) > 0, to_json({entries}), NULL) AS {quote(options.rescued_column)}")
        metadata = ", ".join([f"{path} AS file_path", *(f"{FILE}.{name} AS {name}" for name in _METADATA_FIELDS)])
        if "_metadata" in schema.names:
            return rows.selectExpr(*columns)
        return with_hidden_last_column(rows.selectExpr(*columns, f"struct({metadata}) AS _metadata"))

    def _layouts(self, wanted: StructType) -> list[FileLayout]:
        memory = self.inbox.memory
        deliveries: dict[str | None, list[int]] = {}
        for delivery in memory.waiting.values():
            deliveries.setdefault(delivery.layout, []).append(delivery.number)
        return [
            FileLayout(schema_from(memory.layouts[name]) if name else wanted, deliveries[name]) for name in deliveries
        ]

    def _open(self, file_format: str, schema: StructType, options: Mapping[str, str]) -> DataFrame:
        limit = {"maxfilespertrigger": self._options.get("cloudFiles.maxFilesPerTrigger") or "1000"}
        reader = self._spark.read if self._options.is_batch else self._spark.readStream
        reader = reader.format(file_format).schema(schema).options(**{**options, **_STREAM_OPTIONS, **limit})
        rows = reader.load(literal_path(self.inbox.links))
        rows = rows.select("*", rows.metadataColumn("_metadata").alias(FILE))
        return rows.selectExpr("*", f"CAST({_in_inbox(1)} AS INT) AS {DELIVERY}")

    def _file_path(self) -> str:
        """Never its link."""
        return f"concat({sql_string(self._listing.address + '/')}, {_in_inbox(2)})"


def _in_inbox(part: int) -> str:
    """1 is the number of a row's file, and 2 its name below the source's folder, URL-encoded."""
    return rf"regexp_extract({FILE}.file_path, '/inbox/(\\d{{12}})/(.*)', {part})"


def _folder_value(folder: str, field: StructField) -> str:
    pattern = sql_string(f"(?:^|/){re.escape(url_quote(folder))}=([^/]*)/")
    # Encoded once as a URL, and once by whoever named the folder.
    text = f"regexp_extract({_in_inbox(2)}, {pattern}, 1)"
    for _ in range(2):
        text = f"coalesce(try_url_decode(replace({text}, '+', '%2B')), {text})"
    return f"try_cast({partition_value(text)} AS {type_sql(field.dataType)})"


def _source_name(path: str, options: LoaderOptions) -> str:
    return f"{options.format} files in {path.rstrip('/')}"


def _has_moved(before: str, path: str) -> bool:
    """A local folder that still has its name has moved with its project. Any other change is another source."""
    old_path = before.partition(" files in ")[2]
    return not is_remote(path) and Path(old_path).name == Path(path).name and not Path(old_path).exists()
