"""Bounds on what is read, far above real use, so that a runaway file is refused at once."""

MAX_ENTRIES = 50_000
MAX_NESTING = 64
MAX_ALIASED_VALUES = 5_000_000


class UnreadableTextError(ValueError):
    """Text that is not well formed, or that passes a limit."""

    def __init__(self, message: str, *, line: int | None = None, code: str = "syntax") -> None:
        super().__init__(message)
        self.line = line
        self.code = code


def too_deep(line: int | None = None) -> UnreadableTextError:
    return UnreadableTextError(f"Values nest more than {MAX_NESTING} levels deep.", line=line, code="limit")
