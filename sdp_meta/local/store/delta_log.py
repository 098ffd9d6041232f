"""The Delta log of a table that a pipeline owns, read and written as JSON.

delta-spark replays a log as Spark jobs, at about a second per commit. Here Spark only writes Parquet, and a commit
is one small file. `deltalake` could do that too, but it cannot commit change-feed files. The tables stay plain Delta.
They turn log clean-up off, so the JSON commits are always complete, whoever else writes to them.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.layout import write_json, write_whole

Action = Mapping[str, Any]
KEEP_THE_WHOLE_LOG = {"delta.enableExpiredLogCleanup": "false"}
STATE_TRANSACTION = "sdp-meta"
"""Each commit's Delta transaction names its state file, so rows and state change together or not at all."""
# Rows with deletion vectors are read through Delta. We write no checkpoint and clean no log, as the last four ask.
_RESPECTED = {
    *("changeDataFeed", "deletionVectors", "timestampNtz", "variantType", "variantType-preview"),
    *("v2Checkpoint", "checkpointProtection", "vacuumProtocolCheck", "domainMetadata"),
}
# For each feature, how the name of a table property, or of a column's metadata, starts when it is in use.
_SIGNS = {
    "appendOnly": "delta.appendOnly",
    "invariants": "delta.invariants",
    "checkConstraints": "delta.constraints.",
    "generatedColumns": "delta.generationExpression",
    "identityColumns": "delta.identity.",
    "allowColumnDefaults": "CURRENT_DEFAULT",
    "columnMapping": "delta.columnMapping.mode",
    "inCommitTimestamp": "delta.enableInCommitTimestamps",
    "typeWidening": "delta.typeChanges",
}
_IMPLIED_BY_WRITER_VERSION = {
    2: ("appendOnly", "invariants"),
    3: ("checkConstraints",),
    4: ("changeDataFeed", "generatedColumns"),
    5: ("columnMapping",),
    6: ("identityColumns",),
}
_LISTING = {"minReaderVersion": 3, "minWriterVersion": 7}


class DeltaLog:
    """The table as of the newest commit. `version` is -1 if there is none."""

    def __init__(self, table_folder: Path) -> None:
        self._folder = table_folder / "_delta_log"
        self.version = -1
        self.metadata: dict[str, Any] = {}
        self.protocol: dict[str, Any] = {}
        self.definitions: list[tuple[int, Action, Action]] = []
        """Each version that changed the protocol or the metadata, with both."""
        self.files: dict[str, Action] = {}
        """By their paths, decoded."""
        self.outside_files: set[str] = set()
        """Those of them that another writer added, or gave a deletion vector."""
        self.outside_change = -1
        """The last version in which another writer changed rows."""
        self.transactions: dict[str, int] = {}
        self.only_appends = True
        self.catch_up()

    @staticmethod
    def newest_commit_mark(table_folder: Path) -> str | None:
        """Text that changes with every commit to any Delta table, and when it is made anew."""
        newest = max((table_folder / "_delta_log").glob("*[0-9].json"), default=None)
        return f"{newest}@{newest.stat().st_mtime_ns}" if newest else None

    @property
    def size(self) -> int:
        return sum(file["size"] for file in self.files.values())

    def catch_up(self) -> None:
        while os.path.exists(commit := self._commit_file(self.version + 1)):
            self._apply(_actions_in(commit))

    def commits(self) -> Iterator[tuple[float, dict[str, list[Any]]]]:
        """From the first on: when each was made, and its actions by their kind."""
        for file in map(self._commit_file, range(self.version + 1)):
            yield file.stat().st_mtime, _by_kind(_actions_in(file))

    def commit(self, actions: list[Action]) -> None:
        try:
            write_whole(self._commit_file(self.version + 1), "\n".join(map(json.dumps, actions)) + "\n", exclusive=True)
        except FileExistsError as error:
            raise SdpMetaError(
                f"Another writer changed {self._folder.parent} during the update. Run it again."
            ) from error
        self._apply(actions)
        self._write_checksum()

    def _commit_file(self, version: int) -> Path:
        return self._folder / f"{version:020}.json"

    def _apply(self, actions: Sequence[Action]) -> None:
        """The actions of a commit have no order. A new deletion vector removes a path and adds it again."""
        self.version += 1
        by_kind = _by_kind(actions)
        removed, added = by_kind.get("remove", []), by_kind.get("add", [])
        transactions = {each["appId"]: each["version"] for each in by_kind.get("txn", ())}
        self.transactions |= transactions
        self.only_appends &= not removed
        for file in removed:
            if _vector(self.files.get(path := unquote(file["path"]), {})) == _vector(file):
                self.files.pop(path, None)
                self.outside_files.discard(path)
        self.files |= {unquote(file["path"]): file for file in added}
        if STATE_TRANSACTION not in transactions:
            self.outside_files |= {unquote(file["path"]) for file in added}
            if any(file.get("dataChange", True) for file in (*removed, *added)):
                self.outside_change = self.version
        if "metaData" in by_kind or "protocol" in by_kind:
            self.metadata = by_kind.get("metaData", [self.metadata])[-1]
            self.protocol = by_kind.get("protocol", [self.protocol])[-1]
            self.definitions.append((self.version, self.protocol, self.metadata))

    def _write_checksum(self) -> None:
        """Optional in Delta. With it, delta-spark learns the schema without a Spark job."""
        checksum = {
            "tableSizeBytes": self.size,
            "numFiles": len(self.files),
            "numMetadata": 1,
            "numProtocol": 1,
            "metadata": self.metadata,
            "protocol": self.protocol,
        }
        write_json(self._commit_file(self.version).with_suffix(".crc"), checksum)


