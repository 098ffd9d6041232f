"""How a load ends."""

from dataclasses import dataclass

from sdp_meta.errors import SdpMetaError


class LoadError(SdpMetaError):
    """A load was refused or failed."""


@dataclass(frozen=True, kw_only=True)
class LoadResult:
    """Each source row is counted once, as inserted, updated or unchanged."""

    inserted: int = 0
    updated: int = 0
    """Keys whose values changed: overwritten by Upsert, given a new version by Historize."""
    closed: int = 0
    """Keys that Historize closed because the source lacks them."""
    unchanged: int = 0
    removed: int = 0
    """The rows that the table had before Truncate or DropCreate replaced them."""
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        counts = (
            f"{self.inserted:,} inserted, {self.updated:,} updated, "
            f"{self.closed:,} closed, {self.unchanged:,} unchanged"
        )
        return f"{counts}, {self.removed:,} removed" if self.removed else counts
