"""The three steps as a job takes them: the wheel's entry points, and a pipeline that reads the ledger itself."""

import pytest
from pyspark import cloudpickle

import sdp_meta
from sdp_meta.compat import DataflowPipeline
from sdp_meta.deliveries import SnapshotError
from sdp_meta.errors import SdpMetaError
from sdp_meta.flows.api import FlowError
from sdp_meta.flows.snapshots import SnapshotSources
from sdp_meta.local import PipelineError, UpdateOptions
from sdp_meta.validation.loading import load_plan
from tests.deploy.replay import call_task
from tests.snapshots.site import GOOD, SCD1, SCD2, Site, csv, feed, silver

pytestmark = pytest.mark.slow

LEDGER = "main.default._sdp_meta_deliveries"
REGIONS = "id,region,v"


class Job:
    def __init__(self, folder, *entries):
        self.site = Site(folder, *entries)
        self.conf = {"sdp_meta.onboarding": str(folder / "feeds.json"), "sdp_meta.deliveries": LEDGER}

    def task(self, name, *more):
        with self.site.warehouse() as warehouse:
            assert warehouse.spark
            settings = (f"--conf={key}={value}" for key, value in self.conf.items())
            call_task(name, "--catalog=main", "--schema=default", *settings, *more)

    def update(self, declare=sdp_meta.declare_pipeline, conf=None, **options):
        with self.site.warehouse() as warehouse:
            return warehouse.update(declare, UpdateOptions(conf=self.conf | (conf or {}), **options))

    def run(self, files=None, declare=sdp_meta.declare_pipeline):
        self.site.put(files or {})
        self.task("admit")
        self.task("finish", f"--update={'success' if self.update(declare).ok else 'failed'}")


def test_the_pipeline_takes_only_what_was_admitted_and_finish_fails_for_the_rest(tmp_path):
    job = Job(tmp_path, feed("t"))
    job.run()
    job.run({"t/v1.csv": csv("1,a")})
    job.site.put({"t/v2.csv": csv("1,b")})
    assert job.update().ok
    assert job.site.rows("t", "v") == [("a",)]

    job.task("admit")
    with pytest.raises(SdpMetaError, match=r"(?s)ended as upstream_failed.*lacks its newest delivery, version 2"):
        job.task("finish", "--update=upstream_failed")
    with pytest.raises(FlowError, match="in the time zone UTC, and this pipeline has Asia/Tokyo"):
        job.update(conf={"spark.sql.session.timeZone": "Asia/Tokyo"})

    job.site.put({"t/v2.csv": csv("1,swapped")})
    assert job.update().ok
    with pytest.raises(SdpMetaError, match="the table does not hold version 2"):
        job.task("finish", "--update=success")
    assert job.site.rows("t", "v") == [("a",)]

    job.run()
    with pytest.raises(SdpMetaError, match=r"main.bronze.t: version 3 .* is refused. It has no rows"):
        job.run({"t/v3.csv": csv("")})
    assert job.site.rows("t", "v, __END_AT") == [("a", 2), ("swapped", None)]


def test_a_staged_state_is_protected_and_a_refresh_without_the_tasks_makes_it_again(tmp_path):
    schema, masks = {"source_schema": "id INT, region STRING, v STRING"}, {"v": "main.default.hide"}
    job = Job(tmp_path, feed("t", schema, {"scope_by": ["region"]}, **GOOD, bronze_column_masks=masks))
    job.site.put({"t/v1.csv": csv("1,n,a 2,n,a 3,s,a", REGIONS), "t/v2.csv": csv("1,n,bad 4,n,a", REGIONS)})
    job.task("admit")
    (staged,) = (name for name in job.site.tables() if "staged" in name)
    with job.site.warehouse() as warehouse:
        assert "sdp_meta.policy.mask.v" in dict(warehouse.spark.sql(f"SHOW TBLPROPERTIES {staged}").collect())
        warehouse.spark.conf.set("sdp_meta.deliveries", LEDGER)
        (source,) = SnapshotSources.of(warehouse.spark, load_plan([tmp_path / "feeds.json"]).require()).feeds.values()
        rows, version = cloudpickle.loads(cloudpickle.dumps(source.versions()))(1)
        assert (rows.count(), version) == (3, 2)
    job.run()
    history = [(1, "a", 1, None), (2, "a", 1, 2), (3, "a", 1, None), (4, "a", 2, None)]
    assert job.site.rows("t") == history
    assert staged not in job.site.tables()

    refresh = {"conf": {"sdp_meta.allow_reset": "t"}, "full_refresh": True, "discard_history": True}
    assert job.update(**refresh).refreshed == ("main.bronze.t",)
    assert job.site.rows("t") == history
    job.site.put({"t/v1.csv": None})
    with pytest.raises(PipelineError, match=r"a full refresh needs version 1 .*--replay"):
        job.update(**refresh)
    job.task("admit", "--replay=t")
    assert job.update(**refresh).ok
    job.task("finish", "--update=success")
    assert job.site.rows("t") == [(4, "a", 2, None)]


