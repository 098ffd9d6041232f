"""Write one pipeline table, and merge row changes into it by rewriting only the files that they touch.

Spark writes Parquet into a staging folder. A commit moves the files into the table, writes the next state file, and
then adds one entry to the Delta log that names both. That entry is the only point at which anything takes effect.
A new table, and a full refresh, wait for the first commit, so a flow that fails leaves things as they were.
"""

import json
import shutil
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote as url_quote
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import struct
from pyspark.sql.types import BinaryType, LongType, StringType, StructField, StructType, TimestampType

from sdp_meta.changes.differences import CHANGE_TYPE, PLACE
from sdp_meta.local.internals.calls import row_count
from sdp_meta.local.layout import write_whole
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.computed import ComputedColumns
from sdp_meta.local.store.definition import TableDefinition, field_named, leaves, plain
from sdp_meta.local.store.delta_log import STATE_TRANSACTION, Action
from sdp_meta.local.store.parquet import WrittenFiles, observed, read_parquet, write_parquet
from sdp_meta.local.store.table import TableState, WarehouseTable
from sdp_meta.sql.guards import checked
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.sql.platform_columns import NULL_PARTITION, partition_value

# A reader in another process may be about to open an older one.
_STATE_FILES_KEPT = 3
_PLACE_TYPE = StructType().add("file", StringType()).add("row", LongType())


