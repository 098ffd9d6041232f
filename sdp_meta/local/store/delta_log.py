"""The Delta log of a table that a pipeline owns, read and written as JSON.

delta-spark replays a log as Spark jobs, at about a second per commit. Here Spark only writes Parquet, and a commit
is one small file. `deltalake` could do that too, but it cannot commit change-feed files. The tables stay plain Delta.
They turn log clean-up off, so the JSON commits are always complete, whoever else writes to them.
"""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.layout import write_json, write_whole

Action = Mapping[str, Any]
KEEP_THE_WHOLE_LOG = {"delta.enableExpiredLogCleanup": "false"}


class DeltaLog:
    """The table as of the newest commit. `version` is -1 if there is none."""

    def __init__(self, table_folder: Path) -> None:
        self._folder = table_folder / "_delta_log"
        self.version = -1
        self.metadata: dict[str, Any] = {}
        self.protocol: dict[str, Any] = {}
        self.files: dict[str, Action] = {}
        self.transactions: dict[str, int] = {}
        self.only_appends = True
        self.catch_up()

    @staticmethod
    def newest_commit_mark(table_folder: Path) -> str | None:
        """Text that changes with every commit to any Delta table, and when it is made anew."""
        newest = max((table_folder / "_delta_log").glob("*[0-9].json"), default=None)
        return f"{newest}@{newest.stat().st_mtime_ns}" if newest else None

    def catch_up(self) -> None:
        while os.path.exists(commit := self._commit_file(self.version + 1)):
            self._apply(json.loads(line) for line in commit.read_bytes().splitlines() if line.strip())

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

    def _apply(self, actions: Iterable[Action]) -> None:
        self.version += 1
        for action in actions:
            if add := action.get("add"):
                self.files[add["path"]] = add
            elif remove := action.get("remove"):
                self.files.pop(remove["path"], None)
                self.only_appends = False
            elif transaction := action.get("txn"):
                self.transactions[transaction["appId"]] = transaction["version"]
            self.metadata = action.get("metaData", self.metadata)
            self.protocol = action.get("protocol", self.protocol)

    def _write_checksum(self) -> None:
        """Optional in Delta. With it, delta-spark learns the schema without a Spark job."""
        checksum = {
            "tableSizeBytes": sum(file["size"] for file in self.files.values()),
            "numFiles": len(self.files),
            "numMetadata": 1,
            "numProtocol": 1,
            "metadata": self.metadata,
            "protocol": self.protocol,
        }
        write_json(self._commit_file(self.version).with_suffix(".crc"), checksum)
