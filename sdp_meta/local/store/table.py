"""A table in the warehouse as it is stored now, with what its pipeline remembers of it between updates."""

import json
import uuid
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdp_meta.local.layout import TableName, WarehouseLayout, read_json
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.delta_log import STATE_TRANSACTION, DeltaLog, unsupported_features
from sdp_meta.local.store.parquet import read_parquet
from sdp_meta.sql.names import quote

TableKind = Literal["streaming table", "materialized view"]
SCD_TYPE, KIND_OF_FLOW = "SCD type", "kind of flow"


class FlowState(BaseModel):
    last_batch: int = -1
    ran_once: bool = False
    is_complete: bool = False
    """Whether each batch is the whole result, and replaces the table."""


class ChangeState(BaseModel):
    """For the target of flows that change stored rows: CDC, snapshots and replacements."""

    settings: dict[str, str] = {}
    """What cannot change without a full refresh."""
    event_files: list[str] = []
    batches: int = 0
    has_partial_updates: bool = False
    has_truncates: bool = False
    has_restated_keys: bool = False
    snapshot_version: tuple[str, str] | None = None
    """The last snapshot's version: its Python type and its text, or "sql" and an expression."""
    version_column: str | None = None
    """The name and type of what a WITH VERSION query gives."""


class TableState(BaseModel):
    """A new field, here or in its parts, needs a default that suits older files."""

    kind: TableKind
    generation: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Names the folder of checkpoints and events. A full refresh starts a new one."""
    private: bool = False
    flows: dict[str, FlowState] = {}
    changes: ChangeState = Field(default_factory=ChangeState)
    content_hash: str | None = None
    """Of a materialized view's rows, so that an unchanged one is not committed again."""
    outside_change: int = -1
    """The last commit by another writer that the events, or the content hash, take account of."""
    recorded: dict[str, Any] = {}
    """Declared settings that change no rows locally: clustering, storage properties, row filters and masks."""

    computed_columns: dict[str, str] = {}
    """How the stored rows got their generated values."""
    identities_used: int = 0
    """How many rows have been given an identity."""

    copies_protected_table: bool = False

    @property
    def is_protected(self) -> bool:
        """Whether it has masks or a row filter, or has been given rows that had."""
        return self.copies_protected_table or not self.recorded.keys().isdisjoint(("masks", "row_filter"))

    def flow(self, name: str) -> FlowState:
        return self.flows.setdefault(name, FlowState())


class WarehouseTable:
    def __init__(self, layout: WarehouseLayout, name: TableName) -> None:
        self.name = name
        self.folder = layout.table(name)
        self.state_folder = layout.table_state(name)
        self.log = DeltaLog(self.folder)
        self.exists = layout.has_table(name)
        number = self.log.transactions.get(STATE_TRANSACTION)
        # A table that no pipeline made has no state.
        self.state = None if number is None else TableState.model_validate(read_json(self.state_file(number)))

    def state_file(self, number: int) -> Path:
        return self.state_folder / f"state-{number}.json"

    @property
    def schema(self) -> StructType:
        return StructType.fromJson(json.loads(self.log.metadata["schemaString"]))

    @property
    def partition_columns(self) -> list[str]:
        return list(self.log.metadata.get("partitionColumns") or ())

    @property
    def size(self) -> int:
        return self.log.size

    def read(self, spark: SparkSession) -> DataFrame:
        """Delta takes a second to open a table. Only our own files are known to lie in their partitions' folders."""
        log = self.log
        needs_delta = (
            self.partition_columns or ":" in path or log.files[path].get("deletionVector") for path in log.outside_files
        )
        if log.version < 0 or any(needs_delta) or unsupported_features(log.protocol, log.metadata):
            return spark.read.format("delta").load(str(self.folder))
        return self.read_files(spark, self.log.files, self.schema)

    def require_writable(self) -> None:
        """Refuse a pipeline's table that another writer has taken beyond what our commits respect."""
        if self.exists and self.log.version < 0 and self.state_folder.is_dir():
            raise PipelineError(
                f"Another writer has cleaned up the Delta log of {self.name}, and the local store needs every commit. "
                f"Nothing was changed. Move {self.folder} out of the warehouse, and the next update builds the table "
                "anew from what its sources still hold."
            )
        if self.state is None or not (features := unsupported_features(self.log.protocol, self.log.metadata)):
            return
        last_sound = max(
            next_version - 1
            for (_, *definition), (next_version, _, _) in pairwise(self.log.definitions)
            if not unsupported_features(*definition)
        )
        raise PipelineError(
            f"Another writer has turned on {', '.join(features)} for {self.name}, which the local store cannot write. "
            "Run in a Spark session of your own:\n"
            "  SET spark.databricks.delta.restore.protocolDowngradeAllowed = true;\n"
            f"  RESTORE TABLE {quote('delta', str(self.folder))} TO VERSION AS OF {last_sound};\n"
            "That undoes it, and every later write. This update changed nothing."
        )

    def read_files(self, spark: SparkSession, paths: Iterable[str], schema: StructType) -> DataFrame:
        files = [self.folder / path for path in paths]
        return read_parquet(spark, files, schema, partitioned_under=self.folder if self.partition_columns else None)
