"""What Upsert and Historize read, and what they do if a side changes between their comparison and their write."""

import pytest
from pyspark.sql import functions as F

from sdp_meta import load
from sdp_meta.files.values import Converter
from sdp_meta.strategies import Historize, LoadError, Upsert, comparison
from sdp_meta.strategies.batch import Batch
from sdp_meta.strategies.evolution import evolve
from sdp_meta.strategies.target import DeltaTarget
from tests.strategies.tables import commits, counts, frame, history, read, rows

KEYS = 2000


def on_day(day):
    return Historize(key="id", valid_from=f"2025-01-{day:02}")


def counting(table, counter):
    """The same rows. The counter grows whenever Spark needs a row's `v`."""

    def seen(value):
        counter.add(1)
        return value

    return table.withColumn("v", F.udf(seen, "long", useArrow=False)("v"))


@pytest.mark.parametrize(
    ("strategy", "expected"), [(Upsert(key="id"), (10, 20, 0, 1970)), (Historize(key="id"), (10, 20, 10, 1970))]
)
def test_unchanged_rows_are_compared_once(spark, tmp_path, monkeypatch, strategy, expected):
    spark.sql(
        f"CREATE TABLE delta.`{tmp_path}` (id LONG, v LONG) USING delta "
        "TBLPROPERTIES (delta.enableDeletionVectors = true)"
    )
    load(spark.range(KEYS).selectExpr("id", "id AS v"), tmp_path, strategy)
    delivered, stored = spark.sparkContext.accumulator(0), spark.sparkContext.accumulator(0)
    table = DeltaTarget.read
    monkeypatch.setattr(DeltaTarget, "read", lambda target: counting(table(target), stored))
    monkeypatch.setattr(comparison, "FEW_KEYS", 100)
    source = spark.range(10, KEYS + 10).selectExpr("id", "IF(id % 100 = 50, -1, id) AS v")

    assert counts(load(counting(source, delivered), tmp_path, strategy)) == expected
    assert KEYS <= delivered.value < KEYS + 50
    assert KEYS <= stored.value < KEYS + 50
    assert rows(read(spark, tmp_path).where("_META_active AND id >= 10"), "id, v") == rows(source, "id, v")
    assert any("deletionVector" in action.get("add", ()) for action in commits(tmp_path)[-1])


@pytest.fixture
def one_bucket(monkeypatch):
    """As in a large table, where keys that differ share their buckets with others."""
    monkeypatch.setattr(comparison.KeyComparison, "_bucket", lambda _: "INT(0)")


def before_the_write(monkeypatch, action):
    merge = DeltaTarget.merge

    def late(*arguments):
        monkeypatch.setattr(DeltaTarget, "merge", merge)
        action()
        merge(*arguments)

    monkeypatch.setattr(DeltaTarget, "merge", late)


@pytest.mark.parametrize(
    ("strategy", "change"),
    [
        (Upsert(key="id"), "INSERT INTO {} VALUES (3, 'twice')"),
        (Historize(key="id"), "DELETE FROM {} WHERE id = 1"),
    ],
)
def test_a_source_that_meanwhile_repeats_or_loses_keys(spark, tmp_path, monkeypatch, one_bucket, strategy, change):
    source, target = tmp_path / "source", tmp_path / "target"
    load(frame(spark, "id, v", "(1, 'a'), (2, 'b')"), target, strategy)
    frame(spark, "id, v", "(1, 'a'), (3, 'c')").write.save(str(source), "delta")
    before_the_write(monkeypatch, lambda: spark.sql(change.format(f"delta.`{source}`")))

    with pytest.raises(LoadError, match="changed during the load, so no rows were written"):
        load(read(spark, source), target, strategy)
    assert len(commits(target)) == 1


def test_a_version_that_is_written_meanwhile_is_not_closed_before_it_began(spark, tmp_path, monkeypatch, one_bucket):
    load(frame(spark, "id, v", "(1, 'a'), (2, 'b')"), tmp_path, on_day(1))
    before_the_write(monkeypatch, lambda: load(frame(spark, "id, v", "(1, 'x'), (2, 'b')"), tmp_path, on_day(3)))
    ours = frame(spark, "id, v", "(1, 'a'), (2, 'y')")

    with pytest.raises(LoadError, match="changed during the load"):
        load(ours, tmp_path, on_day(2))
    assert counts(load(ours, tmp_path, on_day(4))) == (0, 2, 0, 0)
    assert history(read(spark, tmp_path), "id, v") == [
        (1, "a", 1, 3),
        (1, "a", 4, None),
        (1, "x", 3, 4),
        (2, "b", 1, 4),
        (2, "y", 4, None),
    ]


def test_keys_that_are_equal_but_not_alike(spark, tmp_path):
    load(frame(spark, "id, v", "(-0D, 'a'), (DOUBLE('NaN'), 'b'), (1D, 'c')"), tmp_path, on_day(1))
    second = frame(spark, "id, v", "(0D, 'x'), (DOUBLE('NaN'), 'y'), (1D, 'c')")
    assert counts(load(second, tmp_path, on_day(2))) == (0, 2, 0, 1)
    assert rows(read(spark, tmp_path).where("_META_active"), "v") == [("c",), ("x",), ("y",)]


def test_keys_that_are_equal_under_a_collation(spark):
    """Only Databricks stores collations, so the table is a frame."""
    old, new = (
        frame(spark, "id, v", values).selectExpr("id COLLATE UTF8_LCASE AS id", "v")
        for values in ("('a', 1), ('b', 2)", "('A', 5), ('B', 2)")
    )
    batch = Batch(new, on_day(1), evolve(new.schema, None, on_day(1)), (), Converter({}))
    compared = comparison.KeyComparison(batch, batch.stamped(old), batch.values)
    assert rows(compared.differing_rows(compared.differences()), f"id, v, {comparison.IS_GONE}") == [("A", 5, False)]
