"""Expectations as part of a flow's one pass over its rows. Anything but true is a violation."""

import itertools
from collections import Counter
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sdp_meta.errors import reason
from sdp_meta.local.api.declarations import Expectation, Expression
from sdp_meta.local.internals.calls import Metrics
from sdp_meta.local.internals.conditions import ResolvedCondition, with_column_as_in_a_filter
from sdp_meta.local.results import PipelineError, RuleCount
from sdp_meta.local.store.parquet import observed
from sdp_meta.sql.guards import stop_if
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote


def as_column(expression: Expression) -> Column:
    return expression if isinstance(expression, Column) else F.expr(expression)


def check_expectations(frame: DataFrame, dataset: str, rules: Sequence[Expectation]) -> None:
    if repeated := [name for name, count in Counter(rule.name for rule in rules).items() if count > 1]:
        raise PipelineError(f"{dataset} has two expectations called '{repeated[0]}'.")
    for rule in rules:
        try:
            resolved = ResolvedCondition(frame, as_column(rule.constraint))
        except Exception as error:
            raise PipelineError(f"The expectation '{rule.name}' of {dataset} is wrong: {reason(error)}") from error
        if resolved.has_subquery_or_python:
            raise PipelineError(
                f"The expectation '{rule.name}' of {dataset} may hold no subquery and no Python function."
            )


class Tally:
    """The expectations on one flow's way, and their counts so far."""

    def __init__(self, flow: str) -> None:
        self._flow = flow
        self._observations: dict[str, tuple[str, Sequence[Expectation]]] = {}
        self._numbers = itertools.count()
        self._sums: Counter[tuple[str, str]] = Counter()

    def enforce(
        self, frame: DataFrame, dataset: str, rules: Sequence[Expectation], shown: Sequence[str] = ()
    ) -> DataFrame:
        """`shown` are the columns that a failure prints, if not all."""
        if not rules:
            return frame
        flags = [f"__holds{position}" for position in range(len(rules))]
        holds = [F.coalesce(as_column(r.constraint), F.lit(False)).alias(f) for r, f in zip(rules, flags, strict=True)]
        flagged = (
            with_column_as_in_a_filter(frame, "__holds", F.struct(*holds)).select("*", "__holds.*").drop("__holds")
        )
        if fatal := [(rule, flag) for rule, flag in zip(rules, flags, strict=True) if rule.action == "fail"]:
            flagged = flagged.where(self._stop_unless(fatal, shown or frame.columns))
        kept = " AND ".join(flag for rule, flag in zip(rules, flags, strict=True) if rule.action == "drop") or "true"
        name = f"expectations {next(self._numbers)} of {self._flow}"
        # A view that a flow reads twice is counted once.
        if all(dataset != counted for counted, _ in self._observations.values()):
            self._observations[name] = (dataset, rules)
        counts = {flag: f"count_if({flag})" for flag in flags}
        return observed(flagged, name, rows="count(1)", kept=f"count_if({kept})", **counts).where(kept).drop(*flags)

    def add(self, metrics: Metrics) -> None:
        for name in self._observations:
            self._sums.update({(name, key): value for key, value in metrics.get(name, {}).items()})

    @property
    def dropped(self) -> int:
        return sum(self._sums[name, "rows"] - self._sums[name, "kept"] for name in self._observations)

    @property
    def counts(self) -> tuple[RuleCount, ...]:
        """None for a flow that had no input, as on Databricks."""
        return tuple(
            RuleCount(rule.name, dataset, rule.action, passed, self._sums[name, "rows"] - passed)
            for name, (dataset, rules) in self._observations.items()
            if (name, "rows") in self._sums
            for position, rule in enumerate(rules)
            for passed in [self._sums[name, f"__holds{position}"]]
        )

    def _stop_unless(self, fatal: Sequence[tuple[Expectation, str]], columns: Sequence[str]) -> str:
        broken = ", ".join(f"IF({flag}, NULL, {sql_string(rule.name)})" for rule, flag in fatal)
        opening = f"[EXPECTATION_VIOLATION.VERBOSITY_ALL] Flow '{self._flow}' failed to meet the expectation."
        record = f"left(to_json(struct({', '.join(map(quote, columns))}), map('ignoreNullFields', 'false')), 1000)"
        parts = [
            sql_string(f"{opening} Violated expectations: '"),
            f"concat_ws(', ', {broken})",
            sql_string("'. Output record: "),
        ]
        return stop_if(f"NOT ({' AND '.join(flag for _, flag in fatal)})", f"concat({', '.join(parts)}, {record})")
