"""What the rules, quarantines and checks of an update found, with a few rows of each as text."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sdp_meta.errors import SdpMetaError, is_spark_error, reason
from sdp_meta.local import FlowResult, RuleCount, UpdateResult, Warehouse
from sdp_meta.plan import Plan
from sdp_meta.plan.queries import ERRORS, OffenceSummary, TableRead, Variance
from sdp_meta.sql.names import quote

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


SAMPLE_ROWS = 10
_LONGEST_VALUE = 300
_WITHHELD = "A row filter or a column mask covers this table's data, so its rows are not copied into this page."


@dataclass(frozen=True, kw_only=True)
class SampledRows:
    table: str
    written: int
    """By this update. The rows are any that the table holds."""
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str | None, ...], ...] = ()
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class CheckOutcome:
    table: str
    summary: dict[str, object] | None
    """None if this update wrote no summary of a variance check, as when a breach failed it."""
    error: str | None
    differences: SampledRows

    @property
    def breached(self) -> bool:
        return bool(self.error or (self.summary and self.summary["breached"]))


def quarantine_samples(plan: Plan, update: UpdateResult, warehouse: Warehouse) -> list[SampledRows]:
    """Only tables that gained rows are read: each read costs Spark a moment, and there may be hundreds."""
    written = _rows_written(update)
    tables = [table for table in plan.tables if table.role == "quarantine" and written.get(table.name)]
    return [_sample(table.name, written[table.name], update, warehouse) for table in tables]


def check_outcomes(plan: Plan, update: UpdateResult, warehouse: Warehouse) -> list[CheckOutcome]:
    written, errors = _rows_written(update), {flow.target: flow.error for flow in update.flows}
    outcomes = []
    for table in plan.tables:
        read = table.flows[0].query.read
        if isinstance(read, OffenceSummary) and (name := read.offences) in written:
            keys = _sample(name, written[name], update, warehouse)
            counts = _counted(read, warehouse)
            outcomes.append(CheckOutcome(table=name, summary=counts, error=errors.get(table.name), differences=keys))
        rows = read.inputs.get("differences") if isinstance(read, Variance) else None
        if rows and isinstance(rows.read, TableRead) and (name := rows.read.table) in written:
            summary = warehouse.read(table.name).first() if table.name in written else None
            outcomes.append(
                CheckOutcome(
                    table=name,
                    summary=summary.asDict() if summary else None,
                    error=errors.get(table.name),
                    differences=_sample(name, written[name], update, warehouse),
                )
            )
    return sorted(outcomes, key=lambda outcome: not outcome.breached)


def _counted(read: OffenceSummary, warehouse: Warehouse) -> dict[str, object]:
    """From the keys, since a breach that fails the update leaves the stored summary as it was."""
    from sdp_meta.flows.table_checks import offence_summary

    (summary,) = offence_summary(warehouse.read(read.offences), read.offences, read.checks).collect()
    return summary.asDict()


def _rows_written(update: UpdateResult) -> dict[str, int]:
    written: dict[str, int] = {}
    for flow in update.flows:
        if flow.status == "COMPLETED":
            written[flow.target] = written.get(flow.target, 0) + flow.rows_written
    return written


def _sample(table: str, written: int, update: UpdateResult, warehouse: Warehouse) -> SampledRows:
    """A page gets passed around, and no mask applies to it."""
    if not written:
        return SampledRows(table=table, written=0)
    if any(flow.hides_values for flow in update.flows if flow.target == table):
        return SampledRows(table=table, written=written, note=_WITHHELD)
    try:
        texts = _as_text(warehouse.read(table).limit(SAMPLE_ROWS))
        rows = tuple(tuple(map(_shortened, row)) for row in texts.collect())
    except Exception as error:
        if not isinstance(error, SdpMetaError) and not is_spark_error(error):
            raise
        return SampledRows(table=table, written=written, note=f"The table could not be read: {reason(error)}")
    return SampledRows(table=table, written=written, columns=tuple(texts.columns), rows=rows)


def _as_text(rows: "DataFrame") -> "DataFrame":
    """The reasons come first, since a wide table scrolls."""
    types = dict(sorted(rows.dtypes, key=lambda column: column[0] != ERRORS))
    texts = (f"left({_text(quote(name), kind)}, {_LONGEST_VALUE + 1})" for name, kind in types.items())
    return rows.selectExpr(*texts).toDF(*types)


def _text(column: str, kind: str) -> str:
    return f"CAST({column} AS STRING)" if kind != "binary" else f"make_valid_utf8(CAST({column} AS STRING))"


def _shortened(text: str | None) -> str | None:
    return text if text is None or len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def breached_summaries(plan: Plan | None, update: UpdateResult) -> list[FlowResult]:
    """Checks that were breached and let the update go on. To the pipeline, each is only a broken expectation."""
    summaries = {table.name for table in plan.tables if table.role == "check_summary"} if plan else set()
    return [flow for flow in update.flows if flow.target in summaries and any(rule.failed for rule in flow.rules)]


def with_breach_warnings(update: UpdateResult, plan: Plan | None, warehouse: Warehouse) -> UpdateResult:
    """With each breach in words: as a warning, or in place of a table check's failed expectation."""

    def told(flow: FlowResult) -> FlowResult:
        table = plan.tables_by_name.get(flow.target) if plan else None
        read = table.flows[0].query.read if table else None
        if isinstance(read, OffenceSummary) and "EXPECTATION_VIOLATION" in (flow.error or ""):
            return replace(flow, error=f"{_counted(read, warehouse)['verdict']}\nSee {read.origin}.")
        if flow not in breached:
            return flow
        (summary,) = warehouse.read(flow.target).collect()
        opening = "" if isinstance(read, OffenceSummary) else f"The check {flow.rules[-1].name} is breached. "
        return replace(flow, warnings=(*flow.warnings, opening + summary["verdict"]))

    breached = breached_summaries(plan, update)
    return replace(update, flows=tuple(map(told, update.flows)))


def rule_totals(update: UpdateResult, plan: Plan | None = None) -> list[RuleCount]:
    """The counts of a table's flows, added up under the table's name. The lowest pass rate comes first."""
    totals: dict[tuple[str, str], RuleCount] = {}
    # A copying quarantine keeps the rows that meet its rules, so their counts would read backwards.
    copying = {table.name for table in plan.tables if table.role == "quarantine"} if plan else set()
    for flow in (flow for flow in update.flows if flow.target not in copying):
        for rule in flow.rules:
            so_far = totals.get((flow.target, rule.name), replace(rule, dataset=flow.target, passed=0, failed=0))
            totals[flow.target, rule.name] = replace(
                so_far, passed=so_far.passed + rule.passed, failed=so_far.failed + rule.failed
            )
    return sorted(totals.values(), key=lambda rule: (-rule.failed / max(rule.passed + rule.failed, 1), rule.dataset))


def pass_rate(rule: RuleCount) -> str:
    """Rounded down, so that 100% always means every row."""
    if not (rows := rule.passed + rule.failed):
        return "no rows"
    return f"{1000 * rule.passed // rows / 10:g}%"
