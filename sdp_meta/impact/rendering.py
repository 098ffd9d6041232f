"""A comparison for a terminal, for a pull request, and for programs."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from sdp_meta.errors.annotations import Annotation
from sdp_meta.errors.diagnostics import Severity
from sdp_meta.impact.acknowledged import FILE, lines_to_paste
from sdp_meta.impact.hand_written import SourceChange
from sdp_meta.impact.verdicts import Changes, Procedure, TableImpact, Verdict

FORMAT_VERSION = 1
_TO_ACKNOWLEDGE = f"To accept what is listed as it is, and nothing else, add this to {FILE}:"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def as_data(changes: Changes, unassessed: Sequence[SourceChange] = ()) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "ok": changes.ok,
        "tables": [_table_data(table) for table in changes.tables],
        "unchanged": list(changes.unchanged),
        "notes": list(changes.notes),
        "procedures": [asdict(procedure) for procedure in changes.procedures],
        "unassessed": [vars(source) for source in unassessed],
    }


def _table_data(table: TableImpact) -> dict[str, Any]:
    findings = [vars(finding) | {"verdict": finding.verdict.label} for finding in table.findings]
    stated = {key: value for key, value in vars(table).items() if key != "basis"}
    derived = {"needs_consent": table.needs_consent, "loses_protection": table.loses_protection}
    return {"name": table.name, "verdict": table.verdict.label, **derived, **stated, "findings": findings}


def as_text(changes: Changes, unassessed: Sequence[SourceChange] = ()) -> str:
    blocks = []
    for table in changes.tables:
        row = f", row {table.row}" if table.row else ""
        place = f"  ({table.file}:{table.line}{row})" if table.file else ""
        blocks.append("\n".join([f"{table.name}: {_heading(table)}{place}", *_details(table)]))
    blocks += ["\n".join(map(_one_line, map(_not_assessed, unassessed)))] if unassessed else []
    blocks += map(_procedure_as_text, changes.procedures)
    if consents := lines_to_paste(changes):
        blocks.append("\n".join([_TO_ACKNOWLEDGE, *consents]))
    ending = [
        *map(_one_line, changes.notes),
        _summary(changes, unassessed),
        *([f"To go ahead: {_flags(changes)}"] if changes.blocking else []),
    ]
    return "\n\n".join([*blocks, "\n".join(ending)])


def as_annotations(changes: Changes, unassessed: Sequence[SourceChange] = ()) -> Iterator[Annotation]:
    """Only what gives status 1 is an error. A table whose entry is gone has no position."""
    for table in changes.tables:
        lines = [*_details(table), *([f"The entry is of the row {table.row}."] if table.row else [])]
        if consents := lines_to_paste(replace(changes, tables=(table,))):
            lines += ["", _TO_ACKNOWLEDGE, *consents]
        severity: Severity = "note" if not table.needs_consent else "warning" if table.acknowledged else "error"
        title = f"{table.name}: {_heading(table)}"
        yield Annotation(severity, title, "\n".join(lines), table.file, table.line, table.column)
    for source in unassessed:
        file = None if source.change == "removed" else source.file
        yield Annotation("warning", "Hand-written source changed", _not_assessed(source), file)
    yield from (Annotation("note", "sdp-meta plan", note) for note in changes.notes)


def _details(table: TableImpact) -> list[str]:
    return [f"  {marker} {_one_line(text)}" for marker, text in _lines(table)]


def _procedure_as_text(procedure: Procedure) -> str:
    lines = [f"{_one_line(procedure.goal)}:"]
    for number, step in enumerate(procedure.steps, 1):
        lines += [f"  {number}. {_one_line(step.text)}", *_indented(step.code, 7)]
    return "\n".join(lines)


def _procedure_as_markdown(procedure: Procedure) -> Iterator[str]:
    yield f"**{_escaped(procedure.goal)}**"
    for number, step in enumerate(procedure.steps, 1):
        yield f"{number}. {_escaped(step.text)}"
        yield from ["\n".join(_indented(step.code, 7))] if step.code else []


def _indented(code: Sequence[str], blanks: int) -> list[str]:
    """In Markdown that makes it a block of code, which no text inside can end."""
    return [" " * blanks + _CONTROL.sub(" ", line) for each in code for line in each.splitlines()]


def as_markdown(changes: Changes, unassessed: Sequence[SourceChange] = ()) -> str:
    """A row for each table, since a reviewer looks for the verdicts first."""
    blocks = [f"**{_summary(changes, unassessed)}**", *map(_escaped, changes.notes)]
    blocks += ["\n".join(f"- {_escaped(_not_assessed(source))}" for source in unassessed)] if unassessed else []
    if changes.tables:
        rows = ["| Table | Verdict | Why, and what to do instead |", "|---|---|---|", *map(_row, changes.tables)]
        blocks.append("\n".join(rows))
    blocks += (block for procedure in changes.procedures for block in _procedure_as_markdown(procedure))
    if lines := lines_to_paste(changes):
        blocks += [_TO_ACKNOWLEDGE, "\n".join(_indented(lines, 4))]
    return "\n\n".join([*blocks, *([f"To go ahead: `{_flags(changes)}`"] if changes.blocking else [])])


def _row(table: TableImpact) -> str:
    styles = {"-": "{}", "!": "**{}**", " ": "*{}*"}
    details = "<br>".join(styles[marker].format(_escaped(text)) for marker, text in _lines(table))
    heading = f"**{_heading(table)}**" if table.needs_consent else _heading(table)
    return f"| `{table.name}` | {heading} | {details} |"


def _heading(table: TableImpact) -> str:
    flags = {
        "loses history": table.loses_history,
        **dict.fromkeys(table.dangers, True),
        "acknowledged": table.acknowledged,
    }
    return ", ".join([table.verdict.label, *(flag for flag, holds in flags.items() if holds)])


def _lines(table: TableImpact) -> Iterator[tuple[str, str]]:
    """A remedy that several findings share is given once, after the last of them."""
    for index, finding in enumerate(table.findings):
        yield "-", finding.reason
        if finding.remedy and all(later.remedy != finding.remedy for later in table.findings[index + 1 :]):
            yield " ", finding.remedy
    yield from (("!", text) for text in table.consequences)


def _not_assessed(source: SourceChange) -> str:
    return f"{source.file}: {source.change}, not assessed"


def _summary(changes: Changes, unassessed: Sequence[SourceChange]) -> str:
    counts = Counter(table.verdict for table in changes.tables)
    parts = [f"{verdict.label}: {counts[verdict]}" for verdict in reversed(Verdict) if counts[verdict]]
    summary = ", ".join([*parts, f"unchanged: {len(changes.unchanged)}"])
    if unassessed:
        assessed = f" From the onboarding files alone, {summary}." if parts or changes.unchanged else ""
        return f"Hand-written source changed, and what that does to the tables was not assessed.{assessed}"
    return f"{summary.capitalize()}." if parts else f"No table changes ({len(changes.unchanged)} compared)."


def _flags(changes: Changes) -> str:
    return " ".join(f"--acknowledge {shlex.quote(table.name)}" for table in changes.blocking)


def _one_line(text: str) -> str:
    return " ".join(_CONTROL.sub(" ", text).split())


def _escaped(text: str) -> str:
    """Users' SQL and names stay text: no markup, HTML, link or mention."""
    plain = re.sub(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))
    return plain.replace("@", "@\u200b")
