import re

import pytest

from sdp_meta.variance import Side, Tolerance, Totals, VarianceError, spot_variance, summarize_variance
from tests.variance.tables import KEYS, found, in_order, products, table

MISSING, DUPLICATE, EXTRA = ["MISSING_PRIMARY_KEY"], ["DUPLICATE_PRIMARY_KEY"], ["EXTRA_PRIMARY_KEY"]
SIX_ROWS = [
    (1001, "Black", ["quantity"]),
    (1003, "Blue", ["gift", "unitprice"]),
    (1003, "Blue", ["fragile", "gift", "productname", "quantity", "unitprice"]),
    (1003, "Blue", DUPLICATE),
    (1005, "White", MISSING),
    (1007, "Green", ["fragile"]),
]


def test_the_products_differ_in_six_rows(spark):
    variance = spot_variance(*products(spark), KEYS)
    assert variance.columns == ["productid", "colour", "variance"]
    assert found(variance) == in_order(SIX_ROWS)


def test_extra_keys_and_the_name_of_the_result_are_options(spark):
    variance = spot_variance(*products(spark), KEYS, extra_keys=True, result_column="Why.not")
    assert variance.columns[-1] == "Why.not"
    assert found(variance) == in_order([*SIX_ROWS, (1005, "Whiteee", EXTRA)])
    assert summarize_variance(variance, result_column="Why.not").count() == 8


def test_the_summary_counts_by_column_or_by_combination(spark):
    variance = spot_variance(*products(spark), KEYS)
    assert [tuple(row) for row in summarize_variance(variance).collect()] == [
        *((name, 2, 33.33) for name in ("fragile", "gift", "quantity", "unitprice")),
        *((name, 1, 16.67) for name in (*DUPLICATE, *MISSING, "productname")),
    ]
    assert found(summarize_variance(variance, by="combination")) == in_order((row[2], 1, 16.67) for row in SIX_ROWS)


def test_a_wide_summary_reads_each_side_once_and_nothing_before_it_is_used(spark, capsys):
    side = spark.range(3).selectExpr("id", *(f"IF(id < 0, id, raise_error('read')) + {n} AS c{n}" for n in range(60)))
    summarize_variance(spot_variance(side, side, ["id"])).explain()
    plan = capsys.readouterr().out
    assert plan.count("Range (0, 3") == 2
    assert not re.search("Join|Python|InMemory|RDD", plan)


def test_null_keys_match_each_other(spark):
    expected = table(spark, "a, b, v", "NULL, 1, 'x'", "NULL, NULL, 'x'", "1, NULL, 'x'", "2, NULL, 'x'")
    actual = table(spark, "a, b, v", "NULL, 1, 'y'", "NULL, NULL, 'x'", "NULL, NULL, 'z'", "2, NULL, 'x'")
    assert found(spot_variance(expected, actual, ("a", "b"))) == in_order(
        [(None, 1, ["v"]), (None, None, DUPLICATE), (1, None, MISSING)]
    )


def test_a_key_that_repeats_in_expected_is_reported_once(spark):
    expected = table(spark, "id, v", "1, 'a'", "1, 'b'", "2, 'a'", "2, 'a'")
    actual = table(spark, "id, v", "1, 'c'")
    assert found(spot_variance(expected, actual, "id")) == [(1, DUPLICATE), (2, DUPLICATE), (2, MISSING)]


@pytest.mark.parametrize(
    ("expected", "actual", "missing"),
    [
        (["9007199254740993L", "9007199254740992L"], ["9007199254740992D"], ["9007199254740993"]),
        (["'1'", "'x'", "'y'"], ["1"], ["x", "y"]),
        (["double('NaN')", "0D", "1D"], ["double('NaN')", "double('-0.0')"], [1.0]),
        (["map('a', 1, 'b', 2)", "map('a', 2)"], ["map('b', 2, 'a', 1)"], [{"a": 2}]),
        (["1", "2"], ["1L"], [2]),
    ],
)
def test_keys_of_any_type_match_by_value(spark, expected, actual, missing):
    variance = spot_variance(table(spark, "id", *expected), table(spark, "id", *actual), "id")
    assert found(variance) == [(key, MISSING) for key in missing]


def test_columns_are_chosen_ignored_and_mapped_in_any_case(spark):
    expected = table(spark, "Id, A, B, C, gone", "1, 1, 1, 1, 1")
    actual = table(spark, "key, a, bee, c, more", "1, 2, 2, 2, 2")

    def differing(**options):
        return found(spot_variance(expected, actual, ["ID"], column_map={"id": "KEY", "b": "Bee"}, **options))

    assert differing(ignore=["GONE", "c"]) == [(1, ["a", "b"])]
    assert differing(columns=["b"]) == [(1, ["b"])]
    assert differing(shared_columns=True) == [(1, ["a", "b", "c"])]


