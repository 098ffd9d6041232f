from dataclasses import dataclass
from typing import Annotated, NewType
from xml.etree import ElementTree

import polars as pl
import pytest
from pyspark.sql import DataFrame, SparkSession

from sdp_meta.contracts import (
    Context,
    Pipeline,
    PipelineExecutionError,
    Project,
    Schema,
    Strict,
    WiringError,
    side_effect,
    transform,
)
from tests.contracts.shop import Address, Item

Frame = pl.DataFrame
Shop = NewType("Shop", str)


@dataclass
class Sale:
    sku: str
    quantity: int
    city: str


@dataclass
class Settings:
    shop: Shop
    written: list


@transform
def read(shop: Annotated[Shop, Context()]) -> Annotated[Frame, Strict(Sale)]:
    return Schema(Sale).create_dataframe([Sale("x", 2, shop), Sale("y", 3, shop)], Frame)


@transform
def count(items: Annotated[Frame, Project(Item)]) -> int:
    return items["quantity"].sum()


@transform
def places(sales: Annotated[Frame, Strict(Sale)]) -> Annotated[Frame, Project(Address)]:
    return sales.head(1)


@side_effect
def write(total: int, where: Annotated[Frame, Strict(Address)], settings: Annotated[Settings, Context()]) -> None:
    settings.written.append((where["city"][0], total))


@transform
def add(left: int, right: int) -> int:
    return left + right


@pytest.fixture
def pipeline():
    return Pipeline(Settings)


@pytest.fixture
def steps(pipeline):
    # Added downstream first, so that the order of the run must come from the wiring.
    writing, counting, placing, reading = map(pipeline.add_step, (write, count, places, read))
    reading >> [counting, placing] >> writing
    return reading, counting, placing, writing


def test_steps_connect_by_structure_and_run_upstream_first(pipeline, steps):
    settings = Settings("Oslo", [])
    result = pipeline.run(settings)
    assert settings.written == [("Oslo", 5)]
    assert (set(result), result["count"]) == ({"read", "count", "places"}, 5)
    assert result.get_one_input("count").columns == ["sku", "quantity", "city"]
    origins = {name: each.origin for name, each in result.step_invocations["write"].inputs.items()}
    assert origins == {"total": "step", "where": "step", "settings": "context"}


def test_a_test_replaces_the_reader_and_sees_what_the_writer_would_get(pipeline, steps):
    @transform
    def fixture() -> Annotated[Frame, Strict(Sale)]:
        return Schema(Sale).create_dataframe([Sale("z", 9, "Rome")], Frame)

    settings = Settings("Oslo", [])
    result = pipeline.run(settings, transform_overrides={"read": fixture}, include_side_effects=False)
    assert (settings.written, result.get_input("write", "total")) == ([], 9)


def test_every_problem_of_a_run_is_raised_before_any_step(pipeline, steps):
    pipeline.add_step(count, name="unfed")
    with pytest.raises(WiringError) as raised:
        pipeline.run("Oslo", transform_overrides={"raed": read, "places": count, "count": write})
    for problem in (
        "Nothing feeds 'items' of step 'unfed', which takes Project(Item)",
        "There is no step 'raed' to override. Did you mean 'read'?",
        "The override of 'places' has the inputs ['items'], not ['sales']",
        "The override of 'places' gives int, not Project(Address)",
        "The override of 'count' asks for more context",
        "The override of 'count' is a side effect",
        "The context must be Settings, not str",
    ):
        assert problem in str(raised.value)


def test_a_misfit_names_both_steps_and_every_field(pipeline):
    with pytest.raises(WiringError) as raised:
        pipeline.add_step(places) >> pipeline.add_step(count)
    assert str(raised.value).splitlines() == [
        "Step 'places' gives Project(Address), and cannot feed 'count':",
        "  - 'items' takes Project(Item):",
        "    - sku is missing (expected String). Add it, or remove it from the model.",
        "    - quantity is missing (expected Int64). Add it, or remove it from the model.",
    ]


def test_a_tie_is_settled_by_name_and_a_cycle_is_refused(pipeline, steps):
    counting, first, second = steps[1], pipeline.add_step(add), pipeline.add_step(add, name="again")
    with pytest.raises(WiringError, match="left, right fit equally"):
        counting >> first
    pipeline.connect(counting, first, param="left")
    pipeline.connect(first, second, param="left")
    with pytest.raises(WiringError, match="closes the cycle"):
        second >> first
    pipeline.connect(counting, first, param="right")
    second << counting
    second << counting
    assert pipeline.run(Settings("Oslo", []))["again"] == 15


def test_wrong_wiring_is_refused_where_it_is_written(pipeline, steps):
    reading, counting, _, writing = steps
    mistakes = {
        "is not a transform": lambda: pipeline.add_step(len),
        "'read' is taken": lambda: pipeline.add_step(read),
        "no annotation on 'x'": lambda: pipeline.add_step(transform(lambda x: None)),
        "context does not provide": lambda: Pipeline().add_step(read),
        "is not a step": lambda: reading >> count,
        "another pipeline": lambda: reading >> Pipeline().add_step(count),
        "returns None": lambda: writing >> counting,
        "already fed by 'read'": lambda: pipeline.add_step(read, name="other") >> counting,
        "Did you mean 'total'": lambda: pipeline.connect(reading, writing, param="totl"),
        "takes the class of its context": lambda: Pipeline(Settings("Oslo", [])),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(WiringError, match=message):
            mistake()


def test_a_failure_names_its_step_and_keeps_its_cause(pipeline, steps):
    with pytest.raises(PipelineExecutionError, match=r"Step 'write' failed\. AttributeError") as raised:
        pipeline.run(Settings("Oslo", None))
    assert (raised.value.step, type(raised.value.__cause__)) == ("write", AttributeError)


def test_the_session_is_a_context_of_its_own(spark):
    @transform
    def cities(session: Annotated[SparkSession, Context()]) -> Annotated[DataFrame, Strict(Address)]:
        return session.sql("SELECT 'Oslo' AS city")

    pipeline = Pipeline(SparkSession)
    step = pipeline.add_step(cities)
    assert pipeline.run(spark)["cities"].first().city == "Oslo"
    with pytest.raises(WiringError, match="takes a Polars DataFrame, not a Spark DataFrame"):
        step >> pipeline.add_step(count)


def test_the_picture_shows_the_steps_with_their_contracts(pipeline, steps):
    texts = {text.strip() for text in ElementTree.fromstring(pipeline.to_svg()).itertext()}
    assert {"read", "items: Project(Item)", "→ Strict(Sale)", "shop: Shop (context)", "total"} <= texts
    assert pipeline.to_mermaid().count("-->") == 4
