"""A plan's snapshot feeds as literals. The tasks, the pipeline and an export all make their feeds of these."""

from collections.abc import Iterable, Mapping
from typing import Any

from sdp_meta.flows.steps import Transform, shaped
from sdp_meta.flows.terms import ROWS, Deferred, changed_fields, given, last_name
from sdp_meta.plan import Plan, Table
from sdp_meta.plan.datasets import EntryKey
from sdp_meta.plan.queries import Drop, Enforce, Rule, SnapshotRead, Transforms, Where
from sdp_meta.sql.options import is_on, option
from sdp_meta.sql.widening import WIDENING


def lowered_feeds(plan: Plan, custom_transforms: Mapping[EntryKey, Transform]) -> dict[EntryKey, dict[str, Any]]:
    """An entry with no `source_path` has only its callback, and is no feed. Nor is one that is paused."""
    tables = [table for table in plan.tables if table.feed_name and not table.entry.paused]
    if not tables:
        return {}
    protected = [table.name for table in plan.tables if table.column_masks or table.row_filter]
    hiding = {plan.tables_by_name[name].entry for name in (*protected, *plan.feeding(protected))}
    return {
        table.entry.key: _feed(table, custom_transforms.get(table.entry.key), hides_values=table.entry in hiding)
        for table in tables
    }


def _feed(table: Table, custom: Transform | None, *, hides_values: bool) -> dict[str, Any]:
    query = table.flows[0].query
    read = query.read
    assert isinstance(read, SnapshotRead)
    rows = shaped(ROWS, (step for step in query.steps if not isinstance(step, Where | Enforce | Drop)), custom)
    target = given(
        name=table.name != read.target and table.name,
        keeps_history=table.scd_type == "2",
        partition_columns=table.partition_columns,
        row_filter=table.row_filter,
        masks=table.column_masks,
        maps_columns=(option(table.properties, "delta.columnMapping.mode") or "").lower() in ("name", "id"),
    )
    if option(table.properties, WIDENING) is not None:  # Otherwise the pipeline's setting decides.
        target["widens"] = is_on(table.properties, WIDENING)
    return given(
        table=read.target,
        path=read.path,
        format=read.format,
        options=read.options,
        schema=read.schema,
        keys=read.keys,
        delivery=changed_fields(read.delivery),
        rules=by_action(rule for step in query.each(Enforce) for rule in step.rules),
        metadata_columns=read.metadata,
        filters=query.predicates,
        transform=rows != ROWS and Deferred(f"shape_{last_name(read.target)}", rows, takes_rows=True),
        runs_code=any(query.each(Transforms)),
        unstored=[column for step in query.each(Drop) for column in step.columns],
        follows_columns=read.follows_columns,
        hides_values=hides_values,
        target=target,
    )


def by_action(rules: Iterable[Rule]) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {}
    for rule in rules:
        sections.setdefault(rule.action, {})[rule.name] = rule.condition
    return sections
