"""A pipeline's `configuration`, which Spark holds among its own settings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdp_meta.errors import is_spark_error
from sdp_meta.plan import Naming
from sdp_meta.sql.names import HIVE_METASTORE

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Configuration(ABC):
    @abstractmethod
    def raw(self, key: str) -> str | None: ...

    def text(self, key: str) -> str | None:
        return (self.raw(key) or "").strip() or None

    def is_on(self, key: str) -> bool:
        return (self.text(key) or "").lower() == "true"

    def items(self, key: str) -> list[str]:
        items = (item.strip().strip("'\"") for item in (self.text(key) or "").split(","))
        return [item for item in items if item]

    @property
    def naming(self) -> Naming:
        """Databricks sets these, and the original's table names follow from them."""
        catalog, schema = self.text("pipelines.catalog") or HIVE_METASTORE, self.text("pipelines.schema")
        return Naming(
            catalog=catalog,
            schema=schema or self.text("pipelines.target") or "default",
            legacy_publishing=schema is None,
            # Serverless can hide spark.databricks.unityCatalog.enabled.
            unity_catalog=catalog.lower() != HIVE_METASTORE,
        )


@dataclass(frozen=True)
class GivenSettings(Configuration):
    given: Mapping[str, str]

    def raw(self, key: str) -> str | None:
        return self.given.get(key)


@dataclass(frozen=True)
class SparkSettings(Configuration):
    spark: SparkSession
    given: Mapping[str, str] | None = None
    """In place of the session's: a task is told the pipeline's settings, and serverless would not let it set them."""

    def raw(self, key: str) -> str | None:
        if self.given is not None:
            return self.given.get(key)
        try:
            return self.spark.conf.get(key, None)
        except Exception as error:
            # Serverless raises this for a key that is not set, in spite of the default.
            if is_spark_error(error) and "CONFIG_NOT_AVAILABLE" in str(error):
                return None
            raise
