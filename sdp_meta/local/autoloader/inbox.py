"""What an Auto Loader remembers, and the folder of links that Spark streams from.

Each new file gets a number, and a link at `inbox/<number>/<name>`. So Spark sees only files that have been inspected,
a file that is overwritten can be a new one, and a warehouse can move. Spark's checkpoint decides what has been read:
a link is recorded before it is made, and stays until its stream has ended well.
"""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel
from pyspark.sql.types import StructType

from sdp_meta.local.autoloader.listing import SourceFile
from sdp_meta.local.layout import read_json, write_whole


class Delivery(BaseModel):
    number: int
    modified: int
    layout: str | None = None
    """Names the file's own columns, in `Memory.layouts`."""


class Memory(BaseModel):
    source: str
    columns: str | None = None
    """The inferred schema, as JSON, before hints."""
    partition_columns: list[str] = []
    layouts: dict[str, str] = {}
    read: dict[str, int] = {}
    """Files that are done with, and when each had been modified."""
    waiting: dict[str, Delivery] = {}
    deliveries: int = 0


def schema_from(text: str) -> StructType:
    return StructType.fromJson(json.loads(text))


class Inbox:
    def __init__(self, folder: Path, source: str) -> None:
        self._file = folder / "memory.json"
        self.links = folder / "inbox"
        self.is_new = not self._file.is_file()
        self.memory = Memory(source=source) if self.is_new else Memory.model_validate(read_json(self._file))

    def unread(self, files: Sequence[SourceFile], *, allow_overwrites: bool) -> list[SourceFile]:
        read = self.memory.read
        return [
            file for file in files if file.name not in read or (allow_overwrites and read[file.name] != file.modified)
        ]

    def deliver(self, source: Path, files: Sequence[SourceFile], layouts: dict[str, str]) -> None:
        """Make these the files that wait. One that waited before keeps its number, so it is never read twice."""
        memory, before = self.memory, self.memory.waiting
        memory.waiting = {}
        for file in files:
            if file.name not in before:
                memory.deliveries += 1
            number = before[file.name].number if file.name in before else memory.deliveries
            memory.waiting[file.name] = Delivery(number=number, modified=file.modified, layout=layouts.get(file.name))
        if files or before or self.is_new:
            self._save()
        self._empty()
        for name, delivery in memory.waiting.items():
            link = self.links / f"{delivery.number:012}" / name
            link.parent.mkdir(parents=True)
            link.symlink_to(source / name)

    def acknowledge(self) -> None:
        if self.memory.waiting:
            self.memory.read |= {name: delivery.modified for name, delivery in self.memory.waiting.items()}
            self.memory.waiting = {}
            self._save()
            self._empty()

    def _save(self) -> None:
        write_whole(self._file, self.memory.model_dump_json())

    def _empty(self) -> None:
        shutil.rmtree(self.links, ignore_errors=True)
        self.links.mkdir(parents=True)
