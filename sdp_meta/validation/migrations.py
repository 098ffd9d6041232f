"""Whether the migrations and the pipeline leave each other's tables alone, and need them only once they exist.

All of this passes where the tables are there already, and stops each new environment.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from sdp_meta.errors import did_you_mean
from sdp_meta.errors.diagnostics import Diagnostic, Findings, Severity
from sdp_meta.migrations import MigrationError, TableChange
from sdp_meta.migrations.ddl import table_uses
from sdp_meta.migrations.folder import AFTER_PIPELINE
from sdp_meta.migrations.late import tables_needed
from sdp_meta.plan import Plan
from sdp_meta.spec.groups import id_variable, is_wrong_pipeline

_MOVE_IT = f"Move the statement to {AFTER_PIPELINE}/, with `sdp-meta migrate new --after-pipeline`"
_STAR = re.compile(r"(?<!COUNT \()(?<=[(,.]) \*|(SELECT|DISTINCT|SET|INSERT) \*")
_COPIES_NO_ROWS = re.compile(r"^CREATE (?!.* SELECT ).* (LIKE|REFERENCES) ")


def check_migrations(folder: Path, variables: Mapping[str, str] | None, plan: Plan) -> Findings:
    try:
        uses = table_uses(folder, catalog=plan.naming.catalog, schema=plan.naming.schema, variables=variables)
    except MigrationError as error:
        yield from _each_at_its_file(str(error), folder)
        return
    late = [use for use in uses if use.chain == AFTER_PIPELINE]
    made_early = {use.table for use in uses if use.action == "create" and use.chain != AFTER_PIPELINE}
    made_late = {use.table: use for use in late if use.action == "create" and use.table not in made_early}
    refused = {(use.path, use.table) for use in uses if use.is_for_own_tables}
    yield from _moves([use for use in uses if use.action == "move"], plan)
    for use in (use for use in uses if use.action != "move"):
        if table := plan.tables_by_name.get(use.table):
            if table.private and not use.is_for_own_tables:
                message = f"{use.statement} needs {use.table}, which is private to its pipeline."
                yield _at(use, "error", "pipeline-table", f"{message} Remove {table.entry.layer}_private.")
            elif use.is_for_own_tables or (use.path, use.table) not in refused:
                yield from _of_a_pipelines_table(use, f"See {table.entry.origin}.")
        elif use.table in made_late and use.chain != AFTER_PIPELINE and use.action != "drop":
            message = f"{use.statement} needs {use.table}, which {made_late[use.table].path.name} creates later."
            yield _at(use, "error", "bad-migration", f"{message} {_MOVE_IT}.")
    yield from _read_too_early(plan, late, made_late)
    yield from _protected_copies(plan, late)
    known = {*plan.tables_by_name, *plan.outside_tables, *made_early}
    for use in tables_needed(late, known):
        message = (
            f"No entry or migration creates {use.table}, and this file and those after it wait until it exists."
            f"{did_you_mean(use.table, known)} If something else makes it, list it under `tables`."
        )
        yield _at(use, "warning", "late-migration", message)


def _each_at_its_file(problems: str, folder: Path) -> Findings:
    """A problem of one file starts with that file's path, and perhaps a line."""
    start = re.escape(str(folder))
    for problem in re.split(rf"\n(?={start})", problems):
        if place := re.match(rf"({start}.*?\.(?i:sql))(?::(\d+))?(:?) ", problem):
            file, line, is_apart = place.groups()
            message = ("" if is_apart else f"{Path(file).name} ") + problem[place.end() :]
            yield Diagnostic("error", "bad-migration", message, file, int(line) if line else None)
        else:
            yield Diagnostic("error", "bad-migration", problem)


def _moves(moves: Sequence[TableChange], plan: Plan) -> Findings:
    """Only a table's last move has to fit today's entry."""
    last = {use.table: use for use in moves}
    for use in last.values():
        if (table := plan.tables_by_name.get(use.table)) is None:
            ending = f".{use.table.rpartition('.')[2]}"
            if namesake := next(
                (name for name in plan.tables_by_name if name.endswith(ending) and name not in last), None
            ):
                message = (
                    f"This moves {use.table}, and here the table is {namesake}. If it is another environment's, this "
                    "one's job would take it. Write the catalog and the schema as variables."
                )
                yield _at(use, "warning", "pipeline-table", message)
            continue
        group, kind = table.entry.group, "MATERIALIZED VIEW" if table.materialized else "STREAMING TABLE"
        if table.private:
            message = f"{use.table} is private to its pipeline, and cannot move. Remove the statement."
            yield _at(use, "error", "pipeline-table", message)
        elif use.chain == AFTER_PIPELINE:
            message = f"The update of {group} fails until {use.table} has moved. Put this before the pipeline."
            yield _at(use, "error", "pipeline-table", message)
        elif not use.statement.endswith(kind):
            yield _at(use, "error", "pipeline-table", f"{use.table} is a {kind.lower()}. Write ALTER {kind}.")
        elif not use.destination:
            message = f"{use.table} can only move to a pipeline. Give its id: '{{{{ {id_variable(group)} }}}}'."
            yield _at(use, "error", "pipeline-table", message)
        elif is_wrong_pipeline(use.destination, group):
            message = (
                f"This gives {use.table} to {use.destination}, and its entry is in the group {group}, whose update "
                f"then fails. Move it to '{{{{ {id_variable(group)} }}}}'. See {table.entry.origin}."
            )
            yield _at(use, "warning", "pipeline-table", message)


