"""The empty files by which an operator skips a refused version or lets it through."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sdp_meta.flows.snapshots.naming import Version, label
from sdp_meta.flows.snapshots.storage import exists

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Action = Literal["skip", "allow"]
_PURPOSES = {"skip": "To skip this version", "allow": "To apply it as it is"}


@dataclass(frozen=True)
class Markers:
    """A marker names one table and one version, so that a forgotten one does no harm."""

    folder: str
    table: str

    def is_set(self, spark: SparkSession, version: Version, action: Action) -> bool:
        return exists(spark, self._path(version, action))

    def instruction(self, version: Version, action: Action) -> str:
        return f"{_PURPOSES[action]}, create the empty file {self._path(version, action)}"

    def _path(self, version: Version, action: Action) -> str:
        table = re.sub(r"[^\w.-]", "_", self.table.lower().replace("`", ""))
        return f"{self.folder.rstrip('/')}/{table}.{label(version)}.{action}"
