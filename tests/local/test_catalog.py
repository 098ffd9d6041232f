import pytest
from delta.tables import DeltaTable
from deltalake import DeltaTable as OtherReader
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

from sdp_meta import SdpMetaError
from sdp_meta.local import Warehouse
from sdp_meta.mounts import Mounts


def rows(frame):
    return sorted(tuple(row) for row in frame.collect())


def test_tables_views_and_functions_of_two_catalogs_outlive_the_session(tmp_path):
    root = tmp_path / "my warehouse"
    with Warehouse(root) as first:
        first.spark.sql(
            """BEGIN
              CREATE SCHEMA a_b.c; CREATE SCHEMA IF NOT EXISTS a.b_c; -- a.b_c.t; in a comment
              CREATE TABLE a_b.c.t AS SELECT 'from a_b.c.t; é😀' AS note;
              CREATE VIEW a.b_c.v (loud) AS SELECT upper(t.note) FROM a_b.c.t;
              CREATE FUNCTION a.b_c.twice(x INT) RETURNS INT RETURN x * 2;
              CREATE VIEW gone AS SELECT 1 AS one;
            END"""
        )
        first.spark.sql("SELECT 'other' AS note").write.saveAsTable("a.b_c.t")
        first.spark.sql("DROP VIEW gone")
    with Warehouse(root) as second:
        spark = second.spark
        assert SparkSession.active() is spark
        assert second.tables() == ["a.b_c.t", "a_b.c.t"]
        assert rows(spark.table("a.b_c.v")) == [("FROM A_B.C.T; É😀",)]
        assert rows(spark.sql("WITH t AS (SELECT a.b_c.twice(2) AS n) SELECT n FROM t")) == [(4,)]
        assert rows(spark.range(1, 2).select(expr("a.b_c.twice(3)")).where("1 IN (SELECT 1)")) == [(6,)]
        assert [(row[0], row[1]) for row in rows(spark.sql("SHOW TABLES IN a.b_c"))] == [("a.b_c", "t"), ("a.b_c", "v")]
        assert rows(spark.sql("SHOW CATALOGS")) == [("a",), ("a_b",), ("main",)]
        assert spark.catalog.tableExists("a.b_c.t")
        assert not spark.catalog.tableExists("gone")
        assert not spark.catalog.tableExists("no.such.table")
        assert DeltaTable.forName(spark, "a.b_c.t").toDF().columns == ["note"]
        assert spark.sql("DESCRIBE HISTORY a.b_c.t").columns[0] == "version"
        spark.sql("USE CATALOG a")
        spark.sql("USE b_c")
        assert rows(spark.sql("SELECT twice(1), current_catalog(), current_schema()")) == [(2, "a", "b_c")]
        assert OtherReader(root / "a_b" / "c" / "t").version() == 0
        spark.sql("DROP SCHEMA a_b.c CASCADE")
        assert second.tables() == ["a.b_c.t"]


def test_errors_show_the_users_own_names(warehouse):
    with pytest.raises(AnalysisException, match="`main`.`default`.`missing`"):
        warehouse.spark.table("missing")


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE CATALOG c",
        "CREATE VOLUME main.default.v",
        "GRANT SELECT ON t TO `a`",
        "CREATE TABLE t (id INT NOT NULL, CONSTRAINT pk PRIMARY KEY (id))",
    ],
)
def test_what_only_databricks_has_is_sent_to_a_databricks_only_migration(warehouse, sql):
    with pytest.raises(SdpMetaError, match="Databricks-only migration"):
        warehouse.spark.sql(sql)


@pytest.mark.parametrize("name", ["`..`.`..`.t", "main.`a/b`.t", "_state.s.t", "a.b.c.d"])
def test_a_name_cannot_leave_the_warehouse(warehouse, name):
    with pytest.raises(SdpMetaError):
        warehouse.spark.sql(f"CREATE TABLE {name} (id INT)")
    assert [path.name for path in warehouse.path.parent.iterdir()] == ["warehouse"]


def test_mounts_apply_to_readers_writers_and_sql(tmp_path):
    with Warehouse(tmp_path / "w", mounts=Mounts({"s3://bucket": tmp_path / "data"})) as warehouse:
        spark = warehouse.spark
        spark.range(2).write.parquet("s3://bucket/ids")
        assert rows(spark.read.parquet("s3://bucket/ids")) == [(0,), (1,)]
        assert rows(spark.sql("SELECT max(id) FROM parquet.`s3://bucket/ids`")) == [(1,)]
        with pytest.raises(SdpMetaError, match="--mount s3://other=LOCAL_DIR"):
            spark.read.format("csv").load(path="s3://other/x")


def test_a_plain_session_is_left_as_it_is(warehouse, spark):
    assert warehouse.spark.catalog.currentCatalog() == "main"
    assert spark.catalog.currentCatalog() == "spark_catalog"


def test_a_second_opener_is_refused(warehouse):
    with pytest.raises(SdpMetaError, match="in use by another run"):
        Warehouse(warehouse.path)


def test_a_newer_format_is_refused(warehouse):
    (warehouse.path / "_state" / "format.json").write_text('{"format_version": 2}')
    with pytest.raises(SdpMetaError, match="format version 2"):
        Warehouse(warehouse.path, exclusive=False)
