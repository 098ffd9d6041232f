"""Findings as an Excel workbook: the summary, then a sheet per marker and per column."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from io import BytesIO
from itertools import count
from typing import Any

from xlsxwriter import Workbook

from sdp_meta.variance.findings import Findings, Section

_LONGEST_SHEET_NAME = 31
_EXCEL_DIGITS = 15
_SUMMARY_HEADERS = ("Marker or column", "Rows", "% of differing rows", "NULL on one side", "Largest gap", "Its sheet")


def workbook(findings: Findings) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        writer = _Writer(book)
        sheet_names = _sheet_names(section.name for section in findings.sections)
        writer.summary(findings, sheet_names)
        for section, sheet_name in zip(findings.sections, sheet_names, strict=True):
            writer.section(section, sheet_name)
    return content.getvalue()


class _Writer:
    def __init__(self, book: Workbook) -> None:
        self._book = book
        self._header = book.add_format({"bold": True, "bg_color": "#E8ECF1", "bottom": 1})
        self._aside = book.add_format({"italic": True, "font_color": "#6B7280"})
        self._link = book.get_default_url_format()

    def summary(self, findings: Findings, sheet_names: Sequence[str]) -> None:
        sheet = self._book.add_worksheet("Summary")
        facts = {
            "Result": "Breach" if findings.breached else "Pass",
            "Why": findings.verdict,
            "Keys": ", ".join(findings.keys),
            f"Rows in {findings.prefixes[0]}": findings.expected_rows,
            f"Rows in {findings.prefixes[1]}": findings.actual_rows,
            "Differing rows": findings.differing_rows,
            "Columns compared": len(findings.compared_columns),
            "On one side only": ", ".join(findings.unpaired_columns) or "none",
        }
        for row, fact in enumerate(facts.items()):
            _write_row(sheet, row, fact)
        _write_row(sheet, len(facts) + 1, _SUMMARY_HEADERS, self._header)
        for row, (section, name) in enumerate(zip(findings.sections, sheet_names, strict=True), len(facts) + 2):
            counts = (section.rows, findings.percentage(section), section.null_mismatches, section.largest_gap)
            _write_row(sheet, row, (section.name, *counts))
            sheet.write_url(row, len(counts) + 1, f"internal:'{name}'!A1", self._link, section.sample_note)
        sheet.autofit()
        sheet.set_column(1, 1, 14)

    def section(self, section: Section, sheet_name: str) -> None:
        sheet = self._book.add_worksheet(sheet_name)
        _write_row(sheet, 0, section.headers, self._header)
        for row, cells in enumerate(section.sample, 1):
            for column, (text, numeric) in enumerate(zip(cells, section.numeric, strict=True)):
                if text is None:
                    _write(sheet, row, column, "NULL", self._aside)
                else:
                    _write(sheet, row, column, _number(text) if numeric else text)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
        if len(section.sample) < section.rows:
            _write(sheet, len(section.sample) + 2, 0, section.sample_note, self._aside)


def _write_row(sheet: Any, row: int, cells: Iterable[object], style: object = None) -> None:
    for column, cell in enumerate(cells):
        if cell is not None:
            _write(sheet, row, column, cell, style)


def _write(sheet: Any, row: int, column: int, cell: object, style: object = None) -> None:
    """Never XlsxWriter's `write`, which turns text into formulas and links."""
    if not isinstance(cell, str):
        sheet.write_number(row, column, cell, style)
    elif cell.startswith("<r>") and cell.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and store it unescaped.
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
    else:
        sheet.write_string(row, column, cell, style)


def _number(text: str) -> float | str:
    """A number if Excel can hold it exactly. Otherwise two values that differ would look alike."""
    try:
        number = float(text)
    except ValueError:  # A note in the place of a value.
        return text
    exact = math.isfinite(number) and Decimal(f"{number:.{_EXCEL_DIGITS}g}") == Decimal(text)
    return number if exact else text


def _sheet_names(names: Iterable[str]) -> list[str]:
    """Names that Excel accepts: short, unique in any case, and free of its reserved characters."""
    taken = {"summary", "history"}
    sheet_names = []
    for name in names:
        legal = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name) or "_"
        suffixes = (f" ({n})" if n > 1 else "" for n in count(1))
        candidates = (legal[: _LONGEST_SHEET_NAME - len(suffix)] + suffix for suffix in suffixes)
        sheet_names.append(next(candidate for candidate in candidates if candidate.lower() not in taken))
        taken.add(sheet_names[-1].lower())
    return sheet_names
