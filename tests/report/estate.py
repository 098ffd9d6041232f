"""The result of an update of 200 tables, made without running one."""

from pathlib import Path

from sdp_meta.local import FlowResult, RuleCount, UpdateResult
from sdp_meta.migrations import AppliedMigration
from tests.compare import entries as e

MARKUP = "<script>document.title = 'run'</script><img src=x>&amp;"
FAILING = "main.b.feed_073_of_the_estate"
MIGRATIONS = [AppliedMigration("a1", Path("migrations/001_<b>.sql"), "SELECT 1", None)]


def large_plan():
    def feed(name):
        edit = {"data_flow_id": name, "bronze_table": name, "silver_table": name}
        return e.edited(e.SILVER_SCD2, edit | {"source_details/source_path": f"/Volumes/main/raw/landing/{name}"})

    return e.plan_of([feed(f"feed_{number:03}_of_the_estate") for number in range(100)])


def large_update(plan):
    return UpdateResult("u1", tuple(_flow(number, table, plan) for number, table in enumerate(plan.tables)), 140.0)


def _flow(number, table, plan):
    if table.name == FAILING:
        return FlowResult(table.declared, table.name, "FAILED", error=f"A row broke a rule: {MARKUP}" + "x" * 500)
    if FAILING in plan.upstream_of(table):
        return FlowResult(table.declared, table.name, "SKIPPED")
    failed = number if number % 40 == 1 else 0
    rules = (RuleCount("has_id", table.name, "drop", 1000 * number, failed),)
    return FlowResult(
        table.declared,
        table.name,
        "COMPLETED",
        rows_written=1000 * number,
        rows_dropped=failed,
        rules=rules,
        seconds=0.7,
    )
