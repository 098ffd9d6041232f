"""Where the elements of a plan were written. Plans are equal wherever that was."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sdp_meta.errors.diagnostics import Diagnostic, Severity

KeyPath = tuple[str | int, ...]


class Position(NamedTuple):
    file: str
    line: int
    column: int

    def of_any(self, key: KeyPath) -> "Position":
        return self


@dataclass(frozen=True)
class Origin:
    """An entry, or the value at `key` in it, by the names of a spec's fields. A stored spec has no positions."""

    entry: str | None = None
    group: str | None = None
    key: KeyPath = ()
    finder: Callable[[KeyPath], Position | None] | None = field(default=None, repr=False)
    """Positions are found when they are asked for, since that costs more than all the checks."""
    row: str | None = None
    """The file and line of the `for_each` row that gave the entry."""

    def find(self, key: KeyPath) -> Position | None:
        return self.finder(key) if self.finder else None

    @property
    def position(self) -> Position | None:
        return self.find(self.key)

    def as_written(self, *key: str) -> object:
        """The value of a field of the entry, with its placeholders. None unless this is an entry of a file."""
        return None

    def is_under(self, *fields: str) -> bool:
        """Whether one of these fields of the spec holds it."""
        return bool(self.key) and self.key[0] in fields

    def part(self, *steps: str | int) -> "Origin":
        return Origin(self.entry, self.group, (*self.key, *steps), self.finder or self.find, self.row)

    def beside(self, *steps: str | int) -> "Origin":
        return Origin(self.entry, self.group, (*self.key[:-1], *steps), self.finder, self.row)

    def error(self, code: str, message: str, *steps: str | int) -> Diagnostic:
        return self.finding("error", code, message, self.find((*self.key, *steps)))

    def warning(self, code: str, message: str, *steps: str | int) -> Diagnostic:
        return self.finding("warning", code, message, self.find((*self.key, *steps)))

    def finding(self, severity: Severity, code: str, message: str, position: Position | None) -> Diagnostic:
        file, line, column = position or (None, None, None)
        return Diagnostic(severity, code, message, file, line, self.entry, self.group, row=self.row, column=column)

    def __str__(self) -> str:
        places = [f"{at.file}:{at.line}"] if (at := self.position) else []
        places += [f"row {self.row}"] if self.row else []
        return f"entry {self.entry}" + (f" ({', '.join(places)})" if places else "")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A step is pickled with a snapshot callback, and must not take all the files along."""
        return Origin, (self.entry, self.group, self.key, at.of_any if (at := self.position) else None, self.row)


@dataclass(frozen=True)
class Element:
    origin: Origin = field(default=Origin(), compare=False, repr=False, kw_only=True)

    @property
    def is_written(self) -> bool:
        """Whether a key says it. What the compiler adds has the whole entry as its origin."""
        return bool(self.origin.key)
