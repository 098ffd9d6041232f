"""The strategies, as plain settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sdp_meta.strategies.metadata import MetadataColumns, Moment, column_names, in_utc
from sdp_meta.strategies.results import LoadError


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """What the five strategies share. It is not one itself."""

    metadata: MetadataColumns = field(default_factory=MetadataColumns)
    discard_history: bool = False
    """Load a table that Historize keeps, although this load drops or overwrites its history."""

    def __post_init__(self) -> None:
        """Where the checks of each kind of strategy end."""

    @property
    def keys(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True, kw_only=True)
class SnapshotStrategy(Strategy):
    """It takes the source for the whole table, so an incomplete source removes rows."""

    allow_empty: bool = False
    """Let a source with no rows empty the table."""
    max_delete_percent: float | None = None
    """Refuse a source that lacks more of the rows or open keys. Default: more than half, and more than 10."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_delete_percent is not None and not 0 <= self.max_delete_percent <= 100:
            raise LoadError(f"max_delete_percent is from 0 to 100, not {self.max_delete_percent}.")


@dataclass(frozen=True, kw_only=True)
class EvolvingStrategy(Strategy):
    auto_expand: bool = True
    """Add the columns that only the source has."""
    auto_shrink: bool = False
    """Drop the columns that only the target has, with their data."""
    widen_to_string: bool = False
    """Make a column a string when no other type holds both sides, rather than refuse the load."""


@dataclass(frozen=True)
class KeyedStrategy(EvolvingStrategy):
    key: str | Sequence[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        column_names(self.key, "key")

    @property
    def keys(self) -> tuple[str, ...]:
        return column_names(self.key, "key")


@dataclass(frozen=True, kw_only=True)
class DropCreate(SnapshotStrategy):
    """Replace the table: its rows, its columns and its layout."""


@dataclass(frozen=True, kw_only=True)
class Truncate(EvolvingStrategy, SnapshotStrategy):
    """Replace the rows, and keep the table."""


@dataclass(frozen=True, kw_only=True)
class Append(EvolvingStrategy):
    """Add the rows."""


@dataclass(frozen=True, kw_only=True)
class Upsert(KeyedStrategy):
    """Insert new keys and update changed ones. Keys that the source lacks stay."""


@dataclass(frozen=True, kw_only=True)
class Historize(KeyedStrategy, SnapshotStrategy):
    """Take the source as a full snapshot, and keep every version of each key."""

    valid_from: Moment | None = None
    """When this snapshot takes effect. Default: now."""
    valid_to: Moment | None = None
    """The end of an open row's interval."""
    current_view: str | None = None
    """The name of a view of the open rows, without the metadata columns."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for moment in filter(None, (self.valid_from, self.valid_to)):
            in_utc(moment)
