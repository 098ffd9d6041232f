"""Delta's table features, which another writer may turn on: those that our commits respect, and the rest.

A protocol lists the features that a table may use, and older protocols imply them by their version. Delta lists
several when it upgrades a table for one, so for those the metadata decides whether they are in use.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

# Rows with deletion vectors are read through Delta. We write no checkpoint and delete no file, as the last four ask.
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


def unsupported_features(protocol: Mapping[str, Any], metadata: Mapping[str, Any]) -> list[str]:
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
