"""Variance checks that were breached and let the update go on. To the pipeline, each is only a broken expectation."""

from dataclasses import replace

from sdp_meta.local import FlowResult, UpdateResult, Warehouse
from sdp_meta.plan import Plan


def breached_summaries(plan: Plan | None, update: UpdateResult) -> list[FlowResult]:
    summaries = {table.name for table in plan.tables if table.role == "check_summary"} if plan else set()
    return [flow for flow in update.flows if flow.target in summaries and any(rule.failed for rule in flow.rules)]


def with_breach_warnings(update: UpdateResult, plan: Plan | None, warehouse: Warehouse) -> UpdateResult:
    def warned(flow: FlowResult) -> FlowResult:
        (summary,) = warehouse.read(flow.target).collect()
        warning = f"The check {flow.rules[-1].name} is breached. {summary['verdict']}"
        return replace(flow, warnings=(*flow.warnings, warning))

    breached = breached_summaries(plan, update)
    return replace(update, flows=tuple(warned(flow) if flow in breached else flow for flow in update.flows))
