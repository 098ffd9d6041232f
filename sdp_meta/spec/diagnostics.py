"""Problems as values: what is wrong, where, and how to mend it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sdp_meta.errors import SdpMetaError

Severity = Literal["error", "warning", "note"]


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

    def __str__(self) -> str:
        position = ":".join(str(part) for part in (self.file, self.line) if part)
        scope = [f"entry {self.entry}"] if self.entry else []
        scope += [f"env {', '.join(self.environments)}"] if self.environments else []
        heading = f"{self.severity} [{self.code}]" + (f" {', '.join(scope)}" if scope else "")
        return ": ".join(part for part in (position, heading, self.message) if part)


class OnboardingError(SdpMetaError):
    """The metadata has errors. The message lists every one."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.diagnostics,)


def errors_in(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]


def in_file_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """The diagnostics without repeats, by file and line."""
    return tuple(sorted(dict.fromkeys(diagnostics), key=lambda found: (found.file or "", found.line or 0)))


def listed(names: Iterable[str], *, limit: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    names = list(names)
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
