"""Seeded random tables, compared by Spark and by a few lines of plain Python."""

import math
import random
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

from sdp_meta.variance import Latest, Side, spot_variance
from tests.variance.tables import found, in_order

VALUES = {
    "big bigint": [0, 1, 2, 2**53, 2**53 + 1, -(2**63)],
    "real double": [0.0, -0.0, 0.5, 2.0, math.nan, math.inf],
    "exact decimal(38,20)": [Decimal(1), Decimal("1.00000000000000000001"), Decimal(3)],
    "text string": ["", "a", "A", " a", "b"],
    "bytes binary": [b"", b"\0", b"\xff"],
    "items array<string>": [[], ["a", "b"], ["b", "a"], ["A", "b"], ["a", None], ["a", "a"], ["a"]],
    "entries map<string,int>": [{}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2, "b": 1}, {"a": None}],
    "point struct<x:int,y:int>": [(1, 2), (2, 1), (None, None)],
}
NAMES = [column.split()[0] for column in VALUES]
OPTIONS = [
    {},
    {"extra_keys": True, "ordered_arrays": True},
    {"ignore_case": True, "ignore_blanks": True, "tolerances": {"*": 1}},
]


def random_sides(rng):
    expected, actual = [], []
    pools = [[*pool, None] for pool in VALUES.values()]
    for key in ((a, b) for a in (None, *range(150)) for b in (None, "", "k")):
        base = [rng.choice(pool) for pool in pools]
        for side in (expected, actual):
            for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2, 3])):
                changed = (rng.choice(p) if rng.random() < 0.08 else v for v, p in zip(base, pools, strict=True))
                side.append((*key, *changed))
    rng.shuffle(actual)
    return expected, actual


def plain(value, options):
    if isinstance(value, str):
        return value.strip().lower() if options.get("ignore_case") else value
    if isinstance(value, list):
        items = [plain(item, options) for item in value]
        return items if options.get("ordered_arrays") else Counter(items)
    return "NaN" if value != value else value


def same(left, right, options):
    left, right = plain(left, options), plain(right, options)
    numbers = all(isinstance(value, int | float | Decimal) for value in (left, right))
    return left == right or (numbers and "tolerances" in options and abs(left - right) <= 1)


def by_python(expected, actual, options):
    groups = defaultdict(lambda: ([], []))
    for side, rows in enumerate((expected, actual)):
        for row in rows:
            groups[row[:2]][side].append(row[2:])
    for key, (wanted, got) in groups.items():
        if not wanted and not options.get("extra_keys"):
            continue
        if not wanted or not got:
            yield (*key, ["MISSING_PRIMARY_KEY" if wanted else "EXTRA_PRIMARY_KEY"])
        if len(wanted) > 1 or len(got) > 1:
            yield (*key, ["DUPLICATE_PRIMARY_KEY"])
        if len(wanted) == 1:
            cells = (zip(NAMES, wanted[0], row, strict=True) for row in got)
            names = [sorted(name for name, left, right in row if not same(left, right, options)) for row in cells]
            yield from ((*key, each) for each in names if all(names))


@pytest.mark.parametrize(("seed", "options"), list(enumerate(OPTIONS)))
def test_spark_and_python_find_the_same_rows(spark, seed, options):
    expected, actual = random_sides(random.Random(seed))
    frames = [spark.createDataFrame(rows, ", ".join(["a int", "b string", *VALUES])) for rows in (expected, actual)]
    wanted = in_order(by_python(expected, actual, options))
    assert {name for row in wanted for name in row[2]} >= {"MISSING_PRIMARY_KEY", "DUPLICATE_PRIMARY_KEY", "items"}
    assert found(spot_variance(*frames, ["a", "b"], **options)) == wanted


@pytest.mark.parametrize("ignore_null_updates", [False, True])
def test_the_latest_rows_are_what_replaying_the_log_leaves(spark, ignore_null_updates):
    rng = random.Random(7)
    log = [(rng.randrange(60), seq, rng.choice("UUUD"), rng.choice([None, 1, 2])) for seq in range(400)]
    log[150] = (None, 150, "T", None)
    state = {}
    for key, _, op, value in log:
        if op == "T":
            state.clear()
        elif op == "D":
            state.pop(key, None)
        else:
            state[key] = state.get(key) if value is None and ignore_null_updates else value
    rng.shuffle(log)
    latest = Latest(
        keys="id",
        sequence_by="seq",
        apply_as_deletes="op = 'D'",
        apply_as_truncates="op = 'T'",
        except_column_list=["seq", "op"],
        ignore_null_updates=ignore_null_updates,
    )
    expected = spark.createDataFrame(log, "id int, seq int, op string, v int")
    actual = spark.createDataFrame([*state.items(), (99, 1)], "id int, v int")
    variance = spot_variance(expected, actual, "id", expected_side=Side(latest=latest), extra_keys=True)
    assert found(variance) == [(99, ["EXTRA_PRIMARY_KEY"])]
