"""A flow is spared its work only where that work could change nothing: no row, no count and no failure."""

import json
import os
from dataclasses import replace
from types import SimpleNamespace

import pytest
from pyspark.sql import functions as F

from sdp_meta.local import UpdateOptions, Warehouse
from sdp_meta.local.store.writer import TableWriter
from tests.local.pipelines import commits, flow, json_stream, land, land_text, rows, spark_jobs, succeeded

pytestmark = [pytest.mark.spark, pytest.mark.slow]

ANSI, ZONE = "spark.sql.ansi.enabled", "spark.sql.session.timeZone"
DAY = "to_json(struct(DATE'2025-01-02' d), map('dateFormat', '{}'))"
LAG = "(SELECT max(v) FROM (SELECT id, lag(nullif(id, 1)) {} OVER (ORDER BY id) v FROM range(3)) WHERE id = 2)"
# Each query before and after an edit, and its value then. Spark prints several of the pairs alike.
EDITED = {
    "quotes": ("concat('a, b', 'c')", "concat('a', 'b, c')", "ab, c"),
    "null_text": ("coalesce('null', 'x')", "coalesce(string(null), 'x')", "x"),
    "option": (DAY.format("y"), DAY.format("d"), '{"d":"2"}'),
    "nulls": (LAG.format(""), LAG.format("IGNORE NULLS"), 0),
    "patterns": ("'a' LIKE ANY ('a, b')", "'a' LIKE ANY ('a', 'b')", True),
    "inline_rows": ("(SELECT max(v) FROM VALUES (1) t(v))", "(SELECT max(v) FROM VALUES (2) t(v))", 2),
}
ALWAYS = {
    "clock": "year(current_date()) > 0",
    "clock_as_text": "to_timestamp('now') IS NOT NULL",
    "clock_in_subquery": "(SELECT max(unix_timestamp()) > 0 FROM range(1))",
    "clock_in_function": "year(today()) > 0",
    "random": "rand(1) < 2",
    "sample": "(SELECT count(*) FROM still TABLESAMPLE (50 PERCENT))",
    "encrypted": "length(aes_encrypt('a', '0123456789abcdef'))",
}
NOW_FAILING = {"overflow", "required", "rule", "strict", "built_early", "bad_option", "function_body"}
RESTING = ["stable", "changes", "copy", "latest"]


def pipeline(folder, *, edited):
    def declare(spark):
        import dlt

        def view(name, sql, **more):
            dlt.materialized_view(lambda: spark.sql(sql), name=name, **more)

        dlt.table(lambda: json_stream(spark, folder / "still", "id INT"), name="changes")
        dlt.table(lambda: dlt.read_stream("changes"), name="copy")
        dlt.create_streaming_table("latest")
        dlt.apply_changes("latest", "changes", ["id"], "id")

        @dlt.materialized_view
        @dlt.expect_or_drop("small", "id < 2")
        def stable():
            sql = "WITH c AS (SELECT id FROM latest) SELECT id FROM c WHERE id IN (SELECT id FROM still)"
            return spark.sql(sql).withColumn("more", F.transform(F.array("id"), lambda each: each + 1))

        for name, versions in EDITED.items():
            view(name, f"SELECT {versions[edited]} AS v")
        for name, value in ALWAYS.items():
            view(name, f"SELECT {value} AS v")
        answer = F.udf(lambda: (folder / "answer.txt").read_text(), useArrow=False)
        dlt.materialized_view(lambda: spark.range(1).select(answer().alias("v")), name="python")

        dlt.table(lambda: json_stream(spark, folder / "landing", "id INT"), name="landed")
        dlt.table(lambda: dlt.read_stream("landed"), name="landed_copy")
        view("of_table", "SELECT count(*) AS v FROM landed_copy")
        view("of_outside_table", "SELECT (SELECT count(*) FROM outside) AS v")
        view("of_function", "SELECT answer() AS v")
        view("function_body", "SELECT number('x' || id) AS v FROM range(1)")
        view("of_view", "SELECT v FROM stored_view")
        view("of_setting", "SELECT string(timestamp_seconds(0)) AS v", spark_conf={ZONE: ("UTC", "+01:00")[edited]})
        dlt.materialized_view(lambda: spark.read.schema("v INT").json(str(folder / "file.json")), name="of_file")
        for name in ("emptied", "refreshed", "damaged_note"):
            view(name, "SELECT 1 AS v")

        view("overflow", f"SELECT {('try_add(id, m)', 'id + m')[edited]} v FROM range(2), (SELECT {2**63 - 1} m)")
        view("required", "SELECT int(NULL) AS v", schema=("v INT", "v INT NOT NULL")[edited])
        dlt.materialized_view(dlt.expect_or_fail("big", f"id >= {int(edited)}")(lambda: spark.range(1)), name="rule")
        dlt.view(
            lambda: spark.sql("SELECT int('x' || id) v FROM range(1)"), name="cast", spark_conf={ANSI: str(edited)}
        )
        view("strict", "SELECT * FROM cast")
        spark.conf.set(ANSI, edited)
        early = spark.sql("SELECT int('x' || id) AS v FROM range(1)")
        spark.conf.set(ANSI, True)
        dlt.materialized_view(lambda: early, name="built_early")
        options = {"versionAsOf": "0"} if edited else {}
        dlt.table(lambda: spark.readStream.options(**options).table("changes"), name="bad_option")

    return declare


