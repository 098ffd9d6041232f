"""Each private part of Spark that the shim uses, by itself, so that an upgrade fails at its cause."""

import logging
import os

import pytest
from delta.tables import DeltaTable
from pyspark import SparkContext
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdp_meta.local import jvm, tuning
from sdp_meta.local.internals import calls, gateway, patching, writer_hooks
from sdp_meta.local.internals.catalog import DEFAULTED_FIELDS, SparkCatalog
from sdp_meta.local.internals.conditions import ResolvedCondition
from sdp_meta.local.internals.grammar import find_references
from sdp_meta.local.store.delta_log import DeltaLog

pytestmark = pytest.mark.spark


def java_class(name):
    return calls.java().java.lang.Class.forName(name)


def test_a_session_becomes_the_active_one_in_both_languages(spark):
    before, session = gateway.active_session(), spark.newSession()
    gateway.activate(session)
    try:
        assert gateway.has_jvm()
        assert gateway.active_session() is SparkSession.builder.getOrCreate() is session
        assert calls.java().org.apache.spark.sql.SparkSession.active() == session._jsparkSession
    finally:
        gateway.activate(before)


def test_what_is_silenced_is_what_would_speak(spark, monkeypatch):
    assert callable(type(SparkContext._active_spark_context._accumulatorServer).handle_error)
    spoke = []
    monkeypatch.setattr(logging.Logger, "isEnabledFor", lambda logger, _: spoke.append(logger.name))
    with pytest.raises(AnalysisException):
        spark.sql("SELECT missing")
    # py4j also logs to the root, from any thread, when it sends a command again.
    assert [name for name in spoke if not name.startswith(("py4j", "root"))] == ["SQLQueryContextLogger"]
    assert logging.getLogger("SQLQueryContextLogger").level == logging.CRITICAL


def test_spark_knows_every_sql_setting_that_the_shim_makes(spark, tmp_path):
    names = {*jvm._SETTINGS, *tuning.FOR_AN_UPDATE, *tuning.for_input(0), *tuning.for_input(tuning.SMALL_BYTES)}
    known = calls.java().org.apache.spark.internal.config.ConfigEntry.findEntry
    java_class("org.apache.spark.sql.delta.sources.DeltaSQLConf$")
    unknown = {name for name in names if name.startswith(("spark.sql.", "spark.databricks.")) and known(name) is None}
    # Spark reads this one from Hadoop's settings, and does not register it.
    assert unknown == {"spark.sql.streaming.checkpointFileManagerClass"}
    managers = calls.java().org.apache.spark.sql.execution.streaming.checkpointing.CheckpointFileManager
    folder = calls.java().org.apache.hadoop.fs.Path(str(tmp_path))
    manager = managers.create(folder, spark._jsparkSession.sessionState().newHadoopConf())
    assert manager.getClass().getName() == jvm._SETTINGS[unknown.pop()]


def test_a_clone_keeps_settings_and_views_and_then_goes_its_own_way(spark):
    session = spark.newSession()
    calls.configure(session, {"kept": "1", "dropped": "2"})
    calls.run_sql(session, "CREATE TEMP VIEW v AS SELECT 1 AS n")
    clone = calls.cloned(session, {"dropped": None, "added": "3"})
    assert [calls.setting(clone, name) for name in ("kept", "dropped", "added")] == ["1", None, "3"]
    assert (calls.setting(session, "added"), calls.setting(session, "spark.sql.caseSensitive")) == (None, None)
    assert clone.table("v").columns == ["n"]
    moved = calls.on_session(session.range(1), clone)
    assert moved._jdf.sparkSession() == clone._jsparkSession


def test_a_session_can_forget_its_cached_rows_and_a_tables_files(spark, tmp_path):
    (tmp_path / "first.csv").write_text("1")
    spark.sql(f"CREATE TABLE listed_once (id INT) USING csv LOCATION '{tmp_path}'")
    try:
        assert spark.table("listed_once").cache().count() == 1
        (tmp_path / "second.csv").write_text("2")
        assert spark.table("listed_once").count() == 1
        calls.forget_what_was_read(spark)
        assert spark.table("listed_once").count() == 2
    finally:
        spark.sql("DROP TABLE listed_once")


def test_an_error_can_be_reworded(spark):
    with pytest.raises(AnalysisException) as raised:
        spark.table("missing")
    calls.reword(raised.value, str.upper)
    assert "`MISSING`" in str(raised.value)


def test_a_glob_has_braces(spark):
    pattern = calls.glob_pattern("{a,b}*.csv")
    assert [bool(pattern.fullmatch(name)) for name in ("a1.csv", "b.csv", "c.csv")] == [True, True, False]


