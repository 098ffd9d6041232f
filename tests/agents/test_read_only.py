"""Which SQL the tool `query` runs, on real Spark. Every file that it is refused is one that the test has made."""

import json
from pathlib import Path

import pytest

from sdp_meta.agents.confinement import Confinement
from sdp_meta.errors import SdpMetaError, reason
from sdp_meta.local import Warehouse
from sdp_meta.local.session.read_only import read_only_query

pytestmark = pytest.mark.spark
NO_QUERY, NO_TABLE, NO_FUNCTION = "Only one query", "is no table's name", r"\(\) is not allowed here"
OUTSIDE = "leads outside the project's folder"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "private.csv").write_text("private\n")
    return folder


@pytest.fixture(scope="module")
def estate(tmp_path_factory, outside):
    project = tmp_path_factory.mktemp("my project")
    (project / "rates.csv").write_text("7\n")
    with Warehouse(project / "warehouse") as warehouse:
        for statement in (
            "CREATE TABLE t TBLPROPERTIES (delta.enableChangeDataFeed = true) AS SELECT 1 AS identifier",
            "CREATE FUNCTION twice(n INT) RETURN n * 2",
            f"CREATE VIEW rates AS SELECT int(_c0) AS rate FROM csv.`{project}/rates.csv`",
            f"CREATE VIEW beyond AS SELECT * FROM csv.`{outside}/private.csv`",
            f"CREATE FUNCTION peek() RETURN (SELECT max(value) FROM text.`{outside}/private.csv`)",
            f"CREATE TABLE external (a STRING) USING csv LOCATION '{outside}'",
            "TABLE event_log",  # It makes the log's folder, as a run does.
        ):
            warehouse.spark.sql(statement)
        record = next(warehouse.path.rglob("external.table.json"))
        connected = {"provider": "jdbc", "location": str(project), "options": {"url": "jdbc:none:"}}
        record.with_name("connected.table.json").write_text(json.dumps(json.loads(record.read_text()) | connected))
        yield warehouse


def state_of(warehouse):
    return {file: file.stat().st_mtime_ns for file in Path(warehouse.path).rglob("*")}


