"""Each case is a column of one wide row, so that a table of cases costs one query."""

import pytest

from sdp_meta.variance import Tolerance, spot_variance

EQUAL = {
    "nulls": ("string(NULL)", "string(NULL)"),
    "void": ("NULL", "CAST(NULL AS MAP<INT, INT>)"),
    "nan": ("double('NaN')", "float('NaN')"),
    "zeros": ("0D", "double('-0.0')"),
    "int_and_double": ("1", "1.0D"),
    "scales": ("1.5BD", "1.500BD"),
    "decimal_and_double": ("0.1BD", "0.1D"),
    "text_and_number": ("'007'", "7"),
    "text_and_boolean": ("'TRUE'", "true"),
    "text_and_date": ("'2024-02-29'", "DATE'2024-02-29'"),
    "date_and_midnight": ("DATE'2024-02-29'", "TIMESTAMP'2024-02-29 00:00:00'"),
    "binary": ("X'00FF'", "X'00FF'"),
    "array_order": ("array(array(1, NULL), array(3))", "array(array(3), array(NULL, 1))"),
    "map_order": ("map('a', map(1, 2, 3, 4), 'b', NULL)", "map('b', NULL, 'a', map(3, 4, 1, 2))"),
    "field_order": ("named_struct('a', 1, 'B', 2)", "named_struct('b', 2L, 'a', 1)"),
    "nested_nan": ("array(named_struct('x', double('NaN')))", "array(named_struct('x', double('NaN')))"),
}
DIFFERENT = {
    "null_and_empty_text": ("string(NULL)", "''"),
    "null_and_empty_array": ("CAST(NULL AS ARRAY<INT>)", "CAST(array() AS ARRAY<INT>)"),
    "null_and_empty_map": ("CAST(NULL AS MAP<INT, INT>)", "CAST(map() AS MAP<INT, INT>)"),
    "null_and_struct_of_null": ("CAST(NULL AS STRUCT<a: INT>)", "named_struct('a', int(NULL))"),
    "void_and_value": ("NULL", "1"),
    "nan_and_null": ("double('NaN')", "double(NULL)"),
    "big": ("9007199254740993L", "9007199254740992L"),
    "big_and_double": ("9007199254740993L", "9007199254740992D"),
    "big_and_text": ("9007199254740993L", "'9007199254740992'"),
    "wide_decimals": ("CAST(1 AS DECIMAL(38, 0))", "CAST(1.00000000000000000001 AS DECIMAL(38, 20))"),
    "fraction_and_int": ("'1.4'", "1"),
    "junk_and_null": ("'x'", "int(NULL)"),
    "case": ("'a'", "'A'"),
    "blanks": ("'a'", "'a '"),
    "binary": ("X'00FF'", "X'00FE'"),
    "repeats": ("array(1, 1, 2)", "array(1, 2, 2)"),
    "swapped_fields": ("named_struct('a', 1, 'b', 2)", "named_struct('a', 2, 'b', 1)"),
    "swapped_values": ("map('a', 1, 'b', 2)", "map('a', 2, 'b', 1)"),
    "date_and_noon": ("DATE'2024-02-29'", "TIMESTAMP'2024-02-29 12:00:00'"),
}


def differing(spark, cases, **options):
    sides = [spark.range(1).selectExpr("id", *(f"{pair[n]} AS {name}" for name, pair in cases.items())) for n in (0, 1)]
    return [name for row in spot_variance(*sides, "id", details=True, **options).collect() for name in row.variance]


@pytest.fixture(params=["true", "false"])
def either_ansi_mode(spark, request):
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", request.param)
    yield
    spark.conf.set("spark.sql.ansi.enabled", before)


def test_equal_values_are_equal(spark, either_ansi_mode):
    assert differing(spark, EQUAL) == []


def test_different_values_differ(spark, either_ansi_mode):
    assert differing(spark, DIFFERENT) == sorted(DIFFERENT)


def test_the_order_of_arrays_can_count(spark):
    cases = {name: EQUAL[name] for name in ("array_order", "map_order")}
    assert differing(spark, cases, ordered_arrays=True) == ["array_order"]


def test_case_and_blanks_can_be_ignored_everywhere_or_by_column(spark):
    cases = {"a": ("'É'", r"' é\t'"), "b": ("map('K', array('x'))", "map('k ', array('X'))"), "c": ("'a b'", "'ab'")}
    assert differing(spark, cases, ignore_case=True, ignore_blanks=True) == ["c"]
    assert differing(spark, cases, ignore_case=["A"], ignore_blanks=True) == ["b", "c"]


def test_a_tolerance_includes_its_edge_and_forgives_nothing_but_a_gap(spark):
    cases = {
        "edge": ("1.10BD", "1.11BD"),
        "float_edge": ("1.10D", "1.11D"),
        "x_beyond": ("1.10BD", "1.1101BD"),
        "x_float_beyond": ("1.10D", "1.1101D"),
        "x_null": ("double(NULL)", "0D"),
        "x_nan": ("double('NaN')", "0D"),
        "x_infinite": ("1D", "double('Infinity')"),
        "x_big": ("9007199254740993L", "9007199254740992L"),
        "x_huge": ("100000000000000000000000000001BD", "100000000000000000000000000000BD"),
        "x_overflow": ("9223372036854775807L", "-9223372036854775807L"),
        "relative": ("110", "100"),
        "x_relative": ("100", "90"),
        "x_tiny": ("1E-20", "2E-20"),
        "text": ("'1.0'", "'1.01'"),
        "seconds": ("TIMESTAMP'2024-01-01 00:00:00'", "TIMESTAMP'2024-01-01 00:00:02'"),
        "x_seconds": ("TIMESTAMP'2024-01-01 00:00:00'", "TIMESTAMP'2024-01-01 00:00:02.001'"),
    }
    tolerances = {"*": 0.01, "text": 0.01, "seconds": 2, "x_seconds": 2, "x_infinite": "100%"}
    tolerances |= {"relative": "10%", "x_tiny": "10%", "x_relative": Tolerance(relative=0.1)}
    assert differing(spark, cases, tolerances=tolerances) == sorted(name for name in cases if name.startswith("x_"))
