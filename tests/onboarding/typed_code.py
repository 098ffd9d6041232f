"""What a user's package would hold."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pyspark.sql import DataFrame

from sdp_meta.contracts import Project, Strict, transform


@dataclass
class Raw:
    name: str
    amt: float


@dataclass
class Priced:
    name: str
    price: float


@dataclass
class Order:
    id: int
    op: Literal["I", "U"]
    amt: float | None


@transform
def priced(raw: Annotated[DataFrame, Project(Raw)]) -> Annotated[DataFrame, Strict(Priced)]:
    return raw.withColumnRenamed("amt", "price")


@transform
def rounded(raw: Annotated[DataFrame, Strict(Raw)]) -> Annotated[DataFrame, Strict(Raw)]:
    return raw.selectExpr("name", "round(amt) AS amt")