class TableWriter:
    def __init__(
        self, table: WarehouseTable, definition: TableDefinition, state: TableState, schema: StructType, staging: Path
    ) -> None:
        """A `state` of a new generation asks for a full refresh."""
        self.table = table
        self.definition = definition
        self.computed = ComputedColumns(definition.declared_schema)
        self.state = state.model_copy(update={"private": definition.private, "recorded": dict(definition.recorded)})
        self.schema = schema
        self.folder = table.state_folder / state.generation
        self._staging = staging
        self._committed = self.state.model_copy(deep=True)

    @property
    def files(self) -> list[str]:
        """The files whose rows stay unless a commit removes them."""
        return [] if self._is_refreshing else list(self.table.log.files)

    @property
    def partitions(self) -> list[str]:
        return self.definition.partitions_in(self.schema)

    @property
    def is_keyed(self) -> bool:
        """Known once a flow has prepared the table."""
        return bool(self.state.changes.settings)

    @property
    def has_outside_changes(self) -> bool:
        return not self._is_refreshing and self.table.log.outside_change > self.state.outside_change

    @property
    def facts(self) -> object:
        """All that decides, beside the rows, what is written and what is refused. It is JSON."""
        declared = self.definition.declared_schema
        return repr(self.definition), declared and declared.json(), self.schema.json()

    def note_outside_changes(self) -> None:
        self.state.outside_change = self.table.log.outside_change

    def read(self, spark: SparkSession) -> DataFrame:
        """A keyed table's rows, once `rewrite_stored_files` has made all its files our own."""
        return self.comparable(self.table.read_files(spark, self.files, self.schema))

    def comparable(self, stored: DataFrame) -> DataFrame:
        """Stored rows as `completed` gives new ones."""
        return self.computed.blanked(stored) if self.is_keyed else stored

    def completed(self, rows: DataFrame, given: StructType) -> DataFrame:
        """Rows that have the table's columns, of which the flow gave only some, with the values of the others."""
        return self.computed.completed(rows, given, is_keyed=self.is_keyed)

    def as_stored(self, rows: DataFrame) -> DataFrame:
        """The rows as they would be read back, which is how they must be compared with stored ones."""
        changed = {
            field.name: _as_partition_value(field)
            for field in rows.schema
            if field.name in self.partitions and isinstance(field.dataType, StringType | BinaryType)
        }
        columns = (f"{changed.get(name, quote(name))} AS {quote(name)}" for name in rows.columns)
        return rows.selectExpr(*columns) if changed else rows

    def grow(self, schema: StructType) -> None:
        self.computed.refuse_given_identities(schema)
        self.schema = self.definition.grown(self.schema, schema)

    def check(self) -> None:
        """Call it once every flow has had its say in the schema."""
        self.definition.check(self.schema)

    def check_computed_columns(self, spark: SparkSession) -> None:
        self.computed.check(spark, is_keyed=self.is_keyed)
        if partitions := [each.name for each in self.computed.identities if each.name in self.partitions]:
            raise PipelineError(
                f"[DELTA_IDENTITY_COLUMNS_PARTITION_NOT_SUPPORTED] The identity column {partitions[0]} cannot be a "
                "partition column."
            )
        before, now = self.state.computed_columns, self.computed.fixed(is_keyed=self.is_keyed)
        changed = sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
        if changed and self.files and self.definition.kind == "streaming table":
            raise PipelineError(
                f"The column {changed[0]} is not computed as it was for the stored rows. That needs a full refresh."
            )
        self.state.computed_columns = self._committed.computed_columns = now

    def scratch_folder(self) -> Path:
        return self._staging / uuid.uuid4().hex

    def stage(self, rows: DataFrame, **aggregates: str) -> WrittenFiles:
        """Write rows for the table. Their metrics are under "rows", with `count` among them."""
        self.check()
        used = self.state.identities_used
        identities = [each for each in self.computed.identities if field_named(rows.schema, each.name) is None]
        if identities:
            values = (f"{each.sql(used)} AS {quote(each.name)}" for each in identities)
            rows = rows.selectExpr("*", "monotonically_increasing_id() AS __row").selectExpr("*", *values)
        faults = self._faults()
        counts = {f"fault {number}": f"count_if({fault})" for number, fault in enumerate(faults)}
        rows = observed(self.as_stored(rows.to(self.schema)), "rows", count="count(1)", **counts, **aggregates)
        written = write_parquet(rows, self.scratch_folder(), partition_by=self.partitions)
        for name, message in zip(counts, faults.values(), strict=True):
            if written.metric("rows", name):
                raise PipelineError(message)
        if identities and self.definition.kind == "streaming table":  # A materialized view numbers its rows anew.
            self.state.identities_used += written.metric("rows", "count")
        return written

    def commit(
        self,
        operation: str,
        *,
        add: WrittenFiles | None = None,
        remove: Sequence[str] = (),
        feed: WrittenFiles | None = None,
    ) -> None:
        """Change rows, metadata and state together. If none of them changes, nothing is committed."""
        if self._is_refreshing:
            # A commit of its own, as on Databricks: a reader that skips change commits still gets the new rows.
            self._commit("TRUNCATE", self._removals(self.table.log.files), self._committed)
        actions = self._removals(remove)
        if add is not None and add.metric("rows", "count"):
            actions += self._additions("add", add, self.table.folder)
        if feed is not None and self.definition.has_change_feed:
            actions += self._additions("cdc", feed, self.table.folder / "_change_data")
        if actions or self._metadata_actions() or self.state != self.table.state:
            self._commit(operation, actions, self.state)
        self._committed = self.state.model_copy(deep=True)

    def roll_back(self) -> None:
        settings = self.state.changes.settings
        self.state = self._committed.model_copy(deep=True)
        self.state.changes.settings = settings

    def rewrite_stored_files(self, spark: SparkSession) -> None:
        """Write the same rows anew, if types have widened or if changes are to be merged into another writer's files.

        Delta's own type widening is a feature that other readers lack.
        """
        if not self.files or self.definition.kind == "materialized view":
            return
        types = dict(leaves(self.schema))
        is_widened = any(types[path] != stored for path, stored in leaves(plain(self.table.schema)))
        if not (is_widened or (self.table.log.outside_files and self.state.changes.settings)):
            return
        rewritten = self.stage(self.table.read(spark))
        actions = [*self._removals(self.files), *self._additions("add", rewritten, self.table.folder)]
        same_rows = [{kind: {**body, "dataChange": False}} for action in actions for kind, body in action.items()]
        self._commit("CHANGE COLUMN" if is_widened else "OPTIMIZE", list(same_rows), self._committed)

    @property
    def _is_refreshing(self) -> bool:
        return self.table.state is not None and self.table.state.generation != self.state.generation

    def _faults(self) -> dict[str, str]:
        """For each condition that no row may meet, the message."""
        faults = {}
        for name in self.definition.required_columns:
            faults[f"{quote(name)} IS NULL"] = (
                f"[DELTA_NOT_NULL_CONSTRAINT_VIOLATED] The column {name} is NOT NULL, and got a NULL."
            )
        for name, length in self.definition.longest_texts.items():
            faults[f"length(rtrim({quote(name)})) > {length}"] = (
                f"[DELTA_EXCEED_CHAR_VARCHAR_LIMIT] The column {name} holds {length} characters, and got more."
            )
        return faults

    def _commit(self, operation: str, actions: list[Action], state: TableState) -> None:
        table, version = self.table, self.table.log.version + 1
        write_whole(table.state_file(version), state.model_dump_json())
        information = {"timestamp": _now(), "operation": operation, "operationParameters": {}, "engineInfo": "sdp-meta"}
        transaction = {"appId": STATE_TRANSACTION, "version": version}
        table.log.commit([{"commitInfo": information}, *self._metadata_actions(), {"txn": transaction}, *actions])
        table.state, table.exists = state.model_copy(deep=True), True
        table.state_file(version - _STATE_FILES_KEPT).unlink(missing_ok=True)
        for folder in table.state_folder.iterdir():
            if folder.is_dir() and folder != self.folder:
                shutil.rmtree(folder)

    def _metadata_actions(self) -> list[Action]:
        log = self.table.log
        identity = {
            "id": log.metadata.get("id") or str(uuid.uuid4()),
            "createdTime": log.metadata.get("createdTime") or _now(),
        }
        metadata = {key: value for key, value in self.definition.metadata(self.schema).items() if value is not None}
        protocol = self.definition.protocol(self.schema, log.protocol)
        wanted = (("protocol", protocol, log.protocol), ("metaData", identity | metadata, log.metadata))
        return [{kind: new} for kind, new, old in wanted if new != old]

    def _removals(self, paths: Iterable[str]) -> list[Action]:
        common = {"deletionTimestamp": _now(), "dataChange": True, "extendedFileMetadata": True}
        files = (self.table.log.files[path] for path in paths)
        kept = ("path", "partitionValues", "size", "deletionVector")
        return [{"remove": {key: file[key] for key in kept if key in file} | common} for file in files]

    def _additions(self, kind: str, written: WrittenFiles, into: Path) -> list[Action]:
        actions: list[Action] = []
        for number, file in enumerate(written.files):
            partition = file.parent.relative_to(written.folder)
            # Names sort in the order of arrival, which settles ties downstream.
            name = f"part-{self.table.log.version + 1:010}-{number:05}-{uuid.uuid4().hex[:12]}.parquet"
            (into / partition).mkdir(parents=True, exist_ok=True)
            moved = file.rename(into / partition / name)
            action: dict[str, Any] = {
                "path": url_quote(moved.relative_to(self.table.folder).as_posix(), safe="/="),
                "partitionValues": dict(map(self._partition_value, partition.parts)),
                "size": moved.stat().st_size,
                "dataChange": kind == "add",
            }
            if kind == "add":
                # Other readers count a table's rows from these.
                rows = written.metric("rows", "count") if len(written.files) == 1 else row_count(moved)
                action |= {"modificationTime": _now(), "stats": json.dumps({"numRecords": rows})}
            actions.append({kind: action})
        return actions

    def _partition_value(self, folder: str) -> tuple[str, str | None]:
        column, value = map(unquote, folder.split("=", 1))
        if value == NULL_PARTITION:
            return column, None
        is_instant = isinstance(self.schema[column].dataType, TimestampType)
        return column, f"{value.replace(' ', 'T')}Z" if is_instant else value


