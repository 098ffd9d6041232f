"""What a pipeline remembers about one table between updates. A new field needs a default that suits older files."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, Field

TableKind = Literal["streaming table", "materialized view"]
SCD_TYPE = "SCD type"


class FlowState(BaseModel):
    last_batch: int = -1
    ran_once: bool = False


class ChangeState(BaseModel):
    """For the target of CDC or snapshot flows."""

    settings: dict[str, str] = {}
    """What cannot change without a full refresh."""
    event_files: list[str] = []
    batches: int = 0
    has_partial_updates: bool = False
    has_truncates: bool = False
    has_restated_keys: bool = False
    snapshot_version: tuple[str, str] | None = None
    """The last snapshot's version: its Python type, and its text."""


class TableState(BaseModel):
    kind: TableKind
    generation: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Names the folder of checkpoints and events. A full refresh starts a new one."""
    private: bool = False
    flows: dict[str, FlowState] = {}
    changes: ChangeState = Field(default_factory=ChangeState)
    content_hash: str | None = None
    """Of a materialized view's rows, so that an unchanged one is not committed again."""
    outside_change: int = -1
    """The last commit by another writer that the events, or the content hash, take account of."""
    recorded: dict[str, Any] = {}
    """Declared settings that change no rows locally: clustering, storage properties, row filters and masks."""

    copies_protected_table: bool = False

    @property
    def is_protected(self) -> bool:
        """Whether it has masks or a row filter, or has been given rows that had."""
        return self.copies_protected_table or not self.recorded.keys().isdisjoint(("masks", "row_filter"))

    def flow(self, name: str) -> FlowState:
        return self.flows.setdefault(name, FlowState())
