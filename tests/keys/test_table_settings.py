"""`private` and `refresh_policy`."""

import json

import pytest

from sdp_meta.flows.lowering import lower
from sdp_meta.flows.queries import Queries
from sdp_meta.local import PipelineError
from sdp_meta.plan.lineage import lineage
from sdp_meta.testing import LocalPipeline
from tests.compare.entries import REFRESH, REVIEW, changes, verdicts
from tests.migrations.chains import chain
from tests.onboarding.estates import CDC, SNAPSHOTS, assert_finds, both, bronze, delta, findings, plan_of, snapshots

PRIVATE = {"bronze_private": True}
GOLD = {"gold_database": "lake.gold", "gold_table": "total", "gold_sql": "SELECT count(*) AS n FROM lake.bronze.orders"}
READER = bronze(data_flow_id="2", bronze_table="copy", bronze_reader_options=None, **delta("lake.bronze.orders"))


def arguments(entry, name):
    calls = [call for call in lower(Queries(plan_of(entry))) if name in call.arguments]
    return [(call.function, call.arguments["name"], call.arguments[name]) for call in calls]


def test_only_the_entrys_own_tables_are_private():
    checked = bronze(bronze_cdc_apply_changes=CDC, bronze_table_checks={"unique": ["id"]}, **PRIVATE)
    assert arguments(checked, "private") == [("create_streaming_table", "lake.bronze.orders", True)]
    assert "private" in next(node for node in lineage(plan_of(checked)).nodes if node.title == "orders").lines


def test_behind_historize_both_tables_are_private_and_the_view_has_the_policy():
    strategy = {"type": "historize", "key": ["id"]}
    entry = both(silver_strategy=strategy, silver_private=True, silver_refresh_policy="Incremental_Strict")
    assert [name for _, name, _ in arguments(entry, "private")] == ["lake.silver.orders_history", "lake.silver.orders"]
    assert arguments(entry, "refresh_policy") == [("materialized_view", "lake.silver.orders", "incremental_strict")]


@pytest.mark.parametrize(
    ("entry", "text"),
    [
        (bronze(bronze_table_tags={"a": "b"}, **PRIVATE), "bronze_table_tags"),
        (bronze(bronze_column_tags={"id": {"a": "b"}}, **PRIVATE), "bronze_column_tags"),
        (bronze(bronze_grants={"select": ["analysts"]}, **PRIVATE), "bronze_grants"),
        (bronze(paused=True, **PRIVATE), "cannot be paused"),
        (snapshots(bronze_apply_changes_from_snapshot=SNAPSHOTS, **PRIVATE), "admit and finish"),
        (bronze(bronze_refresh_policy="full"), "is a streaming table"),
        (snapshots(bronze_strategy={"type": "truncate"}, bronze_refresh_policy="incremental"), "Use auto or full"),
    ],
)
def test_what_the_keys_cannot_go_with(entry, text):
    assert_finds(entry, "error", "conflicting-keys", text)


def test_only_its_own_pipeline_reads_a_private_table():
    outsider = READER | {"data_flow_group": "other"}
    assert [(each.code, each.entry) for each in findings(bronze(**PRIVATE), outsider)] == [("private-table", "2")]
    assert findings(bronze(**PRIVATE), READER) == ()
    assert findings(bronze(**PRIVATE), outsider | {"accept_findings": ["private-table"]}) == ()


def test_a_migration_cannot_read_a_private_table(tmp_path):
    chain(tmp_path / "after_pipeline", a="CREATE VIEW v AS SELECT id FROM lake.bronze.orders")
    assert findings(bronze(), migrations_dir=tmp_path) == ()
    assert_finds(bronze(**PRIVATE), "error", "pipeline-table", "Remove bronze_private", migrations_dir=tmp_path)


def test_tags_pass_through_a_private_table_to_the_next_one():
    entry = both(bronze_column_tags={"name": {"pii": "name"}}, silver_private=True, **GOLD)
    assert_finds(entry | {"gold_sql": "SELECT name FROM lake.silver.orders"}, "warning", "untagged-copy", "gold.total")


def test_a_table_that_is_published_shows_more_and_starts_anew():
    before = bronze(gold_private=True, **GOLD, **PRIVATE)
    assert verdicts(changes(before, bronze(**GOLD))) == {"lake.bronze.orders": REFRESH, "lake.gold.total": REVIEW}


@pytest.mark.slow
def test_a_private_table_feeds_its_pipeline_and_is_published_by_a_refresh(tmp_path):
    def opened(**keys):
        entry = bronze(
            bronze_reader_options={"cloudFiles.format": "json"}, gold_refresh_policy="incremental", **GOLD, **keys
        )
        (file := tmp_path / "onboarding.json").write_text(json.dumps([entry]))
        return LocalPipeline(file, folder=tmp_path / "test", project=tmp_path)

    with opened(**PRIVATE) as pipeline:
        pipeline.land("orders", [{"id": 1}])
        pipeline.run()
        pipeline.assert_rows("total", [{"n": 1}])
    with opened() as pipeline:
        with pytest.raises(PipelineError, match="no longer private"):
            pipeline.run()
        pipeline.run(full_refresh=True)
        pipeline.assert_rows("total", [{"n": 1}])


@pytest.mark.spark
@pytest.mark.parametrize(
    ("function", "policy", "fault"),
    [("materialized_view", "sometimes", "is one of auto, "), ("table", "full", "Only materialized_view")],
)
def test_the_shim_refuses_a_wrong_policy(sdp_pipeline, function, policy, fault):
    def declare(spark):
        import dlt

        getattr(dlt, function)(name="t", refresh_policy=policy)(lambda: spark.range(1))

    with pytest.raises(PipelineError, match=fault):
        sdp_pipeline(declare).run()
