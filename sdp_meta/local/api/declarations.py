"""What a pipeline's code declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql.types import StructType

from sdp_meta.local.results import Action
from sdp_meta.local.store.state import TableKind
from sdp_meta.local.table_name import TableName

QueryFunction = Callable[[], DataFrame]
Expression = str | Column


@dataclass(frozen=True)
class Expectation:
    name: str
    constraint: Expression
    action: Action


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    name: TableName
    kind: TableKind | None
    """None if it follows from the query: a stream makes a streaming table."""
    comment: str | None
    spark_conf: Mapping[str, str]
    properties: Mapping[str, str]
    partition_columns: Sequence[str]
    cluster_by: Sequence[str]
    cluster_by_auto: bool
    schema: str | StructType | None
    row_filter: str | None
    private: bool
    expectations: list[Expectation]


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    name: str
    function: QueryFunction
    spark_conf: Mapping[str, str]
    expectations: list[Expectation]


@dataclass(frozen=True, kw_only=True, eq=False)
class Sink:
    name: str
    format: str
    options: Mapping[str, str] = field(default_factory=dict)
    function: Callable[[DataFrame, int], object] | None = None


Target = Table | Sink


@dataclass(frozen=True, kw_only=True, eq=False)
class Flow:
    name: str
    target: str
    once: bool = False
    spark_conf: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class QueryFlow(Flow):
    function: QueryFunction
    defines_table: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class KeyedFlow(Flow):
    keys: Sequence[str]
    scd_type: Literal[1, 2]
    tracked: Sequence[str]
    untracked: Sequence[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class CdcFlow(KeyedFlow):
    source: str
    sequence_by: Expression
    where: Expression | None
    deletes: Expression | None
    truncates: Expression | None
    columns: Sequence[str]
    except_columns: Sequence[str]
    ignore_nulls: bool
    ignore_nulls_in: Sequence[str]
    ignore_nulls_except: Sequence[str]
    columns_to_update: Expression | None


@dataclass(frozen=True, kw_only=True, eq=False)
class SnapshotFlow(KeyedFlow):
    source: str | Callable[[Any], Any]
