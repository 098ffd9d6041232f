"""Direct loads on real Delta tables. These also run on Spark 3.5 and through Spark Connect."""

import json
from uuid import uuid4

import pytest

from sdp_meta import load
from sdp_meta.strategies import Append, DropCreate, Historize, LoadError, MetadataColumns, Truncate, Upsert
from sdp_meta.strategies.row_hash import row_hash
from tests.strategies.tables import commits, counts, frame, history, protocols, read, rows


def on_day(day, key="id", **settings):
    return Historize(key=key, valid_from=f"2025-01-{day:02}", **settings)


def test_append_truncate_and_drop_create(spark, tmp_path):
    assert load(frame(spark, "v", "('a'), ('a')"), tmp_path, Append()).inserted == 2
    assert load(frame(spark, "v, n", "('b', 1)"), tmp_path, Append()).inserted == 1
    assert rows(read(spark, tmp_path), "v, n, _META_active") == [("a", None, True), ("a", None, True), ("b", 1, True)]

    result = load(frame(spark, "v", "('c')"), tmp_path, Truncate())
    assert (result.inserted, result.removed, result.warnings) == (1, 3, ("The source lacks n. Its rows get NULL.",))
    assert rows(read(spark, tmp_path), "v, n") == [("c", None)]

    load(frame(spark, "other", "(1)"), tmp_path, DropCreate(metadata=MetadataColumns(prefix="X")))
    row = read(spark, tmp_path).first().asDict()
    assert list(row) == ["other", "X_valid_from", "X_valid_to", "X_active", "X_row_hash", "X_system_info"]
    assert json.loads(row["X_system_info"])["strategy"] == "DropCreate"
    assert len(commits(tmp_path)) == 4


@pytest.mark.parametrize("strategy", [Truncate(), Truncate(auto_shrink=True), DropCreate()])
def test_every_row_is_replaced_under_dynamic_partition_overwrite(spark, tmp_path, strategy):
    frame(spark, "id, part, old", "(1, 'a', 1), (2, 'b', 2)").write.partitionBy("part").save(str(tmp_path), "delta")
    spark.conf.set("spark.sql.sources.partitionOverwriteMode", "dynamic")
    try:
        load(frame(spark, "id, part", "(3, 'a')"), tmp_path, strategy)
    finally:
        spark.conf.unset("spark.sql.sources.partitionOverwriteMode")
    assert rows(read(spark, tmp_path), "id, part") == [(3, "a")]


def test_upsert_touches_only_changed_keys_and_keeps_what_the_source_lacks(spark):
    table = f"upserted_{uuid4().hex}"
    load(frame(spark, "id, v, kept", "(1, 'a', 1), (2, 'b', 2), (3, 'c', 3), (NULL, 'n', 4)"), table, Upsert(key="id"))
    second = frame(spark, "ID, v, new", "(1, 'a', NULL), (NULL, 'm', 5), (2, NULL, NULL), (4, 'd', 6)")
    result = load(second, table, Upsert(key="id"))

    assert counts(result) == (1, 2, 0, 1)
    assert result.warnings == ("The source lacks kept. Stored values are kept, and new rows get NULL.",)
    assert rows(spark.table(table), "id, v, kept, new, dense_rank() OVER (ORDER BY _META_valid_from)") == [
        (1, "a", 1, None, 1),
        (2, None, 2, None, 2),
        (3, "c", 3, None, 1),
        (4, "d", None, 6, 2),
        (None, "m", 4, 5, 2),
    ]


def test_historize_with_null_keys_null_values_and_a_key_that_returns(spark, tmp_path):
    steady = "('1', NULL, 'same'), ('a', 'bc', 'p'), ('ab', 'c', 'q')"
    days = {1: "('n', 'n', NULL), ('r', 'r', 'a')", 2: "('n', 'n', 'x')", 4: "('n', 'n', NULL), ('r', 'r', 'a')"}
    results = []
    try:
        for (day, values), zone in zip(days.items(), ("UTC", "Asia/Tokyo", "America/Lima"), strict=True):
            spark.conf.set("spark.sql.session.timeZone", zone)
            results.append(load(frame(spark, "a, b, v", f"{steady}, {values}"), tmp_path, on_day(day, ["a", "b"])))
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")

    assert list(map(counts, results)) == [(5, 0, 0, 0), (0, 1, 1, 3), (1, 1, 0, 3)]
    assert history(read(spark, tmp_path), "a, b, v") == [
        ("1", None, "same", 1, None),
        ("a", "bc", "p", 1, None),
        ("ab", "c", "q", 1, None),
        ("n", "n", "x", 2, 4),
        ("n", "n", None, 1, 2),
        ("n", "n", None, 4, None),
        ("r", "r", "a", 1, 2),
        ("r", "r", "a", 4, None),
    ]
    ends = "STRING(_META_valid_to), _META_active"
    assert set(rows(read(spark, tmp_path), ends)) == {
        ("2025-01-02 00:00:00", False),
        ("2025-01-04 00:00:00", False),
        ("2999-12-31 23:59:59", True),
    }
    assert len(commits(tmp_path)) == 3


