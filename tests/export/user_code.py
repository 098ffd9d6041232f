"""A contract and transforms, as a team has them."""

from dataclasses import dataclass
from typing import Annotated

from pyspark.sql import DataFrame, SparkSession

from sdp_meta.contracts import Context, transform


@dataclass
class Reading:
    id: int
    v: int


@transform
def doubled(rows: DataFrame) -> DataFrame:
    return rows.selectExpr("id", "ts * 2 AS twice")


@transform
def labelled(rows: DataFrame, labels: DataFrame) -> DataFrame:
    return rows.join(labels, "id", "left")


@transform
def with_one(rows: DataFrame, spark: Annotated[SparkSession, Context]) -> DataFrame:
    return rows.crossJoin(spark.range(1, 2).toDF("one"))