def _as_partition_value(field: StructField) -> str:
    column = quote(field.name)
    message = f"The partition column {field.name} holds bytes that are not UTF-8, which Delta garbles. Use its hex."
    return checked(
        partition_value(column), fault=f"NOT is_valid_utf8(CAST({column} AS STRING))", message=sql_string(message)
    )


def _now() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class StagedChanges:
    """Changes that have been computed and can still be refused."""

    written: WrittenFiles
    upserted: int
    deleted: int
    is_rows: bool
    """Whether the files hold the table's rows, and not changes to them."""


def placed_rows(spark: SparkSession, writer: TableWriter, files: list[str]) -> DataFrame:
    """The rows of these files, each with its PLACE, to compare with new ones."""
    return writer.comparable(_placed(spark, writer, files))


def _placed(spark: SparkSession, writer: TableWriter, files: list[str]) -> DataFrame:
    rows = writer.table.read_files(spark, files, writer.schema)
    if not files:
        return rows.selectExpr("*", f"CAST(NULL AS {_PLACE_TYPE.simpleString()}) AS {PLACE}")
    metadata = rows.metadataColumn("_metadata")
    return rows.select(
        "*", struct(metadata["file_name"].alias("file"), metadata["row_index"].alias("row")).alias(PLACE)
    )


def stage_changes(writer: TableWriter, changes: DataFrame) -> StagedChanges:
    if writer.is_keyed and writer.computed.generated:
        changes = writer.as_stored(writer.computed.regenerated(changes))
    if not writer.files:
        written = writer.stage(changes)
        return StagedChanges(written, written.metric("rows", "count"), 0, is_rows=True)
    counted = observed(
        changes,
        "changes",
        upserted=f"count_if({CHANGE_TYPE} IN ('insert', 'update_postimage'))",
        deleted=f"count_if({CHANGE_TYPE} = 'delete')",
        files=f"collect_set({PLACE}.file)",
    )
    written = write_parquet(counted, writer.scratch_folder(), partition_by=writer.partitions)
    return StagedChanges(written, written.metric("changes", "upserted"), written.metric("changes", "deleted"), False)


def commit_changes(spark: SparkSession, writer: TableWriter, staged: StagedChanges) -> None:
    """Inserts alone are an append, which a stream can read. The staged changes become the change feed's files."""
    written = staged.written
    if staged.is_rows or not (staged.upserted or staged.deleted):
        writer.commit("MERGE", add=written if staged.is_rows else None)
        return
    schema = StructType(list(writer.schema)).add(CHANGE_TYPE, StringType()).add(PLACE, _PLACE_TYPE)
    changes = read_parquet(
        spark, written.files, schema, partitioned_under=written.folder if writer.partitions else None
    )
    names = set(written.metric("changes", "files") or ())
    touched = [path for path in writer.files if PurePosixPath(path).name in names]
    rows = changes.where(f"{PLACE} IS NULL").drop(CHANGE_TYPE, PLACE)
    if touched:
        leaving = changes.select(PLACE).where(f"{PLACE} IS NOT NULL")
        staying = _placed(spark, writer, touched).join(leaving, PLACE, "left_anti").drop(PLACE)
        rows = staying.union(rows).coalesce(len(touched))
    writer.commit("MERGE", add=writer.stage(rows), remove=touched, feed=written if touched else None)
