"""Where a warehouse keeps each thing, and the version of that arrangement."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.table_name import Namespace, TableName, checked_part

FORMAT_VERSION = 1


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state = self.root / "_state"
        self.lock = self.state / "lock"
        self.event_log = self.state / "event_log"
        self.sinks = self.state / "sinks"
        self.staging = self.state / "staging"

    def open(self) -> None:
        """Start an empty warehouse, or check that this release can read the one that is there."""
        marker = self.state / "format.json"
        if not marker.is_file():
            write_json(marker, {"format_version": FORMAT_VERSION})
        if (found := read_json(marker).get("format_version")) != FORMAT_VERSION:
            raise SdpMetaError(
                f"The warehouse {self.root} has format version {found}, and this sdp-meta reads version "
                f"{FORMAT_VERSION}. Upgrade sdp-meta; nothing was changed."
            )

    def schema(self, namespace: Namespace) -> Path:
        return self.root / namespace.catalog / namespace.schema

    def table(self, name: TableName) -> Path:
        return self.root.joinpath(*name.parts)

    def table_state(self, name: TableName) -> Path:
        return self.state.joinpath("tables", *name.parts)

    def sink(self, name: str) -> Path:
        return self.sinks / checked_part(name)

    def definitions(self, namespace: Namespace) -> Path:
        """The folder of a schema's views and functions."""
        return self.state / "catalog" / namespace.catalog / namespace.schema

    def has_table(self, name: TableName) -> bool:
        return any((self.table(name) / "_delta_log").glob("*.json"))

    def namespaces(self) -> list[Namespace]:
        folders = (folder.relative_to(self.root) for folder in self.root.glob("*/*") if folder.is_dir())
        return sorted(Namespace(*f.parts) for f in folders if f.parts[0] != "_state" and not set(str(f)) & set(". "))

    def tables(self) -> list[TableName]:
        names = (
            TableName(namespace, log.parent.name)
            for namespace in self.namespaces()
            for log in self.schema(namespace).glob("*/_delta_log")
        )
        return sorted(filter(self.has_table, names))


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise SdpMetaError(f"{file} is damaged: {error}") from error


def write_json(file: Path, value: object) -> None:
    write_whole(file, json.dumps(value))


def write_whole(file: Path, text: str, *, exclusive: bool = False) -> None:
    """Write a file so that no reader, and no crash, sees a part of it. An exclusive write never replaces one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid.uuid4().hex}.tmp")
    draft.write_text(text, encoding="utf-8")
    try:
        (os.link if exclusive else os.replace)(draft, file)
    finally:
        draft.unlink(missing_ok=True)
