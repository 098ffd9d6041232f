"""Pass rates, by dataset and rule."""

from dataclasses import replace

from sdp_meta.local import RuleCount, UpdateResult
from sdp_meta.plan import Plan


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