@pytest.fixture(scope="module")
def loaded(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("loaded")
    load(frame(spark, "id, n", "(1, 10), (2, 20)"), path, on_day(2))
    return path


@pytest.mark.parametrize(
    ("values", "strategy", "message"),
    [
        ("(1, 1), (1, 1), (NULL, 2), (NULL, 3)", on_day(3), r"\(id=NULL\) 2 times, \(id=1\) 2 times"),
        ("(1, 11), (2, 20)", on_day(2), "must be after the table's last change"),
        ("(1, 10)", on_day(3, max_delete_percent=49), r"lacks 1 of the 2 open keys \(50.0%\)"),
        ("(1, '10'), (2, '2.5')", on_day(3), "The column n is int, which cannot hold the value '2.5'"),
    ],
)
def test_a_refused_or_failed_load_commits_nothing(spark, loaded, values, strategy, message):
    with pytest.raises(LoadError, match=message) as raised:
        load(frame(spark, "id, n", values), loaded, strategy)
    assert len(commits(loaded)) == 1
    assert "\tat " not in str(raised.value)


def test_text_and_metadata_columns_cause_no_version(spark, loaded):
    source = frame(spark, "n, id, _META_row_hash", "('10', '1', 'x'), ('20', '2', 'y')")
    assert counts(load(source, loaded, on_day(2))) == (0, 0, 0, 2)
    assert len(commits(loaded)) == 1


def test_a_first_load_with_a_repeated_key_makes_no_table(spark, tmp_path):
    with pytest.raises(LoadError, match=r"repeats 1 of its keys, such as \(id=1\) 2 times"):
        load(frame(spark, "id", "(1), (1)"), tmp_path / "t", on_day(1))
    assert not (tmp_path / "t").exists()


def test_columns_are_added_widened_and_dropped_with_no_new_delta_feature(spark, tmp_path):
    table = f"delta.`{tmp_path}`"
    spark.sql(
        f"CREATE TABLE {table} (id INT COMMENT 'the key', part STRING, n INT, old STRING NOT NULL, "
        "code VARCHAR(3), place STRUCT<x: INT COMMENT 'east'>) USING delta "
        "PARTITIONED BY (part) COMMENT 'ours' TBLPROPERTIES (team = 'a')"
    )
    load(frame(spark, "id, part, n, old", "(1, 'p', 1, 'x'), (2, 'p', 2, 'x')"), tmp_path, on_day(1))
    wider = frame(spark, "b, id, part, n", "('new', 1L, 'p', 5000000000), (NULL, 2L, 'p', 2)")
    wider = wider.selectExpr("*", "NULL AS code", "NULL AS place")
    assert counts(load(wider, tmp_path, on_day(2, auto_shrink=True))) == (0, 1, 0, 1)

    stored = read(spark, tmp_path)
    assert history(stored, "id, n, b") == [(1, 1, None, 1, 2), (1, 5000000000, "new", 2, None), (2, 2, None, 1, None)]
    assert "old" not in stored.columns
    assert stored.schema["id"].metadata == {"comment": "the key"}
    assert stored.schema["place"].dataType["x"].metadata == {"comment": "east"}
    assert "varchar(3)" in stored.schema["code"].metadata.values()
    definition = next(action["metaData"] for action in commits(tmp_path)[-1] if "metaData" in action)
    assert definition["partitionColumns"] == ["part"]
    assert (definition["description"], definition["configuration"]) == ("ours", {"team": "a"})
    assert len(protocols(tmp_path)) == 1


def test_a_clustered_table_with_a_constraint_keeps_both_when_it_is_rewritten(spark):
    table = f"clustered_{uuid4().hex}"
    spark.sql(f"CREATE TABLE {table} (id INT, n INT, old INT) USING delta CLUSTER BY (id)")
    spark.sql(f"ALTER TABLE {table} ADD CONSTRAINT positive CHECK (id > 0)")
    load(frame(spark, "id, n", "(1, 1), (2, 2)"), table, Append(auto_shrink=True))
    assert counts(load(frame(spark, "id, n", "(2, 2.5D), (3, 3D)"), table, Upsert(key="id"))) == (1, 1, 0, 0)

    assert rows(spark.table(table), "id, n") == [(1, 1.0), (2, 2.5), (3, 3.0)]
    detail = spark.sql(f"DESCRIBE DETAIL {table}").first()
    assert (detail.clusteringColumns, detail.properties["delta.constraints.positive"]) == (["id"], "id > 0")


def test_empty_text_in_a_partition_column_is_no_new_key(spark, tmp_path):
    spark.sql(f"CREATE TABLE delta.`{tmp_path}` (`the-part` STRING, n INT) USING delta PARTITIONED BY (`the-part`)")
    source = frame(spark, "`the-part`, n", "('', 1), ('__HIVE_DEFAULT_PARTITION__', 2)")
    load(source, tmp_path, Append())
    assert counts(load(source, tmp_path, Upsert(key=["the-part", "n"]))) == (0, 0, 0, 2)


def test_a_name_that_spark_would_change_is_refused(spark, tmp_path):
    with pytest.raises(LoadError, match=r"rename the column b\$\{y\}"):
        load(spark.range(1).toDF("b${y}"), tmp_path, Append())


def test_awkward_names_and_nested_values(spark, tmp_path):
    columns = "`a.b`, `it's`, change, delivered"
    first = "(1, map('k', 1), named_struct('x', 1), array(1)), (2, NULL, NULL, array(2))"
    second = "(1, map('k', 2), named_struct('x', 1), array(1)), (2, NULL, NULL, array(2))"
    load(frame(spark, columns, first), tmp_path, on_day(1, "a.b"))
    assert counts(load(frame(spark, columns, second), tmp_path, on_day(2, "a.b"))) == (0, 1, 0, 1)
    assert history(read(spark, tmp_path), "`a.b`, `it's`.k") == [(1, 1, 1, 2), (1, 2, 2, None), (2, None, 1, None)]


def test_a_table_that_sparksneeze_wrote_is_repaired_and_not_versioned_again(spark, tmp_path):
    def written(key, value, day, active):
        return f"({key}, '{value}', TIMESTAMP'2025-01-0{day}', TIMESTAMP'2999-12-31 22:59:59', {active}, '-19', '{{}}')"

    values = [
        written(1, "a", 1, False),
        written(1, "b", 2, True),
        written("NULL", "n", 1, True),
        written("NULL", "n", 2, True),
        written(3, "c", 1, True),
        "(4, 'd', NULL, NULL, NULL, NULL, NULL)",
    ]
    old = frame(spark, ", ".join(["id", "v", *MetadataColumns().names]), ", ".join(values))
    old.write.format("delta").save(str(tmp_path))
    source = frame(spark, "id, v", "(1, 'b'), (NULL, 'n'), (3, 'changed'), (4, 'd')")

    assert counts(load(source, tmp_path, on_day(5))) == (0, 1, 0, 3)
    assert history(read(spark, tmp_path).where("NOT id <=> 4"), "id, v") == [
        (1, "a", 1, 2),
        (1, "b", 2, None),
        (3, "c", 1, 5),
        (3, "changed", 5, None),
        (None, "n", 1, 2),
        (None, "n", 2, None),
    ]
    again = load(source, tmp_path, on_day(6))
    assert (counts(again), again.warnings) == ((0, 0, 0, 4), ())


def test_the_hash_tells_rows_apart_that_a_joined_text_does_not(spark):
    values = (
        "(NULL, 'x', NULL, NULL), ('x', NULL, NULL, NULL), ('a|b', 'c', NULL, NULL), ('a', 'b|c', NULL, NULL), "
        "('', NULL, NULL, NULL), (NULL, NULL, NULL, NULL), (NULL, NULL, array(1, NULL), NULL), "
        "(NULL, NULL, array(NULL, 1), NULL), (NULL, NULL, array(), NULL), "
        "(NULL, NULL, NULL, map('a', 1, 'b', 2)), (NULL, NULL, NULL, map('b', 2, 'a', 1))"
    )
    sample = frame(spark, "a, `it's b`, list, lookup", values)
    *different, reordered_map = [row[0] for row in sample.select(row_hash(sample.schema, sample.columns)).collect()]
    assert len(set(different)) == 10
    assert reordered_map == different[-1]
