"""Keyed loads that copy the table in place of a MERGE. These also run on Spark 3.5 and through Spark Connect."""

import pytest

from sdp_meta import load
from sdp_meta.strategies import Append, Historize, LoadError, Upsert, committing, copying
from sdp_meta.strategies.changeset import Changeset
from tests.strategies.tables import commits, counts, frame, history, read, rows


@pytest.fixture(autouse=True)
def any_table_is_large(monkeypatch):
    monkeypatch.setattr(copying, "SMALLEST_BYTES", 0)


def on_day(day):
    return Historize(key="id", valid_from=f"2025-01-{day:02}")


def one_file(spark, columns, values):
    return frame(spark, columns, values).coalesce(1)


def was_copied(path):
    info = next(action["commitInfo"] for action in commits(path)[-1] if "commitInfo" in action)
    return info["operation"] != "MERGE"


def test_upsert_keeps_the_definition_and_what_the_source_lacks(spark, tmp_path):
    columns = "`a.b` INT COMMENT 'the key', change CHAR(1) NOT NULL, kept MAP<STRING, INT>"
    spark.sql(f"CREATE TABLE delta.`{tmp_path}` ({columns}) USING delta")
    first = "(1, 'a', map('k', 1)), (2, 'b', map('k', 2)), (3, 'c', NULL), (NULL, 'n', map('k', 4))"
    load(one_file(spark, "`a.b`, change, kept", first), tmp_path, Upsert(key="a.b"))
    second = frame(spark, "`A.B`, change, new", "(1, 'a', NULL), (NULL, 'm', 5), (2, 'x', NULL), (4, 'd', 6)")

    assert counts(load(second, tmp_path, Upsert(key="a.b"))) == (1, 2, 0, 1)
    assert rows(read(spark, tmp_path), "`a.b`, change, kept.k, new, dense_rank() OVER (ORDER BY _META_valid_from)") == [
        (1, "a", 1, None, 1),
        (2, "x", 2, None, 2),
        (3, "c", None, None, 1),
        (4, "d", None, 6, 2),
        (None, "m", 4, 5, 2),
    ]
    assert was_copied(tmp_path)
    assert not any("metaData" in action or "protocol" in action for action in commits(tmp_path)[-1])


def test_historize_leaves_closed_rows_alone(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "_TOUCHED_SHARE", 0)
    days = {1: "(1, 'a'), (2, 'b'), (NULL, 'n')", 2: "(1, 'x'), (NULL, 'n')", 3: "(1, 'y'), (2, 'b'), (NULL, NULL)"}
    results = [counts(load(frame(spark, "id, v", values), tmp_path, on_day(day))) for day, values in days.items()]

    assert results == [(3, 0, 0, 0), (0, 1, 1, 1), (1, 2, 0, 0)]
    assert history(read(spark, tmp_path), "id, v") == [
        (1, "a", 1, 2),
        (1, "x", 2, 3),
        (1, "y", 3, None),
        (2, "b", 1, 2),
        (2, "b", 3, None),
        (None, "n", 1, 3),
        (None, None, 3, None),
    ]
    assert was_copied(tmp_path)


@pytest.mark.parametrize(
    ("column", "layout", "files"),
    [
        ("v", "TBLPROPERTIES (delta.enableChangeDataFeed = true)", 1),
        ("v", "PARTITIONED BY (id)", 1),
        ("_metadata", "", 1),
        ("v", "", 2),
    ],
)
def test_a_table_that_a_copy_does_not_suit_gets_a_merge(spark, tmp_path, column, layout, files):
    spark.sql(f"CREATE TABLE delta.`{tmp_path}` (id BIGINT, {column} INT) USING delta {layout}")
    spark.range(files, numPartitions=files).selectExpr("id", f"0 AS {column}").write.save(
        str(tmp_path), "delta", "append"
    )
    load(frame(spark, f"id, {column}", "(0L, 1)"), tmp_path, Upsert(key="id"))

    assert rows(read(spark, tmp_path), f"id, {column}") == [(0, 1), (1, 0)][:files]
    assert not was_copied(tmp_path)


def test_the_keys_and_columns_of_another_writer_survive(spark, tmp_path, monkeypatch):
    load(one_file(spark, "id, v", "(1, 'a')"), tmp_path, Upsert(key="id"))
    known_rows = copying.Copy._known_rows

    def after_another_commit(copy):
        theirs = frame(spark, "id, v, theirs", "(2, 'early', 7), (3, 'c', 8)")
        theirs.write.save(str(tmp_path), "delta", "append", mergeSchema="true")
        return known_rows(copy)

    monkeypatch.setattr(copying.Copy, "_known_rows", after_another_commit)
    load(frame(spark, "id, v", "(1, 'x'), (2, 'late')"), tmp_path, Upsert(key="id"))
    assert rows(read(spark, tmp_path), "id, v, theirs") == [(1, "x", None), (2, "late", 7), (3, "c", 8)]


def test_a_key_whose_file_another_writer_removed_is_inserted(spark, tmp_path, monkeypatch):
    load(one_file(spark, "id, v", "(1, 'a')"), tmp_path, Upsert(key="id"))
    load(one_file(spark, "id, v", "(2, 'b')"), tmp_path, Append())
    updates_a_key_twice = Changeset.updates_a_key_twice

    def after_another_commit(changes):
        spark.sql(f"DELETE FROM delta.`{tmp_path}` WHERE id = 2")
        assert not any("add" in action for action in commits(tmp_path)[-1])
        return updates_a_key_twice(changes)

    monkeypatch.setattr(Changeset, "updates_a_key_twice", after_another_commit)
    load(frame(spark, "id, v", "(1, 'x'), (2, 'y')"), tmp_path, Upsert(key="id"))
    assert rows(read(spark, tmp_path), "id, v") == [(1, "x"), (2, "y")]
    assert was_copied(tmp_path)


def test_a_source_that_repeats_a_key_only_after_the_comparison_is_refused(spark, tmp_path, monkeypatch):
    source, table = tmp_path / "source", tmp_path / "table"
    load(one_file(spark, "id, v", "(1, 'a')"), table, Upsert(key="id"))
    frame(spark, "id, v", "(1, 'b')").write.save(str(source), "delta")
    settled = committing._settled

    def after_a_second_delivery(changes):
        frame(spark, "id, v", "(1, 'c')").write.save(str(source), "delta", "append")
        return settled(changes)

    monkeypatch.setattr(committing, "_settled", after_a_second_delivery)
    with pytest.raises(LoadError, match="MULTIPLE_SOURCE_ROW"):
        load(read(spark, source), table, Upsert(key="id"))
    assert rows(read(spark, table), "id, v") == [(1, "a")]
