"""Listing files through Spark, the one route that a snapshot callable has on every platform.

Spark hides names that start with `_` or `.`, and gives no row for a file of zero bytes. It also answers with URIs of
its own (`dbfs:/Volumes/...`, or `file:` for a mounted bucket), so paths are rebuilt on the folder that the user wrote.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING
from urllib.parse import unquote

from sdp_meta.flows.snapshots.errors import SnapshotError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class StoredFile:
    name: str
    """Relative to the listing's folder."""
    modified: datetime | None
    """None for a file of zero bytes."""


@dataclass(frozen=True)
class Listing:
    folder: str
    prefix: str = ""
    files: tuple[StoredFile, ...] = ()
    is_one_name: bool = False
    """The path names one file or table, so each delivery overwrites it."""

    def path_of(self, name: str) -> str:
        """The path at which Spark finds exactly this name."""
        return f"{self.folder}/{escape_glob(name)}"


def escape_glob(text: str) -> str:
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", text)


def exists(spark: SparkSession, path: str) -> bool:
    """Whether there is a file or folder at the path, be it hidden or empty."""
    return _uris(spark, path) is not None


def is_folder(spark: SparkSession, path: str) -> bool:
    if path.endswith("/"):
        return True
    uris, name = _uris(spark, path, recursiveFileLookup="true"), path.rpartition("/")[2]
    if uris is None:
        return False
    return len(uris) != 1 or not uris[0].endswith(f"/{name}") or exists(spark, f"{path}/{name}")


def list_files(spark: SparkSession, path: str, *, name_filter: str | None = None) -> Listing:
    """The files under a folder, or one file, or all that start with a prefix or match a glob."""
    options = {"recursiveFileLookup": "true", **({"pathGlobFilter": name_filter} if name_filter else {})}
    parent, _, last = path.rpartition("/")
    pattern, listing = path, Listing(path.rstrip("/"))
    if last and ("*" in last or not exists(spark, path)):
        pattern, listing = path if "*" in last else f"{path}*", Listing(parent, last.partition("*")[0])
    uris = _uris(spark, pattern, **options)
    if uris and len(uris) == 1 and pattern == path and "*" not in last and not is_folder(spark, path):
        listing = Listing(parent, is_one_name=True)
    return _filled(spark, listing, uris, pattern, **options)


def list_delta_logs(spark: SparkSession, path: str, *, depth: int) -> Listing:
    """The commits of the Delta table at a path, or else of the tables under it, or of those that start with it.

    Only a commit says that a table has changed, and Databricks refuses to list a table's data files as plain files.
    """
    folder = path.rstrip("/")
    parent, _, last = folder.rpartition("/")
    places = {
        folder: Listing(parent, last.partition("*")[0]) if "*" in last else Listing(parent, is_one_name=True),
        folder + "/*" * depth: Listing(folder),
        **({} if path.endswith("/") else {f"{folder}*": Listing(parent, last)}),
    }
    for tables, listing in places.items():
        if uris := _uris(spark, pattern := f"{tables}/_delta_log/*.json"):
            return _filled(spark, listing, uris, pattern)
    return Listing(folder)


def _filled(spark: SparkSession, listing: Listing, uris: list[str] | None, pattern: str, **options: str) -> Listing:
    if not uris:
        return listing
    root = _root_uri(spark, listing, uris[0])
    times = _modification_times(_binary_files(spark, pattern, **options))
    return replace(listing, files=tuple(StoredFile(uri.removeprefix(root), times.get(uri)) for uri in sorted(uris)))


def time_of_empty_file(spark: SparkSession, path: str) -> datetime:
    """When a file of zero bytes was modified, to the second. Spark can filter on that, but never shows it."""

    def is_before(second: int) -> bool:
        limit = f"{_EPOCH + timedelta(seconds=second):%Y-%m-%dT%H:%M:%S}"
        return bool(_uris(spark, path, modifiedBefore=limit, timeZone="UTC"))

    return _EPOCH + timedelta(seconds=bisect_left(range(2**32), True, key=is_before) - 1)


def _binary_files(spark: SparkSession, path: str, **options: str) -> DataFrame:
    return spark.read.format("binaryFile").options(**options).load(path)


def _uris(spark: SparkSession, path: str, **options: str) -> list[str] | None:
    """The visible files at a path, or None if there is no such path."""
    from pyspark.errors import AnalysisException

    try:
        return [_comparable(unquote(uri)) for uri in _binary_files(spark, path, **options).inputFiles()]
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error) or "Path does not exist" in str(error):
            return None
        raise


def _comparable(uri: str) -> str:
    """Spark writes both `file:/x` and `file:///x`."""
    return re.sub(r"^([\w+.-]+):///", r"\1:/", uri)


def _modification_times(files: DataFrame) -> dict[str, datetime]:
    rows = files.selectExpr("_metadata.file_path", "unix_millis(modificationTime)").collect()
    return {_comparable(unquote(uri)): _EPOCH + timedelta(milliseconds=millis) for uri, millis in rows}


def _root_uri(spark: SparkSession, listing: Listing, uri: str) -> str:
    """Spark's spelling of the listing's folder: what is left of `uri` once a tail of it is found in that folder."""
    parts = uri.split("/")
    for start in range(len(parts) - 1, 0, -1):
        if _uris(spark, listing.path_of("/".join(parts[start:]))) == [uri]:
            return "/".join(parts[:start]) + "/"
    raise SnapshotError(f"Spark lists {uri} under {listing.folder}, but does not find it there.")
