"""Types at every depth, and casts with ANSI mode off. These also run on Spark 3.5 and through Spark Connect."""

import json
from datetime import date
from decimal import Decimal

import pytest
from pyspark.sql import types as T

from sdp_meta import load
from sdp_meta.errors import reason
from sdp_meta.strategies import Append, Upsert
from sdp_meta.strategies.batch import aligned
from tests.strategies.tables import counts, frame, read


@pytest.fixture(autouse=True)
def without_ansi(spark):
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", "false")
    yield
    spark.conf.set("spark.sql.ansi.enabled", before)


@pytest.fixture
def deliver(spark, tmp_path):
    def deliver(strategy, *records):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        file.write_text("\n".join(map(json.dumps, records)))
        return load(file, tmp_path / "table", strategy, spark=spark)

    return deliver


def stored(spark, folder):
    table = read(spark, folder / "table").orderBy("id")
    data = table.drop(*(name for name in table.columns if name.startswith("_META")))
    return [row.asDict(recursive=True) for row in data.collect()]


def test_the_type_rules_hold_at_every_depth(spark, tmp_path, deliver):
    first = {"id": 1, "sizes": [10, 9], "lines": [{"n": 1}], "home": {"city": "Oslo", "zip": 150}, "tags": [1]}
    deliver(Upsert(key="id"), first, first | {"id": 2})
    second = {"id": 2, "sizes": [], "lines": [], "home": {"floor": 3, "zip": "151"}, "tags": None}
    unchanged = {"id": 1, "sizes": [10, 9], "lines": [{"n": "1"}], "home": {"zip": 150}, "tags": ["1"]}

    assert counts(deliver(Upsert(key="id"), second)) == (0, 1, 0, 0)
    assert counts(deliver(Upsert(key="id"), unchanged)) == (0, 0, 0, 1)
    assert stored(spark, tmp_path) == [
        first | {"home": {"city": "Oslo", "zip": 150, "floor": None}},
        second | {"home": {"city": "Oslo", "zip": 151, "floor": 3}},
    ]


def test_a_type_that_was_guessed_from_no_values_fits_any(spark, tmp_path, deliver):
    blank = {"id": 1, "sizes": [], "lines": [], "n": None, "text": "a"}
    full = {"id": 2, "sizes": [10, 9], "lines": [{"n": 1}], "n": 5, "text": 7}
    deliver(Append(), blank)
    deliver(Append(), full)
    last = blank | {"id": 3, "n": "five"}
    deliver(Append(widen_to_string=True), last)
    assert stored(spark, tmp_path) == [blank, full | {"n": "5", "text": "7"}, last]


def test_declared_text_stays_text_while_it_is_empty(spark, tmp_path, deliver):
    spark.sql(f"CREATE TABLE delta.`{tmp_path}/table` (id BIGINT, zip STRING) USING delta")
    deliver(Append(), {"id": 1, "zip": 150})
    assert stored(spark, tmp_path) == [{"id": 1, "zip": "150"}]


def test_text_is_parsed_as_the_reader_options_say(spark, tmp_path):
    frame(spark, "id, amount, day", "(1, 1000.00BD, DATE'2025-01-01')").write.save(str(tmp_path / "table"), "delta")
    (file := tmp_path / "more.csv").write_text("id;amount;day\n2;1.200,50;01.02.2025\n")
    load(file, tmp_path / "table", Append(), spark=spark, options={"locale": "de-DE", "dateFormat": "dd.MM.yyyy"})
    assert stored(spark, tmp_path)[1] == {"id": 2, "amount": Decimal("1200.50"), "day": date(2025, 2, 1)}


def cast(spark, value, kind):
    wanted = spark.sql(f"SELECT CAST(NULL AS {kind}) AS v").schema
    return aligned(frame(spark, "v", f"({value})"), list(wanted)).first()[0]


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("named_struct('B', '2', 'a b', 1)", "STRUCT<`a b`: BIGINT, b: INT, c: INT>", T.Row(1, 2, None)),
        ("map('1', array('2', NULL))", "MAP<INT, ARRAY<INT>>", {1: [2, None]}),
        ("array(NULL, named_struct('a', '1'))", "ARRAY<STRUCT<a: INT>>", [None, T.Row(1)]),
        ("array('0.1', '9007199254740992', '-inf', '1e300')", "ARRAY<DOUBLE>", [0.1, 2**53, float("-inf"), 1e300]),
    ],
)
def test_values_are_cast_by_name(spark, value, kind, expected):
    assert cast(spark, value, kind) == expected


@pytest.mark.parametrize(
    ("value", "kind", "shown"),
    [
        ("'n/a'", "INT", "n/a"),
        ("'3000000000'", "INT", "3000000000"),
        ("array('1', 'XL')", "ARRAY<INT>", "XL"),
        ("named_struct('a', '1.005')", "STRUCT<a: DECIMAL(5, 2)>", "1.005"),
        ("map('k', '2025-01-01 10:00:00')", "MAP<STRING, DATE>", "2025-01-01 10:00:00"),
        ("array(9007199254740993L)", "ARRAY<DOUBLE>", "9007199254740993"),
        ("'9007199254740993'", "DOUBLE", "9007199254740993"),
        ("'1e400'", "DOUBLE", "1e400"),
        ("'10:00'", "TIMESTAMP", "10:00"),
        ("'text'", "ARRAY<INT>", "text"),
    ],
)
def test_a_value_that_would_not_survive_stops_the_query(spark, value, kind, shown):
    with pytest.raises(Exception, match="cannot hold") as raised:
        cast(spark, value, kind)
    assert f"cannot hold the value '{shown}'" in reason(raised.value)
