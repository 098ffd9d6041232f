"""The specs that a pipeline's settings choose, as rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from sdp_meta.compat.rows import BronzeDataflowSpec, SilverDataflowSpec
from sdp_meta.compat.selection import selected_rows

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["BronzeDataflowSpec", "DataflowSpecUtils", "SilverDataflowSpec"]


class DataflowSpecUtils:
    @staticmethod
    def get_bronze_dataflow_spec(spark: SparkSession) -> list[BronzeDataflowSpec]:
        return cast(list[BronzeDataflowSpec], selected_rows(spark, "bronze"))

    @staticmethod
    def get_silver_dataflow_spec(spark: SparkSession) -> list[SilverDataflowSpec]:
        return cast(list[SilverDataflowSpec], selected_rows(spark, "silver"))
