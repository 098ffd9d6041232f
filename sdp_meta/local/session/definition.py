"""What the session needs to know about the pipeline code that is calling it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, Protocol

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

Phase = Literal["source file", "dataset function", "snapshot function"]


@dataclass(frozen=True)
class StreamInput:
    """What a stream could read just now. While `mark` stays the same, there is nothing new; None is unknown."""

    mark: str | None
    size: int = 0


class Definition(Protocol):
    phase: Phase

    def read_dataset(self, parts: Sequence[str], *, streaming: bool, options: Mapping[str, str]) -> DataFrame | None:
        """A dataset of the pipeline, or None if the pipeline has none of this name."""

    def auto_loader(self, path: str, schema: StructType | None, options: Mapping[str, str]) -> DataFrame: ...

    def note_stream(self, stream: StreamInput) -> None: ...


_current: ContextVar[Definition | None] = ContextVar("definition", default=None)


def current_definition() -> Definition | None:
    return _current.get()


@contextmanager
def defining(definition: Definition | None) -> Iterator[None]:
    """Run the user's code as part of a definition; with None, run the shim's own code free of its rules."""
    token = _current.set(definition)
    try:
        yield
    finally:
        _current.reset(token)
