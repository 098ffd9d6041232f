"""Checkpoints are kept by flow name, so a change to any name here makes live pipelines read their sources again."""

import pytest

from sdp_meta.plan import Naming
from tests.onboarding.estates import CDC, QUARANTINE, SNAPSHOTS, both, bronze, delta, plan_of, snapshots

BAD_ROWS = {"bronze_data_quality_expectations": {"expect_or_quarantine": {"bad": "id IS NULL"}}}


def flows(plan):
    return {table.declared: [flow.name for flow in table.flows] for table in plan.tables}


def views(plan):
    return [view.name for view in plan.views]


def test_plain_and_quarantine_tables_name_their_flows_and_keep_their_case():
    plan = plan_of(both(bronze_table="Orders", **QUARANTINE, **BAD_ROWS))
    assert flows(plan) == {
        name: [name] for name in ("lake.bronze.Orders", "lake.bronze.rejected", "lake.silver.orders")
    }
    assert views(plan) == ["lake_bronze_orders_bronze_inputview", "lake_silver_orders_silver_inputview"]
    assert [table.comment for table in plan.tables[:2]] == [
        "bronze dlt tablelake.bronze.Orders",
        "bronze dlt quarantine table lake.bronze.rejected",
    ]


@pytest.mark.parametrize(
    ("entry", "flow"),
    [
        (bronze(bronze_cdc_apply_changes=CDC), "lake.bronze.orders"),
        (bronze(bronze_cdc_apply_changes=CDC | {"flow_name": "Changes"}), "Changes"),
        (snapshots(bronze_apply_changes_from_snapshot=SNAPSHOTS), "lake.bronze.orders"),
    ],
)
def test_a_cdc_or_snapshot_flow_has_its_targets_name_unless_given_one(entry, flow):
    assert flows(plan_of(entry)) == {"lake.bronze.orders": [flow]}


def test_named_flows_and_sinks():
    feeds = CDC | {"flows": [delta("x.eu", name="Eu"), delta("x.us", name="us")]}
    sinks = [{"name": "Audit", "format": "DELTA", "options": {"tablename": "a.b.c"}}]
    plan = plan_of(
        both(bronze_append_flows=[delta("x.t", name="More")], bronze_sinks=sinks, silver_cdc_apply_changes_flows=feeds)
    )
    assert flows(plan) == {"lake.bronze.orders": ["lake.bronze.orders", "More"], "lake.silver.orders": ["Eu", "us"]}
    assert views(plan) == ["lake_bronze_orders_bronze_inputview", "More_view", "Eu_cdc_view", "us_cdc_view"]
    assert [(sink.name, sink.flow.name) for sink in plan.sinks] == [("audit", "audit_flow")]
    assert plan.tables[0].flows[1].comment == "append_flow=More for target=orders"


def test_legacy_publishing_uses_bare_names():
    plan = plan_of(bronze(bronze_table="Orders"), naming=Naming(schema="target", legacy_publishing=True))
    assert (flows(plan), views(plan)) == ({"Orders": ["Orders"]}, ["Orders_bronze_inputview"])
    assert plan.tables[0].name == "main.target.orders"


def test_a_catalog_and_a_schema_equal_a_two_part_database():
    assert plan_of(bronze(bronze_catalog="lake", bronze_database="bronze")) == plan_of(bronze())


def test_a_quarantine_table_takes_the_pipelines_catalog_and_not_its_tables():
    entry = bronze(bronze_catalog="lake", bronze_database="b", **QUARANTINE | {"bronze_database_quarantine": "q"})
    plan = plan_of(entry | BAD_ROWS, naming=Naming(catalog="own"))
    assert [(table.name, table.declared) for table in plan.tables][1] == ("own.q.rejected", "q.rejected")


def test_names_that_look_alike_stay_apart():
    entries = [
        bronze(data_flow_id=str(n), bronze_database=database, bronze_table=table, **BAD_ROWS)
        | {"bronze_database_quarantine": database, "bronze_quarantine_table": f"{table}_bad"}
        for n, (database, table) in enumerate([("c.a_b", "t"), ("c.a", "b_t"), ("c.eu", "orders"), ("c.us", "orders")])
    ]
    plan = plan_of(*entries)
    assert (len(set(flows(plan))), len(set(views(plan)))) == (8, 4)
    assert plan == plan_of(*reversed(entries))


def test_the_tables_that_strategies_and_checks_add():
    check = {"name": "matches", "against": "erp.orders"}
    plan = plan_of(snapshots(bronze_strategy={"type": "historize", "key": "id"}, bronze_variance_checks=[check]))
    assert [(table.name.removeprefix("lake.bronze."), table.role) for table in plan.tables] == [
        ("orders_history", "history"),
        ("orders", "main"),
        ("orders_matches", "check"),
        ("orders_matches_summary", "check_summary"),
    ]
