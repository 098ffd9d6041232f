"""The four modes, on Spark and on Polars, eager and lazy."""

import pickle
from dataclasses import dataclass, make_dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated

import polars as pl
import pytest
from pydantic import Field, create_model
from pyspark.sql import DataFrame

from sdp_meta.contracts import (
    ContractError,
    Project,
    ProjectCast,
    Schema,
    SchemaCoercionError,
    SqlType,
    Strict,
    transform,
)
from tests.contracts.shop import EVERYTHING, Address, Everything, Item, Order


@dataclass
class WideAddress:
    zip: str
    city: str


@dataclass
class TextItem:
    quantity: str
    sku: str
    note: str


@dataclass
class RawOrder:
    items: list[TextItem]
    address: WideAddress | None
    id: int
    source: str


RAW = [RawOrder([TextItem("2", "x", "n"), None], WideAddress("01", "Oslo"), 1, "web"), RawOrder(None, None, 2, "web")]


@pytest.fixture(params=["spark", "eager", "lazy"])
def frame_of(request):
    maker = {"eager": pl.DataFrame, "lazy": pl.LazyFrame}.get(request.param) or request.getfixturevalue("spark")
    return lambda *instances: Schema(type(instances[0])).create_dataframe(instances, maker)


def rows(frame):
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().to_dicts()
    return [row.asDict(recursive=True) for row in frame.collect()]


def test_instances_become_a_frame_that_fits_their_model(frame_of):
    frame = frame_of(EVERYTHING)
    assert Schema(Everything).coerce_dataframe(frame) is frame
    (row,) = rows(frame)
    assert row.pop("homes") in ({"main": {"city": "Oslo"}}, [{"key": "main", "value": {"city": "Oslo"}}])
    assert row == {name: getattr(EVERYTHING, name) for name in row} | {
        "token": "00000000-0000-0000-0000-000000000001",
        "tier": "gold",
        "tags": ["a", "b"],
        "orders": [{"id": 1, "address": None, "items": [{"sku": "x", "quantity": 2}]}],
    }


@pytest.mark.parametrize(
    ("mode", "additional"),
    [
        ("strict", ["address.zip", "items[].note", "source"]),
        ("project_top_level", ["address.zip", "items[].note"]),
        ("project", []),
    ],
)
def test_every_violation_is_listed_by_path(frame_of, mode, additional):
    @dataclass
    class Wanted(Order):
        sources: str | None = None

    with pytest.raises(SchemaCoercionError) as raised:
        Schema(Wanted).coerce_dataframe(frame_of(*RAW), mode=mode)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.mode == mode
    assert [(each.kind, each.path) for each in error.violations] == [
        ("missing", "sources"),
        *(("additional", path) for path in additional),
        ("type_mismatch", "items[].quantity"),
    ]
    assert "Did you mean 'source'?" in str(error)


def test_project_cast_reshapes_at_every_depth_and_null_stays_null(frame_of):
    frame = Schema(Order).coerce_dataframe(frame_of(*RAW), mode="project_cast")
    assert Schema(Order).coerce_dataframe(frame) is frame
    assert [list(row.items()) for row in rows(frame)] == [
        [("id", 1), ("address", {"city": "Oslo"}), ("items", [{"sku": "x", "quantity": 2}, None])],
        [("id", 2), ("address", None), ("items", None)],
    ]


def test_strict_takes_any_order_and_project_gives_the_models(frame_of):
    frame = frame_of(make_dataclass("Swapped", [("quantity", int), ("sku", str)])(1, "x"))
    assert Schema(Item).coerce_dataframe(frame) is frame
    assert list(rows(Schema(Item).coerce_dataframe(frame, mode="project_top_level"))[0]) == ["sku", "quantity"]


def test_text_is_cast_alike_in_both_libraries(frame_of):
    price = Annotated[Decimal, SqlType("decimal(5,2)")]
    types = {"day": date, "moment": datetime, "flag": bool, "price": price, "ratio": float, "counts": dict[int, int]}
    raw = make_dataclass("Raw", [(name, dict[str, str] if name == "counts" else str) for name in types])
    frame = frame_of(raw("2024-02-29", "2024-02-29 12:30:00", " Yes", "1.50", "1e3", {"1": "2"}))
    typed = Schema(make_dataclass("Typed", types.items())).coerce_dataframe(frame, mode="project_cast")
    (row,) = rows(typed)
    assert row.pop("counts") in ({1: 2}, [{"key": 1, "value": 2}])
    assert row.pop("moment").minute == 30
    assert row == {"day": date(2024, 2, 29), "flag": True, "price": Decimal("1.50"), "ratio": 1000.0}


def test_a_value_that_cannot_be_cast_is_an_error_and_no_null(frame_of):
    with pytest.raises(Exception, match="many"):
        rows(Schema(Item).coerce_dataframe(frame_of(TextItem("many", "x", "")), mode="project_cast"))


def test_a_cast_that_does_not_exist_is_refused_by_schema(frame_of):
    frame = frame_of(make_dataclass("Odd", [("sku", str), ("quantity", Address)])("x", Address("Oslo")))
    with pytest.raises(SchemaCoercionError, match="No cast does that"):
        Schema(Item).coerce_dataframe(frame, mode="project_cast")


def test_no_instances_make_an_empty_frame(spark):
    for maker in (spark, pl.DataFrame):
        assert rows(Schema(Order).coerce_dataframe(Schema(Order).create_dataframe([], maker))) == []
    with pytest.raises(ContractError, match="Instance 0 is a dict, not a Order"):
        Schema(Order).create_dataframe([{}], spark)


def test_any_column_name_is_only_a_name(frame_of):
    names = ["a.b", "it's", "tick`", "Display Name", "select"]

    def model(kind):
        fields = {f"f{n}": (kind, Field(alias=name)) for n, name in enumerate(names)}
        return create_model("Outer", inner=(create_model("Inner", **fields), ...), **fields)

    values = dict.fromkeys(names, "1")
    frame = Schema(model(int)).coerce_dataframe(frame_of(model(str)(inner=values, **values)), mode="project_cast")
    assert rows(frame) == [{"inner": dict.fromkeys(names, 1), **dict.fromkeys(names, 1)}]


def test_a_column_that_a_join_left_twice_is_a_violation(spark):
    with pytest.raises(SchemaCoercionError, match="city occurs more than once"):
        Schema(Address).coerce_dataframe(spark.sql("SELECT 'a' AS city, 'b' AS city"), mode="project")


def test_a_stream_is_checked_by_its_schema_alone(spark):
    @transform
    def doubled(items: Annotated[DataFrame, ProjectCast(Item)]) -> Annotated[DataFrame, Project(Item)]:
        return items.selectExpr("2 * quantity AS quantity", "sku", "1 AS scratch")

    stream = spark.readStream.format("rate").load()
    result = doubled(stream.selectExpr("timestamp AS sku", "int(value) AS quantity"))
    assert (result.isStreaming, result.dtypes) == (True, [("sku", "string"), ("quantity", "bigint")])
    with pytest.raises(SchemaCoercionError, match=r"Parameter 'items' of doubled does not fit ProjectCast\(Item\)"):
        doubled(stream)


def test_a_frame_of_the_wrong_kind_is_refused(spark):
    @transform
    def lazy(items: Annotated[pl.LazyFrame, Strict(Item)]) -> None: ...

    with pytest.raises(ContractError, match="must be a Polars LazyFrame, not a Polars DataFrame"):
        lazy(pl.DataFrame())
    with pytest.raises(ContractError, match="not a Spark DataFrame"):
        lazy(spark.range(1))