def update(warehouse, declare, **options):
    """With the views that were computed, and how many jobs and commits that took."""
    computed, stage = set(), TableWriter.stage

    def noting(writer, *args, **kwargs):
        computed.add(writer.table.name.table)
        return stage(writer, *args, **kwargs)

    jobs, committed = spark_jobs(warehouse.spark), len(commits(warehouse))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TableWriter, "stage", noting)
        result = warehouse.update(declare, UpdateOptions(**options))
    jobs, committed = spark_jobs(warehouse.spark) - jobs, len(commits(warehouse)) - committed
    return SimpleNamespace(result=result, computed=computed, jobs=jobs, commits=committed)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("not changed")
    land(folder / "still", {"id": 1}, {"id": 2})
    land(folder / "landing", {"id": 1})
    file = land(folder, {"v": 1}, name="file.json")
    land_text(folder, "answer.txt", "old")
    with Warehouse(folder / "warehouse") as warehouse:
        sql = warehouse.spark.sql
        sql("CREATE TABLE still AS SELECT id FROM range(1, 3)")
        sql("CREATE TABLE outside (id INT)")
        sql("CREATE FUNCTION answer() RETURN 1")
        sql("CREATE FUNCTION today() RETURN current_date()")
        sql("CREATE FUNCTION number(text STRING) RETURN try_cast(text AS INT)")
        sql("CREATE VIEW stored_view AS SELECT 1 AS v")
        first = update(warehouse, pipeline(folder, edited=False))
        succeeded(first.result)
    # Another session numbers its schemas, views and columns differently.
    with Warehouse(folder / "warehouse") as warehouse:
        sql, calls = warehouse.spark.sql, []
        resting = update(warehouse, pipeline(folder, edited=False), select=RESTING)
        events = max((warehouse.path / "_state/event_log").iterdir()).read_text()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("sdp_meta.local.engine.streams.Stream.run", lambda *_: calls.append(1))
            again = update(warehouse, pipeline(folder, edited=False))
        land(folder / "landing", {"id": 2})
        land_text(folder, "answer.txt", "new")
        times = file.stat()
        os.utime(land(folder, {"v": 2}, name="file.json"), ns=(times.st_atime_ns, times.st_mtime_ns))
        sql("INSERT INTO outside VALUES (1)")
        sql("CREATE OR REPLACE FUNCTION answer() RETURN 2")
        sql("CREATE OR REPLACE FUNCTION number(text STRING) RETURN cast(text AS INT)")
        sql("CREATE OR REPLACE VIEW stored_view AS SELECT 2 AS v")
        other = warehouse.spark.newSession()
        other.sql(f"DELETE FROM delta.`{warehouse.path}/main/default/emptied`")
        next(warehouse.path.glob("_state/tables/main/default/damaged_note/*/flows/*/computed.json")).write_text("{")
        edited = update(warehouse, pipeline(folder, edited=True), full_refresh_tables=["refreshed"])
        repeated = update(warehouse, pipeline(folder, edited=True), select=sorted(NOW_FAILING))
        yield SimpleNamespace(**locals())