@pytest.fixture
def query(estate):
    before = state_of(estate)
    yield lambda sql: read_only_query(estate.spark, sql, check_path=Confinement(estate.path.parent).checked)
    assert state_of(estate) == before


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SELECT identifier FROM main.default.t; -- DROP TABLE t", 1),
        ("WITH a AS (TABLE t) FROM a SELECT twice(identifier) + (SELECT rate FROM rates)", 9),
        ("WITH RECURSIVE r(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r WHERE n < 2) SELECT max(n) FROM r", 2),
        ("SELECT sum(x) FROM range(1) LATERAL VIEW EXPLODE(array(id, 3)) AS x GROUP BY ROLLUP(id)", 3),
        ("SELECT _change_type FROM table_changes('t', 0)", "insert"),
        ("SELECT count(*) FROM information_schema.tables WHERE table_name = 't'", 1),
        ("SELECT count(*) FROM event_log", 0),
        ("""SELECT '{"a": "INSERT; reflect()"}':a""", "INSERT; reflect()"),
        ("VALUES (iff(is_member('x'), 'no', '${env:HOME}')) |> SELECT *", "${env:HOME}"),
    ],
)
def test_a_query_of_tables_runs(query, sql, value):
    assert query(sql).first()[0] == value


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("INSERT INTO t VALUES (2)", NO_QUERY),
        ("WITH a AS (SELECT 2) INSERT INTO t SELECT * FROM a", NO_QUERY),
        ("FROM range(1) INSERT INTO t SELECT id", NO_QUERY),
        ("WITH a AS (SELECT 2) INSERT OVERWRITE DIRECTORY '{outside}' USING csv SELECT * FROM a", NO_QUERY),
        ("WITH a AS (SELECT 2) DELETE FROM t", NO_QUERY),
        ("CREATE TEMPORARY VIEW v AS SELECT 1", NO_QUERY),
        ("DROP TABLE t", NO_QUERY),
        ("SET spark.sql.ansi.enabled = false", NO_QUERY),
        ("USE other", NO_QUERY),
        ("CACHE TABLE t", NO_QUERY),
        ("EXPLAIN DROP TABLE t", NO_QUERY),
        ("VACUUM t", NO_QUERY),
        ("GRANT SELECT ON t TO readers", NO_QUERY),
        ("EXECUTE IMMEDIATE 'DROP TABLE t'", NO_QUERY),
        ("BEGIN SELECT 1; END", "not a script"),
        ("SELECT TRANSFORM(id) USING 'cat' FROM range(1)", "not TRANSFORM"),
        ("FROM range(1) MAP id USING 'cat'", "not TRANSFORM"),
        ("SELECT * FROM t WITH ('path' = '{outside}')", "not a reader's options"),
        ("SELECT * FROM STREAM t", "not STREAM t"),
        ("SELECT * FROM IDENTIFIER('csv.`{outside}' || '`')", "not IDENTIFIER"),
        ("SELECT * FROM IDENTIFIER('csv').IDENTIFIER('`{outside}`')", "not IDENTIFIER"),
        ("SELECT IDENTIFIER('ref' || 'lect')('java.lang.Math', 'abs', 1)", "not IDENTIFIER"),
        ("SELECT * FROM range(1) LATERAL VIEW reflect('java.lang.Math', 'abs', 1) AS x", "not LATERAL VIEW reflect"),
        ("SELECT * FROM csv.`{outside}`", NO_TABLE),
        ("SELECT (SELECT count(*) FROM `TEXT` /* */ . `{outside}`)", NO_TABLE),
        ("TABLE csv.`..`", NO_TABLE),
        ("SELECT * FROM table_changes('delta.`{outside}`', 0)", NO_TABLE),
        ("SELECT * FROM table_changes(concat('t'), 0)", "one plain literal"),
        ("SELECT * FROM csv.relative", "has no table main.csv.relative"),
        ("SELECT * FROM other.t", "Did you mean 'main.default.t'"),
        ("SELECT * FROM read_files('{outside}')", NO_FUNCTION),
        ("SELECT * FROM list_files('{outside}')", NO_FUNCTION),
        ("SELECT * FROM read_kafka(bootstrapServers => '127.0.0.1:9', subscribe => 'a')", NO_FUNCTION),
        ("SELECT `Reflect`('java.lang.Math', 'abs', 1)", NO_FUNCTION),
        ("SELECT 1 ORDER BY try_reflect('java.lang.Math', 'abs', 1)", NO_FUNCTION),
        ("SELECT system.builtin.java_method('java.lang.Math', 'abs', 1)", NO_FUNCTION),
        ("SELECT * FROM table_changes('t', java_method('java.lang.Math', 'abs', 0))", NO_FUNCTION),
        ("SELECT from_xml('<a/>', 'b INT', map('rowValidationXSDPath', '{outside}/private.csv'))", NO_FUNCTION),
        ("SELECT secret('scope', 'key')", NO_FUNCTION),
        ("SELECT * FROM connected", "other than local files"),
        ("SELECT * FROM external", OUTSIDE),
        ("SELECT * FROM beyond", OUTSIDE),
        ("SELECT 1 WHERE EXISTS (WITH a AS (TABLE beyond) SELECT (SELECT max(_c0) FROM a))", OUTSIDE),
        ("SELECT peek()", OUTSIDE),
    ],
)
def test_anything_else_is_refused_and_changes_nothing(query, outside, sql, message):
    with pytest.raises(SdpMetaError, match=message):
        query(sql.replace("{outside}", str(outside)))
    assert [file.name for file in outside.iterdir()] == ["private.csv"]


@pytest.mark.parametrize("sql", ["SELECT 1; DROP TABLE t", "SELECT FROM WHERE (", ""])
def test_text_that_is_not_one_statement_gets_sparks_own_error(query, sql):
    with pytest.raises(Exception) as raised:
        query(sql)
    assert reason(raised.value).startswith("[PARSE_")


def test_sparks_own_name_for_a_table_is_no_way_around_its_masks(query, estate):
    physical = estate.spark._jsparkSession.catalog().currentDatabase()
    with pytest.raises(SdpMetaError, match="has no table"):
        query(f"SELECT * FROM {physical}.t")
