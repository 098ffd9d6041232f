"""A table in the warehouse, as it is stored now."""

import json
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdp_meta.local.layout import Layout, read_json
from sdp_meta.local.store.delta_log import DeltaLog
from sdp_meta.local.store.parquet import read_parquet
from sdp_meta.local.store.state import TableState
from sdp_meta.local.table_name import TableName

STATE_TRANSACTION = "sdp-meta"
"""Each commit's Delta transaction names its state file, so rows and state change together or not at all."""


class StoredTable:
    def __init__(self, layout: Layout, name: TableName) -> None:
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
        return list(self.log.metadata["partitionColumns"])

    @property
    def size(self) -> int:
        return sum(file["size"] for file in self.log.files.values())

    def read(self, spark: SparkSession) -> DataFrame:
        if self.state is None:
            return spark.read.format("delta").load(str(self.folder))
        return self.read_files(spark, self.log.files, self.schema)

    def read_files(self, spark: SparkSession, paths: Iterable[str], schema: StructType) -> DataFrame:
        files = [self.folder / unquote(path) for path in paths]
        return read_parquet(spark, files, schema, partitioned_under=self.folder if self.is_partitioned else None)

    @property
    def is_partitioned(self) -> bool:
        return bool(self.log.metadata.get("partitionColumns"))
