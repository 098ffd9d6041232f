"""Expressions as lines, in the form that `ruff format` leaves alone at a line length of 120.

What fits stays on one line. Otherwise brackets get an item on each line and a last comma, which tells a formatter to
keep them so. A chain of three calls or more gets a line for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sdp_meta.export.literals import Parts, block, one_line, pieces, width

WIDTH = 120
INDENT = "    "


@dataclass(frozen=True)
class Quoted:
    parts: Parts


@dataclass(frozen=True)
class Bracketed:
    opening: str
    """With all that stands before the bracket, such as `.select(`."""
    items: Sequence[tuple[str, "Code"]]
    """Each after its label, such as `name=`."""
    closing: str


@dataclass(frozen=True)
class CallChain:
    calls: Sequence[Bracketed]
    ending: str = ""
    """The attributes after the last call."""

    @property
    def is_fluent(self) -> bool:
        return len(self.calls) + bool(self.ending) > 2


Code = str | Quoted | Bracketed | CallChain


def statement(code: Code, start: str = "", indent: str = "") -> list[str]:
    if isinstance(code, CallChain) and code.is_fluent and not _fits(indent + start, code, ""):
        return [f"{indent}{start}(", *_lines(code, indent + INDENT, "", ""), f"{indent})"]
    return _lines(code, indent, start, "")


def _flat(code: Code) -> str | None:
    """None if it holds a text that is better written in lines."""
    match code:
        case Quoted():
            return None if _block(code) else one_line(code.parts)
        case Bracketed():
            items = [(label, _flat(item)) for label, item in code.items]
            if any(text is None for _, text in items):
                return None
            return code.opening + ", ".join(f"{label}{text}" for label, text in items) + code.closing
        case CallChain():
            calls = list(map(_flat, code.calls))
            return None if None in calls else "".join(filter(None, calls)) + code.ending
    return code


def _block(text: Quoted) -> list[str] | None:
    return block(text.parts, WIDTH - len('"""),'))


def _fits(before: str, code: Code, after: str) -> bool:
    return (text := _flat(code)) is not None and width(before + text + after) <= WIDTH


def _lines(code: Code, indent: str, before: str, after: str, *, is_argument: bool = False) -> list[str]:
    if isinstance(code, str) or _fits(indent + before, code, after):
        return [f"{indent}{before}{_flat(code)}{after}"]
    if isinstance(code, Quoted):
        return _text(code, indent, before, after, is_bare=is_argument and not before)
    if isinstance(code, Bracketed):
        return _opened(code, indent, before, after)
    if code.is_fluent:
        others: list[Code] = [*code.calls[1:], *([code.ending] if code.ending else [])]
        lines = _lines(code.calls[0], indent, before, "")
        for index, call in enumerate(others, start=1):
            lines += _lines(call, indent, "", after if index == len(others) else "")
        return lines
    first, *rest = code.calls
    after = code.ending + after
    if not rest:
        return _opened(first, indent, before, after)
    if rest[0].items and _fits(indent + before, first, rest[0].opening):
        return _opened(rest[0], indent, f"{before}{_flat(first)}", after)
    *lines, closing = _opened(first, indent, before, "")
    return [*lines, *_lines(rest[0], indent, closing.removeprefix(indent), after)]


def _opened(code: Bracketed, indent: str, before: str, after: str) -> list[str]:
    if not code.items:
        return [f"{indent}{before}{code.opening}{code.closing}{after}"]
    is_call, (label, only) = code.closing == ")", code.items[0]
    is_alone = is_call and len(code.items) == 1 and not label
    if is_alone and isinstance(only, Quoted) and _block(only):
        return _text(only, indent, before + code.opening, code.closing + after, is_bare=True)
    inner = indent + INDENT
    comma = "" if is_alone and isinstance(only, Bracketed) and not _fits(inner, only, "") else ","
    items = (line for label, item in code.items for line in _lines(item, inner, label, comma, is_argument=is_call))
    return [f"{indent}{before}{code.opening}", *items, f"{indent}{code.closing}{after}"]


def _text(text: Quoted, indent: str, before: str, after: str, *, is_bare: bool) -> list[str]:
    """Only among a call's arguments do literals in a row go without brackets, since a list seems to lack a comma."""
    if lines := _block(text):
        return [f"{indent}{before}{lines[0]}", *lines[1:-1], lines[-1] + after]
    if is_bare:
        *cut, last = pieces(text.parts, WIDTH - len(indent + after))
        return [*(indent + each for each in cut), indent + last + after]
    inner = indent + INDENT
    return [
        f"{indent}{before}(",
        *(inner + each for each in pieces(text.parts, WIDTH - len(inner))),
        f"{indent}){after}",
    ]
