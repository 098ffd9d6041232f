"""A pipeline's `configuration`, which Spark holds among its own settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdp_meta.errors import SdpMetaError, is_spark_error
from sdp_meta.plan import Naming
from sdp_meta.spec.values import LAYERS, Layer

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LAYER_CHOICES: dict[str, tuple[Layer, ...]] = {"bronze": ("bronze",), "silver": ("silver",), "bronze_silver": LAYERS}


def layers_of(choice: str) -> tuple[Layer, ...]:
    if (layers := _LAYER_CHOICES.get(str(choice).strip().lower())) is None:
        raise SdpMetaError(f"The layer '{choice}' is not one of {', '.join(_LAYER_CHOICES)}.")
    return layers


@dataclass(frozen=True)
class Settings:
    spark: SparkSession

    def raw(self, key: str) -> str | None:
        try:
            return self.spark.conf.get(key, None)
        except Exception as error:
            # Serverless raises this for a key that is not set, in spite of the default.
            if is_spark_error(error) and "CONFIG_NOT_AVAILABLE" in str(error):
                return None
            raise

    def text(self, key: str) -> str | None:
        return (self.raw(key) or "").strip() or None

    def items(self, key: str) -> list[str]:
        items = (item.strip().strip("'\"") for item in (self.text(key) or "").split(","))
        return [item for item in items if item]

    @property
    def variables(self) -> Mapping[str, str]:
        return _Variables(self)

    @property
    def naming(self) -> Naming:
        """Databricks sets these, and the original's table names follow from them."""
        catalog, schema = self.text("pipelines.catalog"), self.text("pipelines.schema")
        has_unity_catalog = (self.text("spark.databricks.unityCatalog.enabled") or "").lower() == "true"
        return Naming(
            catalog=catalog or "hive_metastore",
            schema=schema or self.text("pipelines.target") or "default",
            legacy_publishing=schema is None,
            unity_catalog=has_unity_catalog,
        )


class _Variables(Mapping[str, str]):
    """Serverless does not list its settings, so each variable is looked up when a file asks for it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._asked: dict[str, str | None] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self._asked:
            self._asked[name] = self._settings.raw(f"sdp_meta.var.{name}")
        if (value := self._asked[name]) is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name for name, value in self._asked.items() if value is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True
