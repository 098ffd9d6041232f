"""The four ways to hold a frame to a model."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True, repr=False)
class Contract:
    model: type

    mode: ClassVar[str]
    drops_columns: ClassVar[bool] = False
    drops_nested_fields: ClassVar[bool] = False
    casts: ClassVar[bool] = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self.model, '__name__', self.model)})"


class Strict(Contract):
    """The frame has exactly the model's fields and types, in any order. It passes untouched."""

    mode = "strict"


class ProjectTopLevel(Contract):
    """Columns that the model lacks are dropped. Nested fields and types must match."""

    mode = "project_top_level"
    drops_columns = True


class Project(Contract):
    """Fields that the model lacks are dropped, at any depth. Types must match."""

    mode = "project"
    drops_columns = drops_nested_fields = True


class ProjectCast(Contract):
    """As `Project`, and types are cast. A value that cannot be cast fails when its row is read."""

    mode = "project_cast"
    drops_columns = drops_nested_fields = casts = True


MODES = {contract.mode: contract for contract in (Strict, ProjectTopLevel, Project, ProjectCast)}