def _actions_in(commit: Path) -> list[Action]:
    return [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]


def _by_kind(actions: Sequence[Action]) -> dict[str, list[Any]]:
    by_kind: dict[str, list[Any]] = {}
    for action in actions:
        for kind, body in action.items():
            by_kind.setdefault(kind, []).append(body)
    return by_kind


def _vector(file: Action) -> tuple[Any, Any]:
    """Delta knows a file by its path and this."""
    vector = file.get("deletionVector") or {}
    return vector.get("pathOrInlineDv"), vector.get("offset")


def unsupported_features(protocol: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[str]:
    """The table features that another writer has turned on, and that our commits do not respect.

    A protocol lists the features that a table may use, and older protocols imply them by their version. Delta lists
    several when it upgrades a table for one, so for those the metadata decides whether they are in use.
    """
    properties = metadata.get("configuration") or {}
    signs = [name for name, value in properties.items() if str(value).lower() not in ("false", "none")]
    signs += _column_metadata_names(json.loads(metadata.get("schemaString", "{}")))
    in_use = {name for name, start in _SIGNS.items() if any(sign.lower().startswith(start.lower()) for sign in signs)}
    listed = {*(protocol.get("readerFeatures") or ()), *(protocol.get("writerFeatures") or ())}
    too_new = [f"{name} {protocol[name]}" for name, newest in _LISTING.items() if protocol.get(name, 1) > newest]
    return sorted({*in_use, *too_new, *(listed - _RESPECTED - _SIGNS.keys())})


def protocol_with(current: Mapping[str, Any], type_features: set[str], *, change_feed: bool) -> dict[str, Any]:
    """The oldest protocol that serves, so that any reader opens the table. It never goes back."""
    reader, writer = current.get("minReaderVersion", 1), current.get("minWriterVersion", 2)
    if writer < _LISTING["minWriterVersion"] and not type_features:
        return {"minReaderVersion": reader, "minWriterVersion": max(writer, 4 if change_feed else 2)}
    implied = [name for version, names in _IMPLIED_BY_WRITER_VERSION.items() if version <= writer for name in names]
    for_writers = set(current.get("writerFeatures") or implied)
    if type_features <= for_writers and ("changeDataFeed" in for_writers or not change_feed):
        return dict(current)
    for_readers = {*(current.get("readerFeatures") or ()), *type_features} | (for_writers & {"columnMapping"})
    for_writers |= {*for_readers, "changeDataFeed"}
    return _LISTING | {"readerFeatures": sorted(for_readers), "writerFeatures": sorted(for_writers)}


def _column_metadata_names(part: Any) -> Iterator[str]:
    """At any depth of a schema's JSON."""
    if isinstance(part, dict):
        yield from part.get("metadata") or ()
        for inner in (*part.get("fields", ()), *map(part.get, ("type", "elementType", "keyType", "valueType"))):
            yield from _column_metadata_names(inner)
