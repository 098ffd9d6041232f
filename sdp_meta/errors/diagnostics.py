"""Problems as values: what is wrong, where, and how to mend it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sdp_meta.errors import SdpMetaError, listed, reason

Severity = Literal["error", "warning", "note"]
MAX_SHOWN = 50
_LONGEST_MESSAGE = 1000
_WITH_LINES_TO_PASTE = ("unprotected-copy", "untagged-copy")
_FEW = 5
# A key that many entries lack is missing from their defaults, though each finding is at its entry's line.
_ABOUT_ABSENT_KEYS = ("missing-key", "layer-skipped")
# What differs when two entries meet one mistake: their tables' names, and advice after the first sentence.
_PARTICULARS = re.compile(r"\b[A-Za-z_]\w*(\.\w+){2}\b|\. .*", re.DOTALL)


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `code` is stable; `environments` is empty when the finding holds in all that were checked."""

    severity: Severity
    code: str
    message: str
    file: str | None = None
    line: int | None = None
    entry: str | None = None
    group: str | None = None
    environments: tuple[str, ...] = ()
    row: str | None = None
    """The file and line of the `for_each` row that gave the entry."""
    column: int | None = field(default=None, compare=False)

    @property
    def heading(self) -> str:
        scope = [f"entry {self.entry}"] if self.entry else []
        scope += [f"row {self.row}"] if self.row else []
        scope += [f"env {', '.join(self.environments)}"] if self.environments else []
        return f"{self.severity} [{self.code}]" + (f" {', '.join(scope)}" if scope else "")

    @property
    def short_message(self) -> str:
        """A message may quote a value, and that may be a whole file."""
        if len(self.message) <= _LONGEST_MESSAGE or self.code in _WITH_LINES_TO_PASTE:
            return self.message
        return f"{self.message[: _LONGEST_MESSAGE // 2]} ... {self.message[-_LONGEST_MESSAGE // 2 :]}"

    def __str__(self) -> str:
        position = ":".join(str(part) for part in (self.file, self.line) if part)
        return ": ".join(part for part in (position, self.heading, self.short_message) if part)


Findings = Iterator[Diagnostic]


class OnboardingError(SdpMetaError):
    """The metadata has errors. `diagnostics` has every one, and the message the first of them."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, capped(once_each(self.diagnostics)))))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.diagnostics,)


def findings_of(error: Exception) -> Sequence[Diagnostic]:
    """What stopped a check, for a reader that shows only findings."""
    if isinstance(error, OnboardingError):
        return once_each(error.diagnostics)
    return [Diagnostic("error", "not-checked", reason(error))]


def errors_in(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]


def in_file_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """The diagnostics without repeats, by file and line."""
    return tuple(sorted(dict.fromkeys(diagnostics), key=lambda found: (found.file or "", found.line or 0)))


def once_each(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One finding for a mistake that many entries meet, as in `defaults` or in a file that they share."""
    diagnostics = list(diagnostics)
    lacking = Counter((each.file, each.message) for each in diagnostics if each.code in _ABOUT_ABSENT_KEYS)
    alike: dict[object, list[Diagnostic]] = {}
    seen: Counter[object] = Counter()
    for each in diagnostics:
        where = (each.file, None if lacking[each.file, each.message] > _FEW else each.line, each.environments)
        mistake = (each.severity, each.code, where, _PARTICULARS.sub("", each.message))
        seen[mistake, each.entry, each.row] += 1  # An entry's own findings stay apart.
        alike.setdefault((mistake, seen[mistake, each.entry, each.row]) if each.line else each, []).append(each)
    return [_for_all(first, others) if others else first for first, *others in alike.values()]


def _for_all(first: Diagnostic, others: Sequence[Diagnostic]) -> Diagnostic:
    entries = listed((f"{each.entry or '?'}{f' ({each.row})' if each.row else ''}" for each in others), limit=_FEW)
    message = f"{first.message} The same goes for {'entries' if others[1:] else 'entry'} {entries}."
    return replace(first, message=message, group=first.group if all(o.group == first.group for o in others) else None)


def capped(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """As many as a person will read, and then a count of the rest. Errors are kept first, and each code is shown."""
    if len(diagnostics) <= MAX_SHOWN:
        return list(diagnostics)
    seen: Counter[str] = Counter()
    ranks = []
    for position, each in enumerate(diagnostics):
        ranks.append((each.severity != "error", seen[each.code], position))
        seen[each.code] += 1
    order = [position for *_, position in sorted(ranks)]
    rest = Counter(diagnostics[position].code for position in order[MAX_SHOWN:])
    message = f"Not shown: {listed(f'{count:,} more {code}' for code, count in rest.most_common())}."
    message += " `sdp-meta validate --format json` lists them all."
    last = Diagnostic(diagnostics[order[MAX_SHOWN]].severity, "limit", message)
    return [*(diagnostics[position] for position in sorted(order[:MAX_SHOWN])), last]