def test_with_nothing_new_there_is_no_spark_job_and_no_commit(story):
    succeeded(story.resting.result)
    assert (story.resting.jobs, story.resting.commits) == (0, 0)


def test_an_idle_stream_is_not_built_again(story):
    assert story.calls == []


def test_a_view_that_rests_reports_what_computing_it_would(story):
    first, rested = (replace(flow(each.result, "stable"), seconds=0) for each in (story.first, story.resting))
    assert rested == first
    assert (rested.rows_written, rested.rows_dropped, rested.rules[0].failed) == (1, 1, 1)
    plans = [each for each in map(json.loads, story.events.splitlines()) if each["event_type"].startswith("planning")]
    assert [each["message"] for each in plans] == [
        "Flow 'main.default.stable' has been planned to be executed as NO_OP."
    ]


def test_only_what_cannot_be_known_is_computed_again(story):
    succeeded(story.again.result)
    assert story.again.computed == {*ALWAYS, "python", "patterns", "inline_rows", "built_early"}


def test_every_change_reaches_its_view(story):
    expected = {name: versions[2] for name, versions in EDITED.items()}
    expected |= {"python": "new", "of_table": 2, "of_outside_table": 1, "of_function": 2, "of_view": 2, "of_file": 2}
    expected |= {"of_setting": "1970-01-01 01:00:00", "emptied": 1, "refreshed": 1, "damaged_note": 1}
    assert {name: rows(story.warehouse, name) for name in expected} == {k: [(v,)] for k, v in expected.items()}
    assert {"refreshed", "damaged_note"} <= story.edited.computed
    assert story.edited.computed.isdisjoint(RESTING)


@pytest.mark.parametrize("attempt", ["edited", "repeated"])
def test_an_edit_that_fails_does_so_each_time(story, attempt):
    failed = {each.target for each in getattr(story, attempt).result.flows if each.status == "FAILED"}
    assert failed == {f"main.default.{name}" for name in NOW_FAILING}


def test_an_update_reads_its_sources_as_a_new_session_would(warehouse, tmp_path):
    def read(folder):
        return warehouse.spark.read.schema("v INT").json(str(tmp_path / folder))

    def declare(spark):
        import dlt

        dlt.materialized_view(lambda: read("lookup").cache(), name="cached_by_the_flow")
        dlt.materialized_view(lambda: read("other"), name="cached_by_the_caller")
        dlt.materialized_view(lambda: spark.table("external"), name="listed")

    for folder in ("lookup", "other", "table"):
        land(tmp_path / folder, {"v": 1})
    warehouse.spark.sql(f"CREATE TABLE external (v INT) USING json LOCATION '{tmp_path / 'table'}'")
    succeeded(warehouse.update(declare))
    assert read("other").cache().count() == 1
    for folder in ("lookup", "other", "table"):
        land(tmp_path / folder, {"v": 2})
    assert read("lookup").count() == 2
    succeeded(warehouse.update(declare))
    names = ("cached_by_the_flow", "cached_by_the_caller", "listed")
    assert {name: rows(warehouse, name) for name in names} == {name: [(1,), (2,)] for name in names}


def test_a_view_follows_its_readers_groups_and_its_masks(warehouse):
    def declare(spark):
        import dlt

        dlt.materialized_view(lambda: spark.sql("SELECT 'secret' AS v"), name="masked", schema="v STRING MASK hide")
        dlt.materialized_view(lambda: dlt.read("masked"), name="seen")

    def seen_by(groups, instead):
        warehouse.spark.sql(f"CREATE OR REPLACE FUNCTION hide(v STRING) RETURN IF(is_member('hr'), v, '{instead}')")
        with warehouse.as_member_of(groups):
            succeeded(warehouse.update(declare))
        return rows(warehouse, "seen")[0][0]

    assert [seen_by("hr", "*"), seen_by("sales", "*"), seen_by("sales", "#")] == ["secret", "*", "#"]
