"""A paused entry is left out of the pipeline. Databricks keeps a table that is no longer declared, and its checkpoints.

The other tables go on, and read a paused one as they would any table from outside.
"""

from collections.abc import Callable

from sdp_meta.flows.api import FlowError
from sdp_meta.flows.settings import Configuration
from sdp_meta.plan import Plan
from sdp_meta.plan.resets import DROP_INACTIVE


def drops_undeclared(plan: Plan, settings: Configuration) -> bool:
    return plan.naming.legacy_publishing or settings.is_on(DROP_INACTIVE)


def without_paused(plan: Plan, settings: Configuration, is_built: Callable[[str], bool]) -> Plan:
    """What reads a paused table that was never built has to wait for it."""
    if not (paused := [table for table in plan.tables if table.entry.paused]):
        return plan
    if drops_undeclared(plan, settings):
        cause = "uses legacy publishing" if plan.naming.legacy_publishing else f"has {DROP_INACTIVE}"
        remedy = "Move it to the default publishing mode" if plan.naming.legacy_publishing else "Remove that setting"
        raise FlowError(
            f"{paused[0].entry.origin} is paused, and this pipeline {cause}, so it would drop {paused[0].name}. "
            f"{remedy}, or take `paused` away."
        )
    active = plan.only({entry.key for entry in plan.entries if not entry.paused})
    read = {name for target in active.targets for name in active.upstream_of(target)}
    return active.without([table.name for table in paused if table.name in read and not is_built(table.name)])