def test_any_column_name_is_only_a_name(spark):
    names = ["k 0", "a.b", "it's", "tick`", "${x}", "e", "finding", "MISSING_PRIMARY_KEY"]
    expected = spark.range(1).selectExpr(*["id"] * len(names)).toDF(*names)
    actual = spark.range(1).selectExpr("id", *["id + 1"] * (len(names) - 1)).toDF(*names)
    assert found(spot_variance(expected, actual, ["k 0"])) == [(0, sorted(name.lower() for name in names[1:]))]


def test_details_hold_both_values_and_their_gap(spark):
    expected, actual = table(spark, "id, n, b, t", "1, 10, X'00', 'a'"), table(spark, "id, n, b, t", "1, 7, X'FF', 'a'")
    (row,) = spot_variance(expected, actual, "id", details=True).collect()
    assert (row.expected_rows, row.actual_rows) == (1, 1)
    assert list(map(tuple, row.differences)) == [("b", "0x00", "0xFF", None), ("n", "10", "7", 3.0)]


def test_totals_compare_counts_and_sums_by_group(spark):
    big = "9223372036854775807L"
    expected = table(spark, "g, n", "'same', 1", "'same', 2", "'sum', 100", "'near', 100", "NULL, 1", "'gone', 1")
    actual = table(spark, "g, n", "'same', 3", "'sum', 103", "'near', 101", "NULL, 1", *[f"'new', {big}"] * 2)
    variance = spot_variance(expected, actual, ["g"], totals=Totals(sums=["n"]), tolerances={"n": "2%"})
    assert found(variance) == [("gone", MISSING), ("new", EXTRA), ("same", ["row_count"]), ("sum", ["n"])]


def test_totals_need_no_groups_and_read_text_as_numbers(spark):
    expected, actual = table(spark, "n", "'0.1'", "'0.2'", "' '"), table(spark, "n", "0.1D", "0.2D")
    assert found(spot_variance(expected, actual, [], totals=Totals(sums="n"))) == [(["row_count"],)]


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ([], {}, "at least one key"),
        ([1], {}, "list of non-empty strings"),
        (["id", "ID"], {}, "given twice"),
        (["idd"], {}, "expected has no column 'idd'. Did you mean 'id'"),
        (["id"], {"columns": ["gone"]}, "actual has no column 'gone'"),
        (["id"], {"ignore": ["nam"]}, "Did you mean 'name'"),
        (["id"], {"ignore": ["id"]}, "is a key"),
        (["id"], {"result_column": "ID"}, "two columns called"),
        (["id"], {"columns": "tags"}, "'tags' is array<int> in expected and int in actual"),
        (["id"], {"columns": "s"}, "'s.a' is on one side only"),
        (["id"], {"columns": "flag", "tolerances": {"flag": 1}}, "neither a number nor a time"),
        (["id"], {"columns": "name", "tolerances": {"*": 1}}, "No compared column is a number"),
        (["id"], {"tolerances": {"name": "lots"}}, "not a tolerance"),
        (["id"], {"totals": Totals(sums="flag")}, "cannot be summed"),
        (["id"], {"columns": "name", "actual_side": Side(select=["id", "name", "name"])}, "2 columns called 'name'"),
    ],
)
def test_a_mistake_is_named_before_any_row_is_read(spark, keys, options, message):
    expected = table(spark, "id, name, flag, tags, s, gone", "1, 'a', true, array(1), named_struct('a', 1), 1")
    actual = table(spark, "id, name, flag, tags, s", "1, 'a', true, 1, named_struct('b', 1)")
    with pytest.raises(VarianceError, match=message):
        spot_variance(expected, actual, keys, **options)


def test_only_batch_frames_are_compared(spark):
    with pytest.raises(VarianceError, match="actual must be a Spark DataFrame, not list"):
        spot_variance(spark.range(1), [], "id")
    with pytest.raises(VarianceError, match="expected is a stream"):
        spot_variance(spark.readStream.format("rate").load(), spark.range(1), "id")


@pytest.mark.parametrize(
    ("text", "absolute", "relative"),
    [(0.5, 0.5, 0), ("2%", 0, 0.02), (" 1 + 50 % ", 1, 0.5), ("1e+3", 1000, 0)],
)
def test_tolerances_are_read_as_people_write_them(text, absolute, relative):
    assert Tolerance.parse(text) == Tolerance(absolute=absolute, relative=relative)


@pytest.mark.parametrize("text", ["-1", "nan", "inf", "1,5", "%", "", "2% + 1", True])
def test_what_is_no_tolerance_is_refused(text):
    with pytest.raises(VarianceError):
        Tolerance.parse(text)
