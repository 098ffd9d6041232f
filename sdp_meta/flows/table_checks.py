"""The keys that break a table's checks, and their summary. Both are lazy plans, with no action.

Each check groups its offending rows by its key and by the carried columns, so that a row filter or a mask can judge a
group as it would judge those rows. No value of a referenced table is kept.

Meanwhile columns go by their places, as `c0`, `c1`..., so that no user's name can clash with one of ours.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from sdp_meta.changes.values import is_orderable
from sdp_meta.errors import did_you_mean
from sdp_meta.flows.api import FlowError
from sdp_meta.plan.queries import CHECK_NAME, ROWS_WITH_KEY, KeyCheck, Offences
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.variance import VarianceError
from sdp_meta.variance.pairs import Leniency, Pair
from sdp_meta.variance.sides import current_rows

_FAULTS = {
    "unique": ("occurs more than once", "occur more than once"),
    "no_overlap": ("has versions that overlap", "have versions that overlap"),
    "references": ("is not in {}", "are not in {}"),
}


def offending_keys(read: Offences, tables: Mapping[str, DataFrame]) -> DataFrame:
    checked = _CheckedTable(read, tables[read.table])
    found = (
        checked.offences(check, tables).selectExpr(f"{sql_string(check.name)} AS name", "*") for check in read.checks
    )
    return checked.as_stored(reduce(lambda first, other: first.unionByName(other, allowMissingColumns=True), found))


def no_offending_keys(read: Offences, table: DataFrame) -> DataFrame:
    """The columns of `offending_keys`, which need no referenced table."""
    checked = _CheckedTable(read, table)
    return checked.as_stored(checked.rows.selectExpr("'' AS name", "*", "0L AS n").limit(0))


class _CheckedTable:
    def __init__(self, read: Offences, table: DataFrame) -> None:
        self.read = read
        names = dict.fromkeys(name.lower() for name in (*read.shown, *read.validity))
        self.places = {name: f"c{n}" for n, name in enumerate(names)}
        self.fields = {name: _field(table, name, read.table) for name in names}
        self.rows = table.select(*(quote(field.name) for field in self.fields.values())).toDF(*self.places.values())

    def as_stored(self, offences: DataFrame) -> DataFrame:
        names = (self.fields[name.lower()].name for name in self.read.shown)
        return offences.select("name", *self._at(self.read.shown), "n").toDF(CHECK_NAME, *names, ROWS_WITH_KEY)

    def offences(self, check: KeyCheck, tables: Mapping[str, DataFrame]) -> DataFrame:
        """The check's columns and the carried ones, with `n`, the number of rows that have those values."""
        key, rows = self._at(check.columns), self.rows
        if check.demand == "references" or self.read.nulls_distinct:
            rows = rows.where(" AND ".join(f"{column} IS NOT NULL" for column in key))
        if check.demand == "no_overlap":
            return self._grouped(self._overlapping(rows, key), key)
        if self.read.validity and not check.names_any(self.read.validity):
            rows = rows.where(f"{self._at(self.read.validity)[1]} IS NULL")
        groups = self._grouped(rows, key)
        if check.demand == "references":
            return self._unmatched(groups, check, tables[check.table])
        if not self.read.carried:
            return groups.where("n > 1")
        total = f"sum(n) OVER (PARTITION BY {', '.join(key)}) AS total"
        return groups.selectExpr("*", total).where("total > 1").drop("total")

    def _at(self, names: Iterable[str]) -> list[str]:
        return [self.places[name.lower()] for name in names]

    def _grouped(self, rows: DataFrame, key: Sequence[str]) -> DataFrame:
        return rows.groupBy(*dict.fromkeys([*key, *self._at(self.read.carried)])).agg(F.count("*").alias("n"))

    def _overlapping(self, rows: DataFrame, key: Sequence[str]) -> DataFrame:
        """The closed versions that overlap another. Two open ones are for `unique` to report.

        In a struct, a missing start sorts before every sequence, and an open end after it, whatever their type.
        """
        start, end = self._at(self.read.validity)
        bounded = rows.selectExpr(
            "*",
            f"named_struct('open', false, 'at', {start}) AS low",
            f"named_struct('open', {end} IS NULL, 'at', {end}) AS high",
        ).where("low < high")
        in_order = f"PARTITION BY {', '.join(key)} ORDER BY low, high"
        earlier_end = f"max(high) OVER ({in_order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        overlaps = f"low < {earlier_end} OR high > lead(low) OVER ({in_order})"
        return bounded.selectExpr("*", f"{overlaps} AS is_overlapping").where("is_overlapping AND NOT high.open")

    def _unmatched(self, groups: DataFrame, check: KeyCheck, other: DataFrame) -> DataFrame:
        """Two types are compared as a variance check does it, since Spark's own coercion rounds or fails."""
        theirs = {f"r{n}": _field(other, name, check.table) for n, name in enumerate(check.referenced)}
        conditions = []
        for name, (place, field) in zip(check.columns, theirs.items(), strict=True):
            pair = Pair(self.fields[name.lower()], field, Leniency(ordered_arrays=True))
            try:
                conditions.append("{} = {}".format(*pair.comparable(self.places[name.lower()], place)))
            except VarianceError:
                ours, its = (kind.simpleString() for kind in pair.types)
                message = f"{name} is {ours}, and {check.table}.{field.name} is {its}, so they cannot match. Cast one."
                raise FlowError(message) from None
        keys = self._current(other, check).select(*(quote(field.name) for field in theirs.values())).toDF(*theirs)
        return groups.join(keys, F.expr(" AND ".join(conditions)), "left_anti")

    def _current(self, other: DataFrame, check: KeyCheck) -> DataFrame:
        """Another table's spec is not at hand, so its columns tell whether it keeps history."""
        validity = self.read.validity if check.table == self.read.table else ()
        if not validity:
            return current_rows(other, check.referenced)
        names_a_version = {name.lower() for name in validity} & {name.lower() for name in check.referenced}
        return other if names_a_version else other.where(f"{quote(validity[1])} IS NULL")