def test_a_write_gives_its_metrics_and_its_files_their_sizes(spark, tmp_path):
    frame = spark.range(0, 5, 1, 1).selectExpr("id", "0 AS part").observe("rows", F.count("*").alias("count"))
    assert calls.write_observed(frame, tmp_path / "t", ["part"], {"maxRecordsPerFile": "3"}) == {"rows": {"count": 5}}
    files = sorted((tmp_path / "t" / "part=0").glob("*.parquet"))
    assert [calls.row_count(file) for file in files] == [3, 2]
    assert calls.stored_bytes(spark.read.parquet(str(tmp_path / "t"))) == sum(file.stat().st_size for file in files)
    assert calls.stored_bytes(spark.range(10)) == 80


def test_a_read_of_a_past_version_names_its_table(spark, tmp_path):
    spark.range(1).write.save(folder := str(tmp_path / "t"), "delta")
    past, present = (spark.read.load(folder, "delta", **options) for options in ({"versionAsOf": "0"}, {}))
    assert calls.time_travels(present.union(past)) == {DeltaLog(tmp_path / "t").metadata["id"]}
    assert calls.time_travels(present.union(spark.range(1))) == set()


def test_a_stream_gives_the_metrics_of_each_batch(spark, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_text("a\nb\n")
    rows = spark.readStream.text(str(tmp_path / "in")).observe("rows", F.count("*").alias("count"))
    query = rows.writeStream.format("noop").trigger(availableNow=True).start(checkpointLocation=str(tmp_path / "c"))
    query.awaitTermination()
    assert calls.metrics_by_batch(query) == [{"rows": {"count": 2}}]


def test_frames_and_columns_tell_what_they_hold(spark):
    schema = StructType.fromDDL("id INT, hidden STRING")
    frame = calls.empty_frame(spark, schema)
    assert (frame.schema, frame.collect()) == (schema, [])
    visible = calls.with_hidden_last_column(frame)
    assert (visible.columns, visible.select("hidden").columns) == (["id"], ["hidden"])
    conditions = ("id > 0", "id IN (SELECT 1)", F.udf(bool, "boolean", useArrow=False)("id"))
    assert [ResolvedCondition(frame, each).has_subquery_or_python for each in conditions] == [False, True, True]
    assert calls.column_text(F.col("`a.b`")) == "`a.b`"


def test_a_catalog_table_has_the_fields_that_are_given_and_those_that_are_defaulted(spark):
    table = java_class("org.apache.spark.sql.catalyst.catalog.CatalogTable")
    (constructor,) = table.getConstructors()
    names = [parameter.getName() for parameter in constructor.getParameters()]
    assert names[:6] == ["identifier", "tableType", "storage", "schema", "provider", "partitionColumnNames"]
    assert range(7, len(names) + 1) == DEFAULTED_FIELDS
    assert {f"apply$default${n}" for n in DEFAULTED_FIELDS} <= {method.getName() for method in table.getMethods()}


def test_tables_are_entered_into_the_catalog_and_forgotten(spark, tmp_path):
    catalog = SparkCatalog(session := spark.newSession())
    catalog.ensure_schema("entered", tmp_path)
    catalog.use("entered")
    (tmp_path / "e").mkdir()
    (tmp_path / "e" / "a.csv").write_text("1;2\n")
    schema = calls.java().org.apache.spark.sql.types.StructType.fromDDL("a INT, b INT").json()
    record = {"provider": "csv", "location": f"{tmp_path}/e", "options": {"sep": ";"}, "schema": schema}
    catalog.add_table("entered", "e", tmp_path / "unused", record)
    catalog.add_table("entered", "m", tmp_path / "m", {})
    assert session.table("e").collect() == [(1, 2)]
    assert catalog.a_file_behind("e").endswith("/e/a.csv")
    assert [catalog.external_record("entered", name) for name in "em"] == [record | {"partition_columns": []}, None]
    assert [catalog.managed_format("entered", name) for name in "em"] == [None, "delta"]
    catalog.forget_table("entered", "m")
    assert [catalog.holds("table", "entered", name) for name in "em"] == [True, False]


def test_the_catalog_gives_the_queries_of_views_and_functions(spark, tmp_path):
    catalog = SparkCatalog(session := spark.newSession())
    catalog.ensure_schema("routines", tmp_path)
    session.sql("CREATE VIEW routines.v AS SELECT 1 AS n")
    session.sql("CREATE FUNCTION routines.f() RETURNS INT RETURN 1 + 1")
    view, function = catalog.entry("view", "routines", "v"), catalog.entry("function", "routines", "f")
    assert (catalog.query_of("view", view), catalog.query_of("function", function)) == ("SELECT 1 AS n", "1 + 1")
    assert view == catalog.entry("view", "routines", "v")
    session.sql("ALTER VIEW routines.v AS SELECT 2 AS n")
    assert view != catalog.entry("view", "routines", "v")
    assert (catalog.is_built_in("upper"), catalog.is_built_in("f")) == (True, False)
    catalog.add_temporary_view("brief", session.range(1))
    assert catalog.has_temporary_view("brief")
    catalog.drop_temporary_view("brief")
    assert not catalog.has_temporary_view("brief")
    catalog.add_table_function("brief", session.range(1), ("s", "t"))
    assert session.sql("SELECT s.t.id FROM brief()").columns == ["id"]
    catalog.drop_table_function("brief")
    with pytest.raises(Exception, match="UNRESOLVABLE_TABLE_VALUED_FUNCTION"):
        session.sql("SELECT * FROM brief()")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT f(x) FROM a . /* c */ `b``c`", [("function", "Call", "f"), ("table", "TableName", "a.b`c")]),
        ("WITH w AS (TABLE t) SELECT * FROM w", [("table", "Table", "t")]),
        ("SELECT * FROM STREAM(s), g(1)", [("table", "Stream", "s"), ("table function", "Call", "g")]),
        ("DROP TABLE IDENTIFIER('a.b')", [("table", "DropTable", "a.b")]),
        ("DROP TABLE IDENTIFIER('a' || 'b')", []),
        ("ALTER TABLE a RENAME TO b", [("table", "RenameTable", "a"), ("table", "RenameTo", "b")]),
        (
            "MERGE INTO a USING b ON true WHEN MATCHED THEN DELETE",
            [("table", "MergeIntoTable", "a"), ("table", "MergeSource", "b")],
        ),
        ("CREATE SCHEMA s LOCATION '/p'", [("schema", "CreateNamespace", "s"), ("location", "Location", "/p")]),
        ("EXECUTE IMMEDIATE 'SELECT 1'", [("statement", "ExecuteImmediate", "'SELECT 1'")]),
        ("RESTORE TABLE `table a`.b TO VERSION AS OF 0", [("table", "DeltaChange", "table a.b")]),
        ("SELECT FROM WHERE (", []),
    ],
)
def test_each_path_through_the_parse_tree_finds_its_names(sql, expected, spark):
    assert [(each.kind, each.rule, ".".join(each.parts)) for each in find_references(sql)] == expected


def test_each_hooked_object_knows_its_own_session(spark, tmp_path):
    """Otherwise a hook would fall back on the active session, and be wrong only now and then."""
    session = spark.newSession()
    frame, stream = session.range(1), session.readStream.format("rate").load()
    frame.write.save(str(tmp_path))
    table = DeltaTable.forPath(session, str(tmp_path))
    receivers = [
        *(session, session.catalog, session.udf, session.read, session.readStream, frame, frame.groupBy()),
        *(frame.write, frame.writeTo("t"), frame.mergeInto("t", F.lit(True)), stream.writeStream),
        *(table, table.merge(frame, "true"), DeltaTable.create(session)),
    ]
    assert [each for each in receivers if patching._session_of(each) is not session] == []
    assert [frame.write._df, frame.writeTo("t")._df, stream.writeStream._df] == [frame, frame, stream]
    assert writer_hooks._delta_folder(patching.HookedCall(None, table, None)) == tmp_path.resolve()


def test_expr_reaches_the_hook_though_it_was_imported_first(warehouse):
    assert warehouse.spark.range(1).select(F.expr("current_catalog()")).first()[0] == "main"


def test_a_worker_can_be_made_to_call_a_function_before_any_udf(spark):
    with gateway.first_in_workers(os.putenv, lambda: ("SDP_META_PREPARED", "yes")):
        prepared = F.udf(lambda: os.popen("echo $SDP_META_PREPARED").read().strip(), useArrow=False)
        assert spark.range(1).select(prepared()).first()[0] == "yes"


def test_a_plans_leaves_are_found_in_its_subqueries_too(spark, tmp_path):
    spark.range(1).write.save(str(folder := tmp_path / "a b"))
    plan = spark.sql(f"SELECT (SELECT max(id) FROM delta.`{folder}`) FROM range(1)")._jdf.queryExecution().analyzed()
    assert len(list(calls.plans_in(plan))) == 2
    assert [each.nodeName() for each in calls.items_of(plan.children())] == ["Range"]
    files, none = (calls.delta_files(leaf) for leaf in calls.leaves_of(plan))
    assert none is None
    assert calls.is_a(files, "TahoeLogFileIndex")
    assert calls.local_path(files.path().toUri().toString()) == folder
    assert calls.local_path("s3a://bucket/key") is None


def test_settings_come_in_one_call_and_without_those_of_the_process(spark):
    pairs = calls.java_class("org.apache.spark.api.python.PythonUtils").toScalaMap({"a": "b"})
    assert calls.as_python(calls.as_java(pairs)) == {"a": "b"}
    settings = calls.query_settings(spark)
    assert settings["spark.sql.session.timeZone"] == "UTC"
    assert [name for name, value in settings.items() if "sdp-meta-" in value or name.endswith("port")] == []
