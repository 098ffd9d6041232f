"""A table or a path, as a user types it, turned into a DataFrame."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_FILE_FORMATS = ("parquet", "json", "csv", "orc", "avro")

# Left to itself, Spark turns a broken record into NULLs, and misreads the quoting that spreadsheets write.
_DEFAULT_OPTIONS = {
    "csv": {"header": "true", "escape": '"', "multiLine": "true", "enforceSchema": "false", "mode": "FAILFAST"},
    "json": {"mode": "FAILFAST"},
}


def path_format(source: str) -> str | None:
    """The format of the path `source`, or None if it names a catalog table."""
    _, dot, suffix = source.rstrip("/").lower().rpartition(".")
    if dot and suffix in _FILE_FORMATS:
        return suffix
    return "delta" if "/" in source or os.sep in source else None


def read_frame(spark: SparkSession, source: str, options: Mapping[str, str] | None = None) -> DataFrame:
    """Read a file or folder by its suffix, any other path as Delta, and anything else as a catalog table."""
    source_format = path_format(source)
    if source_format is None:
        return spark.read.options(**(options or {})).table(source)
    # Spark's option names ignore case, so the user's spelling of one must replace ours.
    chosen = {**_DEFAULT_OPTIONS.get(source_format, {}), **(options or {})}
    reader = spark.read.format(source_format).options(**{name.lower(): value for name, value in chosen.items()})
    return reader.load(_absolute(source))


def _absolute(path: str) -> str:
    """The JVM's working folder need not be this process's."""
    return path if path.startswith("/") or urlsplit(path).scheme else os.path.abspath(path)
