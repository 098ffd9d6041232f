"""Small Delta tables are collected from their files, with the rows that Delta gives."""

import pytest

from sdp_meta.local import Warehouse
from sdp_meta.local.session.shim import shim_of
from sdp_meta.local.tuning import WITH_SMALL_READS, temporary_settings
from tests.local.pipelines import spark_jobs

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with Warehouse(tmp_path_factory.mktemp("small [reads] 100%") / "warehouse") as warehouse:
        sql = warehouse.spark.sql
        sql("CREATE TABLE plain (id INT NOT NULL, code CHAR(3))")
        sql("INSERT INTO plain VALUES (9, 'old')")
        sql("INSERT OVERWRITE plain VALUES (1, 'a'), (2, NULL)")
        sql("ALTER TABLE plain ADD COLUMN later STRUCT<x: INT>")
        sql("CREATE TABLE empty (id INT)")
        sql("CREATE TABLE parts PARTITIONED BY (p) AS SELECT 1 id, 'x' p")
        sql("CREATE TABLE mapped TBLPROPERTIES ('delta.columnMapping.mode' = 'name') AS SELECT 1 id")
        sql("CREATE VIEW seen AS SELECT id FROM plain")
        with temporary_settings(warehouse.spark, WITH_SMALL_READS):
            yield warehouse.spark


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT * FROM plain ORDER BY id", [(1, "a  ", None), (2, None, None)]),
        ("SELECT a.id FROM plain a JOIN seen b ON a.id < b.id", [(1,)]),
        ("SELECT count(*) FROM empty", [(0,)]),
        ("SELECT id FROM plain VERSION AS OF 1", [(9,)]),
        ("SELECT p, (SELECT max(id) FROM plain) FROM parts JOIN mapped USING (id)", [("x", 2)]),
        ("SELECT DISTINCT _metadata.file_size > 0 FROM plain", [(True,)]),
    ],
)
def test_the_rows_are_the_tables(spark, query, expected):
    assert list(map(tuple, spark.sql(query).collect())) == expected


def test_one_job_reads_the_table_as_it_is_when_the_rows_are_asked_for(spark):
    spark.sql("CREATE TABLE growing (id INT)")
    frame = spark.table("growing")
    spark.sql("INSERT INTO growing VALUES (1)")
    before = spark_jobs(spark)
    assert [row.id for row in frame.collect()] == [1]
    assert spark_jobs(spark) == before + 1

    (file,) = (shim_of(spark).layout.root / "main/default/growing").glob("*.parquet")
    file.unlink()
    with pytest.raises(Exception, match="FILE_NOT_EXIST"):
        spark.table("growing").collect()
