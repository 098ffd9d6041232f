"""Collect from small Delta tables without Delta's own Spark jobs, which take several times as long as the query.

The files are listed when the rows are asked for, as Delta would list them. It is on only where sdp-meta itself reads
its ledgers and specs, or answers one query. A caller's own session reads through Delta.
"""

import functools
from pathlib import Path

from pyspark.sql import DataFrame

from sdp_meta.local.internals.calls import local_path, setting
from sdp_meta.local.internals.delta_scans import with_files_for_tables
from sdp_meta.local.store.delta_log import DeltaLog
from sdp_meta.local.store.parquet import literal_path
from sdp_meta.local.tuning import SMALL_BYTES, SMALL_READS


def for_collecting(frame: DataFrame) -> DataFrame:
    if setting(frame.sparkSession, SMALL_READS) != "true" or frame.isStreaming:
        return frame
    # A query that reads a table twice sees one version of it.
    return with_files_for_tables(frame, functools.cache(_plain_files))


def _plain_files(address: str, schema: str) -> list[str] | None:
    """None unless the files alone are the table. Delta also has its own words for a new schema, or a missing file."""
    if (folder := local_path(address)) is None:
        return None
    log = DeltaLog(folder)
    is_plain = log.protocol.get("minReaderVersion") == 1 and not log.metadata.get("partitionColumns")
    if not is_plain or log.metadata["schemaString"] != schema or log.size >= SMALL_BYTES:
        return None
    files = [folder / path for path in log.files]
    return list(map(literal_path, files)) if all(map(_is_listed, files)) else None


def _is_listed(file: Path) -> bool:
    """Spark passes over a file with such a name, which another writer may have given it."""
    return file.is_file() and not file.name.startswith(("_", "."))