def _field(rows: DataFrame, name: str, table: str) -> StructField:
    field = next((each for each in rows.schema if each.name.lower() == name.lower()), None)
    if field is None:
        raise FlowError(f"{table} has no column '{name}' to check.{did_you_mean(name, rows.columns)}")
    if not is_orderable(field.dataType):
        raise FlowError(f"{table}.{field.name} is {field.dataType.simpleString()}, by which no rows can be grouped.")
    return field


def offence_summary(offences: DataFrame, table: str, checks: Sequence[KeyCheck]) -> DataFrame:
    """One row: `checks` (the offending keys of each), `breached` and `verdict`. `table` holds the offences."""
    counts = {f"n{n}": check for n, check in enumerate(checks)}
    counted = offences.selectExpr(*(f"{_count_of_keys(check)} AS {count}" for count, check in counts.items()))
    breached = f"array_max(array({', '.join(counts)})) > 0"
    breaches = ", ".join(_breach(check, count) for count, check in counts.items())
    see = sql_string(f"The keys are in {table}.")
    return counted.selectExpr(
        f"map({', '.join(f'{sql_string(check.name)}, {count}' for count, check in counts.items())}) AS checks",
        f"{breached} AS breached",
        f"IF({breached}, concat_ws(' ', {breaches}, {see}), 'No key breaks a check.') AS verdict",
    )


def _count_of_keys(check: KeyCheck) -> str:
    """A key has a row for each value of the carried columns. A struct is counted even if it holds only NULL."""
    key = f"struct({', '.join(map(quote, check.columns))})"
    return f"count(DISTINCT IF({CHECK_NAME} = {sql_string(check.name)}, {key}, NULL))"


def _breach(check: KeyCheck, count: str) -> str:
    one, many = (fault.format(check.table) for fault in _FAULTS[check.demand])
    fault = f"IF({count} = 1, {sql_string(f' key {one}.')}, {sql_string(f' keys {many}.')})"
    opening = sql_string(f"The check {check.name} is breached: ")
    return f"IF({count} = 0, NULL, concat({opening}, format_number({count}, 0), {fault}))"
