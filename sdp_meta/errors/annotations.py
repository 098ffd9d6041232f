"""A finding as an editor or a pull request shows it, beside a line."""

from typing import NamedTuple

from sdp_meta.errors.diagnostics import Diagnostic, Severity


class Annotation(NamedTuple):
    severity: Severity
    title: str
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None

    @classmethod
    def of(cls, found: Diagnostic) -> "Annotation":
        return cls(found.severity, found.heading, found.short_message, found.file, found.line, found.column)
