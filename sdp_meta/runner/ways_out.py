"""The platform's failures say nothing of onboarding files. These are the ways past them, in an entry's own terms."""

import re

from sdp_meta.plan import Plan, Table
from sdp_meta.plan.queries import FileRead
from sdp_meta.plan.resets import ALLOW_RESET

_REFUSED_REFRESH = re.compile(r"\[(?:TABLE_NOT_RESETTABLE|INVALID_RESETTABLE_DEPENDENCY)\] (\S+)")
_NO_REFRESH = "None of these needs a refresh."
_FOR_FILES = {
    re.compile("CSV header does not conform|Number of column in CSV header"): (
        "The header differs from source_schema. Correct the file; or set the reader option rescuedDataColumn: "
        '_rescued_data, to match columns by name; or enforceSchema: "true", to take them by position.'
    ),
    re.compile("FAILED_READ_FILE.NO_HINT|MALFORMED_RECORD_IN_PARSING"): (
        "A row does not fit source_schema. Correct the file; or set the reader option rescuedDataColumn: "
        "_rescued_data, to keep such values in that column, and give it a rule."
    ),
}


def way_out(plan: Plan, dataset: str | None, failure: str) -> str | None:
    if refused := _REFUSED_REFRESH.search(failure):
        return past_protection(plan, refused[1])
    target = plan.find(dataset) if dataset else None
    if target and any(isinstance(read, FileRead) and not read.rescued_column for read in plan.sources_of(target)):
        return next((f"{advice} {_NO_REFRESH}" for sign, advice in _FOR_FILES.items() if sign.search(failure)), None)
    return None


def past_protection(plan: Plan, name: str) -> str | None:
    table = plan.find(name)
    if not (isinstance(table, Table) and table.protected_by_default):
        return None
    return (
        "A refresh would erase its SCD 2 history, and only what the sources still hold comes back. If that history "
        f"may go, add --discard-history; on Databricks, set {ALLOW_RESET}: {table.name} for that one update."
    )