def _of_a_pipelines_table(use: TableChange, see: str) -> Findings:
    keys = "L_column_masks or L_row_filter"
    if use.is_for_own_tables:
        yield _at(use, "error", "pipeline-table", f"{use.refusal} {see}")
    elif use.chain != AFTER_PIPELINE:
        instead = keys if use.action == "protect" else "L_grants, L_table_tags or L_column_tags"
        has_a_key = use.statement.startswith(("GRANT", "ALTER"))
        message = (
            f"{use.statement} needs {use.table}, which the pipeline creates, so it fails in a new environment. "
            f"{_MOVE_IT}{f'; or use {instead}' if has_a_key else ''}. {see}"
        )
        yield _at(use, "error", "pipeline-table", message)
    elif use.action == "protect":
        message = f"The next update may undo this, and a migration runs once. Use {keys} for {use.table}. {see}"
        yield _at(use, "warning", "late-migration", message)


def _read_too_early(plan: Plan, late: Sequence[TableChange], made: Mapping[str, TableChange]) -> Findings:
    """A group may read what is made after another group's update, and not what waits for its own."""
    for reader in plan.targets if made else ():
        for use in (made[name] for name in plan.upstream_of(reader) if name in made):
            files = {each.path for each in late[: late.index(use) + 1]}
            needed = (plan.tables_by_name.get(each.table) for each in late if each.path in files)
            awaited = {table.entry.group for table in needed if table}
            if reader.entry.group in awaited or len({entry.group for entry in plan.entries}) == 1:
                message = (
                    f"{reader.name} reads {use.table}, which is created only after its update has succeeded. "
                    f"Make it an entry, or create it before the pipeline. See {reader.entry.origin}."
                )
                yield _at(use, "error", "bad-migration", message)


def _protected_copies(plan: Plan, late: Sequence[TableChange]) -> Findings:
    """The job reads past masks and filters, so what a migration stores is open, and what a pipeline takes from a view.

    A view itself is not: its readers get the protection of its tables.
    """
    masked = {each.name: {*map(str.lower, each.column_masks)} for each in plan.tables if each.column_masks}
    whole = {each.name for each in plan.tables if each.row_filter}
    views: dict[str, TableChange] = {}
    for _, group in groupby(late, key=lambda use: (use.path, use.line, use.words)):
        uses = list(group)
        made = next((use for use in uses if use.action == "create" or use.is_written), None)
        read = (use for use in uses if use.action == "use" and not use.is_written)
        shown = (use for use in read if use.table in whole or _may_name(use, masked.get(use.table, set())))
        if not (made and (source := next(shown, None))) or _COPIES_NO_ROWS.search(made.words):
            continue
        if made.statement.endswith(" VIEW") and "MATERIALIZED" not in made.statement:
            views[made.table] = source
            whole.add(made.table)
        else:
            message = (
                f"{made.table} may get protected data of {source.table}, and its masks and row filter do not follow. "
                "Make it a view, or an entry, which can protect or declassify it."
            )
            yield _at(made, "warning", "late-migration", message)
    for reader in plan.targets if views else ():
        for name in filter(views.__contains__, plan.upstream_of(reader)):
            message = (
                f"{reader.name} reads the view {name}, and the protection of {views[name].table} is not followed "
                f"through it. Read the table itself. See {reader.entry.origin}."
            )
            yield _at(views[name], "warning", "late-migration", message)


def _may_name(use: TableChange, columns: set[str]) -> bool:
    takes_all = _STAR.search(use.words) or " SELECT " not in use.words
    return bool(columns and (takes_all or columns & use.names))


def _at(use: TableChange, severity: Severity, code: str, message: str) -> Diagnostic:
    return Diagnostic(severity, code, message, str(use.path), use.line)
