"""Two revisions, table by table.

1. Tables and sinks are paired by name, and their flows by name, as Databricks pairs them.
2. Each is judged alone, in an order that puts a table before its readers, and then takes on what comes from upstream.
3. Its gravest finding is its verdict.

It sees the metadata and not the data: a column that no file declares, or a source that has expired, is unknown to it.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any

from sdp_meta.errors import listed
from sdp_meta.impact.carrying import carried
from sdp_meta.impact.columns import REWRITE
from sdp_meta.impact.revision import Revision
from sdp_meta.impact.targets import GROUP_CHANGED, MOVED_AWAY, TargetComparison
from sdp_meta.impact.verdicts import Changes, Finding, TableImpact, Verdict, gravest_first
from sdp_meta.plan import Plan
from sdp_meta.plan.datasets import Sink, Table, Target
from sdp_meta.plan.protection import function_of
from sdp_meta.plan.queries import Transforms, forgets
from sdp_meta.plan.resets import ALLOW_RESET, RESET_ALLOWED, is_protected
from sdp_meta.sql.options import is_on
from sdp_meta.sql.widening import PIPELINE_WIDENING

_REMARKS = ("origin", "comment", "column_comments")


def compare(
    before: Revision,
    after: Revision,
    *,
    groups: Iterable[str] = (),
    conf: Mapping[str, str] | None = None,
    moved: Mapping[str, bool] | None = None,
) -> Changes:
    """What deploying `after` over `before` would do.

    `groups` are those of one pipeline, and only its tables are reported. With none, each group is taken to be a
    pipeline. `conf` is the pipeline's configuration. `moved` is as `TargetComparison` has it.
    """
    chosen = frozenset(groups)
    alone = TargetComparison(before, after, chosen, widens=is_on(conf or {}, PIPELINE_WIDENING), moved=moved or {})
    found: dict[str, list[Finding]] = {}
    for name in dict.fromkeys([*(before.targets.keys() - after.targets.keys()), *after.plan.order[0]]):
        findings = dict.fromkeys([*alone.findings(name), *carried(name, before, after, found)])
        found[name] = sorted(findings, key=lambda finding: -finding.verdict)
    targets = [*before.targets.values(), *after.targets.values()]
    touched = {target.entry.key for target in targets if found[target.name]}
    for table in after.plan.tables:
        if table.role == "main" and table.entry.key not in touched:
            found[table.name] += _idle_edits(table, before, after)
    shown = {target.name for target in targets if not chosen or target.entry.group in chosen}
    changes = [_change(name, found[name], before, after) for name in sorted(shown) if found[name]]
    definition = cache(lambda name: _definition(name, before) + _definition(name, after))
    for index, change in enumerate(changes):
        if change.needs_consent:
            causes = [change.name, *sorted(filter(found.get, _upstream(change.name, after)))]
            changes[index] = replace(change, basis=tuple(map(definition, causes)))
    return Changes(
        tables=gravest_first(changes),
        unchanged=tuple(sorted(name for name in shown if name in after.targets and not found[name])),
        guards=frozenset(_guards(before.plan)),
    )


def _upstream(name: str, revision: Revision) -> set[str]:
    read = set(revision.plan.upstream_of(target)) if (target := revision.targets.get(name)) else set()
    return read | revision.plan.feeding(read)


def _definition(name: str, revision: Revision) -> str:
    """All that decides its rows and who sees them, as JSON. A comment does not, nor where a key is written."""

    def parts(element: Any) -> object:
        """Without defaults, so that a release which adds a key leaves the text as it was."""
        values = ((each, getattr(element, each.name)) for each in fields(element) if each.name not in _REMARKS)
        stated = {each.name: value for each, value in values if each.compare and value not in (each.default, {})}
        return [type(element).__name__, stated]

    if (target := revision.targets.get(name)) is None:
        return "null"
    queries = [flow.query for flow in revision.flows(target).values()]
    code = [revision.code[each] for query in queries for step in query.each(Transforms) for each in step.references]
    return json.dumps([target, queries, code], default=parts, sort_keys=True)


def _guards(plan: Plan) -> Iterator[str]:
    for table in plan.tables:
        for clause in filter(None, (table.row_filter, *table.column_masks.values())):
            yield plan.naming.full_name(*function_of(clause))


def _idle_edits(table: Table, before: Revision, after: Revision) -> Iterator[Finding]:
    """An edit that alters nothing is worth a line, since its author may have meant it to."""
    old, new = before.written.get(before.targets[table.name].entry.key, {}), after.written.get(table.entry.key, {})
    if keys := [key for key, value in new.items() if value != old.get(key, value)]:
        yield Finding(Verdict.SAFE, "no-effect", f"Edited, with no effect on the table or its rows: {listed(keys)}.")


def _change(name: str, findings: list[Finding], before: Revision, after: Revision) -> TableImpact:
    old, new = before.targets.get(name), after.targets.get(name)
    position = new.entry.origin.position if new else None
    # A table that waits to be moved loses nothing.
    harm = max(
        (each.verdict for each in findings if each.code not in (GROUP_CHANGED, MOVED_AWAY)), default=Verdict.SAFE
    )
    loses_history = harm >= Verdict.FULL_REFRESH and isinstance(old, Table) and old.scd_type == "2"
    if isinstance(new, Table) and is_protected(new):  # The refresh would be refused, and with reason.
        findings = [replace(each, remedy=None) if each.remedy == REWRITE else each for each in findings]
    return TableImpact(
        name=name,
        findings=tuple(findings),
        loses_history=loses_history,
        consequences=tuple(_consequences(harm, old, new, before, loses_history=loses_history)),
        file=position.file if position else None,
        line=position.line if position else None,
        column=position.column if position else None,
        row=new.entry.origin.row if new else None,
    )


def _consequences(
    verdict: Verdict, old: Target | None, new: Target | None, before: Revision, *, loses_history: bool
) -> Iterator[str]:
    if verdict is Verdict.LEAVES_PIPELINE and loses_history:
        yield "Its SCD 2 history stays behind in it, and is lost if it is dropped."
    if verdict is not Verdict.FULL_REFRESH or old is None:
        return
    if loses_history:
        yield "Its SCD 2 history would be lost: a refresh rebuilds only the versions that the source still holds."
    if isinstance(old, Sink):
        yield "A refresh leaves what a sink has sent, and sends every row again."
    elif any(map(forgets, before.plan.sources_of(old))):
        yield "Messages that the topic no longer keeps would be lost."
    if isinstance(new, Table) and new.protected_by_default:
        yield f"Its history is protected, so that one update would need the setting {ALLOW_RESET}: {new.name}."
    elif isinstance(new, Table) and is_protected(new):
        yield f"{RESET_ALLOWED}=false forbids the refresh, so it would have to be lifted for that one update."