def test_a_custom_transform_is_judged_in_the_pipeline_until_it_is_taken_away(tmp_path):
    def with_transform(spark):
        DataflowPipeline.invoke_dlt_pipeline(spark, "bronze", lambda rows, _: rows.selectExpr("id", "upper(v) AS v"))

    job = Job(tmp_path, feed("t", bronze_data_quality_expectations={"expect_or_drop": {"good": "upper(v) <> 'BAD'"}}))
    job.run({"t/v1.csv": csv("1,a 2,a")}, with_transform)
    job.run({"t/v2.csv": csv("1,b 2,a")}, with_transform)
    with pytest.raises(PipelineError, match="Keeping their last good rows needs the ledger"):
        job.run({"t/v3.csv": csv("1,bad 2,A")}, with_transform)
    with pytest.raises(SdpMetaError, match="Run again"):
        job.run()
    job.run()
    assert job.site.rows("t") == [("1", "A", 1, 2), ("1", "B", 2, None), ("2", "A", 1, None)]


def test_loaded_tables_are_adopted_and_their_past_is_not_judged(tmp_path):
    stamped = {"bronze_transforms": ["tests.snapshots.stamps:stamped"]}
    entries = [feed("two"), feed("one", bronze_apply_changes_from_snapshot=SCD1), feed("archived")]
    entries += [
        feed("stamped", **stamped, bronze_apply_changes_from_snapshot=SCD1),
        feed("view", bronze_strategy={"type": "truncate"}),
    ]
    entries.append(
        feed("quiet", **stamped, bronze_apply_changes_from_snapshot=SCD2 | {"track_history_column_list": "v"})
    )
    job, names = Job(tmp_path, *entries), [entry["bronze_table"] for entry in entries]
    job.site.put({f"{name}/v{version}.csv": csv(f"1,{version}") for name in names for version in (2, 3)})
    job.site.put({"quiet/v3.csv": csv("1,2")})
    assert job.update(conf={"sdp_meta.deliveries": ""}).ok
    job.site.put({f"{name}/v1.csv": "never,judged" for name in names})
    job.site.put({f"archived/v{version}.csv": None for version in (1, 2, 3)})
    commits = sorted((tmp_path / "warehouse/main/bronze").rglob("_delta_log/*.json"))

    job.run()
    assert sorted((tmp_path / "warehouse/main/bronze").rglob("_delta_log/*.json")) == commits
    job.run({f"{name}/v4.csv": csv("1,4") for name in names})
    assert [job.site.rows(name, "v") for name in ("one", "stamped", "view")] == [[("4",)]] * 3
    assert (
        job.site.rows("two") == job.site.rows("archived") == [("1", "2", 2, 3), ("1", "3", 3, 4), ("1", "4", 4, None)]
    )
    assert job.site.statuses("one") == [(str(version), "applied") for version in (1, 2, 3, 4)]


def test_without_the_ledger_scopes_are_refused_and_an_empty_feed_stops_no_other(tmp_path):
    job = Job(tmp_path, feed("t"), feed("empty"))
    job.site.put({"t/v1.csv": csv("1,a")})
    assert [flow.target for flow in job.update(conf={"sdp_meta.deliveries": ""}).flows] == ["main.bronze.t"]
    job.site.describe(feed("t", delivery={"scope_by": ["v"]}))
    with pytest.raises(SnapshotError, match="scope_by needs the ledger"):
        job.update(conf={"sdp_meta.deliveries": ""})


def test_a_pipeline_that_drops_undeclared_tables_leaves_out_none_that_exists(tmp_path):
    job = Job(tmp_path, feed("t", **silver("t")))
    job.run({"t/v1.csv": csv("1,a")})
    job.site.describe(feed("successor", **silver("t")))
    job.task("admit")
    with pytest.raises(FlowError, match=r"main\.silver\.t reads a feed that has had no snapshot yet"):
        job.update(conf={"pipelines.dropInactiveTables": "true"})


def test_a_ledger_of_a_later_format_is_refused(tmp_path):
    job = Job(tmp_path, feed("t"))
    job.task("admit")
    with job.site.warehouse() as warehouse:
        warehouse.spark.sql(f"UPDATE {LEDGER} SET format_version = 2")
    with pytest.raises(SdpMetaError, match="has format version 2"):
        job.task("admit")
