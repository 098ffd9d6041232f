"""What one update is asked to do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone


def _now() -> datetime:
    return datetime.now(timezone.utc)


@dataclass(frozen=True, kw_only=True)
class UpdateOptions:
    conf: Mapping[str, str] = field(default_factory=dict)
    """The pipeline's `configuration`."""
    select: Sequence[str] = ()
    """Run only these tables, and what feeds them."""
    full_refresh: bool = False
    full_refresh_tables: Sequence[str] = ()
    discard_history: bool = False
    """Consent to the full refresh of an SCD 2 table."""
    strict_cdc: bool = False
    """Make an error of each tie, NULL key and NULL sequence."""
    dry_run: bool = False
    """Analyse every flow and write nothing."""
    clock: Callable[[], datetime] = _now
    """Gives the version of a snapshot that is read from a view or a table."""
