"""Where lowering writes a table's schema out by itself, it is the one that Spark works out."""

from unittest import mock

import pytest

from sdp_meta.flows import known_columns
from sdp_meta.flows.api import FlowError
from sdp_meta.flows.evaluating import Evaluator
from sdp_meta.flows.lowering import blamed_on
from sdp_meta.flows.queries import Queries
from sdp_meta.flows.schemas import EmptyFrames
from tests.compare.entries import plan_of
from tests.flows.estate import bronze, files, quarantine, silver, table

COLUMNS = "id bigint comment 'It\\'s', V string, ts date, `a b` struct<`x y`: array<decimal(4,1)> comment 'c'>"
MASKED = {"column_masks": {"v": "lab.sec.hide"}, "column_comments": {"V": "${{text}}"}}
CDC = {"keys": ["id"], "sequence_by": "ts", "scd_type": 2}
FEED = {"delta.enableChangeDataFeed": "true"}
SOURCE = files("a", COLUMNS, options={"cloudFiles.rescuedDataColumn": "rest"})
MOVED = {"quality_engine": "lakeflow", "data_quality_expectations": {"expect_or_quarantine": {"ok": "id > 0"}}}
SELECT = ["V", "id AS key", "cast(ts AS TIMESTAMP) AS at", "CAST(id AS decimal(10, 2)) AS amount"]


def schema_of(spark, plan, table):
    with blamed_on(table):
        lowered = EmptyFrames(Queries(plan)).annotated_schema(table)
        return lowered, Evaluator(spark).value(lowered)


def test_a_schema_that_is_written_out_is_sparks(spark):
    more = [{"name": "more", **files("b", "V string, id bigint comment 'It\\'s', extra map<string, int>")}]
    plan = plan_of(
        [
            bronze("a", SOURCE, append_flows=more, table_properties=FEED, **MOVED, **quarantine("a"), **MASKED),
            bronze("b", SOURCE, cdc_apply_changes=CDC | {"except_column_list": ["REST"]}, **MASKED),
            bronze("c", SOURCE, cdc_apply_changes=CDC | {"sequence_by": "id", "column_list": ["v", "id"]}, **MASKED),
            bronze("d", table("lab.bronze.a", readChangeFeed="true"), **MASKED),
            silver("e", "a", transformation={"select_exp": SELECT}, **MASKED),
            silver("f", "a", transformation={"select_exp": ["*", "V AS again"]}, **MASKED),
        ]
    )
    for each in plan.tables:
        written, _ = schema_of(spark, plan, each)
        with mock.patch.object(known_columns, "declared", return_value=None):
            term, worked_out = schema_of(spark, plan, each)
        assert (written, isinstance(term, str)) == (worked_out, False)


def test_spark_works_out_the_rest_and_no_mask_is_dropped(spark):
    def schema(*selected):
        entry = silver("b", "a", transformation={"select_exp": list(selected)}, column_masks={"v": "lab.sec.hide"})
        plan = plan_of([bronze("a", files("a", "id int not null, v string")), entry])
        return schema_of(spark, plan, plan.tables[1])[1]

    assert schema("id", "struct(1 AS n) AS v") == "id int, v struct<n: int> MASK lab.sec.hide"
    with pytest.raises(FlowError, match="no column 'v' to comment on or to mask"):
        schema("id + 1 AS id")
