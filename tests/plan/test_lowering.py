from sdp_meta.flows.lowering import lower
from sdp_meta.flows.queries import Queries
from sdp_meta.flows.terms import SPARK, F
from tests.onboarding.estates import CDC, both, plan_of


def test_a_plan_is_lowered_to_calls_that_hold_only_what_is_set():
    entry = both(
        bronze_data_quality_expectations={"expect_or_fail": {"known": "id > 0"}},
        silver_cdc_apply_changes=CDC | {"apply_as_deletes": "op = 'D'", "flow_name": "changes"},
    )
    plan = plan_of(entry)
    cdc = {
        "source": "lake_silver_orders_silver_inputview",
        "sequence_by": F.call("col", "ts"),
        "apply_as_deletes": F.call("expr", "op = 'D'"),
        "name": "changes",
        "target": "lake.silver.orders",
        "keys": ["id"],
        "stored_as_scd_type": "1",
    }
    view, table = (
        "lake_bronze_orders_bronze_inputview",
        {"name": "lake.bronze.orders", "comment": plan.tables[0].comment},
    )
    calls = lower(Queries(plan))
    assert [(call.function, call.arguments, call.expectations) for call in calls] == [
        ("view", {"name": view}, {}),
        ("view", {"name": "lake_silver_orders_silver_inputview"}, {}),
        ("table", table, {"expect_all_or_fail": {"known": "id > 0"}}),
        ("create_streaming_table", {"name": "lake.silver.orders"}, {}),
        ("create_auto_cdc_flow", cdc, {}),
    ]
    assert [call.rows for call in calls[2:]] == [SPARK.get("readStream").call("table", view), None, None]
