"""The columns that files have."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, DataType, StringType, StructField, StructType

from sdp_meta.local.autoloader.options import LoaderOptions
from sdp_meta.local.store.parquet import literal_path
from sdp_meta.local.store.schemas import plain
from sdp_meta.local.tuning import private_session

_LONGEST_HEADER = 1 << 20
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Inspector:
    def __init__(self, spark: SparkSession, options: LoaderOptions) -> None:
        self._spark = spark
        self._options = options

    def groups(self, files: Sequence[Path]) -> dict[str, list[Path]]:
        """Files that can be inspected together, by a name for their layout. CSV files must share their header."""
        groups: dict[str, list[Path]] = {}
        for file in files:
            by_header = self._options.format == "csv" and self._options.has_header
            groups.setdefault(self._header_digest(file) if by_header else "", []).append(file)
        return groups

    def columns(self, files: Sequence[Path], *, typed: bool) -> StructType:
        """Without `typed`, every column of a text format is a string."""
        file_format = self._options.format
        options = self._options.for_spark | {
            "recursivefilelookup": "true",
            "mergeschema": "true",
            "inferschema": str(typed).lower(),
            "mode": "PERMISSIVE",
        }
        if file_format == "csv" and not typed:
            files = files[:1]
        size = sum(file.stat().st_size for file in files)
        reader = self._session(size).read.format(file_format).options(**options)
        schema = _one_spelling(plain(reader.load([literal_path(file) for file in files]).schema))
        if typed or file_format not in ("json", "xml"):
            return schema
        return StructType([StructField(name, StringType()) for name in schema.names])

    def _session(self, size: int) -> SparkSession:
        # Otherwise Spark refuses files that spell one name in two cases.
        conf = {} if self._options.format == "csv" else {"spark.sql.caseSensitive": "true"}
        return private_session(self._spark, size, conf)

    @cached_property
    def _comment(self) -> tuple[bytes, ...]:
        return (comment.encode(),) if (comment := self._options.get("comment")) else ()

    def _header_digest(self, file: Path) -> str:
        with file.open("rb") as content:
            lines = (
                line.removeprefix(_BYTE_ORDER_MARK) for line in iter(lambda: content.readline(_LONGEST_HEADER), b"")
            )
            header = next((line for line in lines if line.strip() and not line.startswith(self._comment)), b"")
            # A compressed file, or a header with a line break in quotes, shares its layout with no other.
            if b"\0" in header or header.count(b'"') % 2 or file.suffix in (".gz", ".bz2", ".zst", ".lz4", ".snappy"):
                header = f"{file}@{file.stat().st_mtime_ns}".encode()
        return hashlib.sha256(header.rstrip(b"\r\n")).hexdigest()[:16]


def _one_spelling(schema: StructType) -> StructType:
    """Of names that differ only in case, the lower-case one: Spark lists it last."""

    def nested(data_type: DataType) -> DataType:
        if isinstance(data_type, ArrayType):
            return ArrayType(nested(data_type.elementType))
        return _one_spelling(data_type) if isinstance(data_type, StructType) else data_type

    return StructType(list({f.name.lower(): StructField(f.name, nested(f.dataType)) for f in schema}.values()))
