"""The five columns that every strategy adds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone

from sdp_meta.strategies.results import LoadError

Moment = datetime | date | str

OPEN_END = datetime(2999, 12, 31, 23, 59, 59, tzinfo=timezone.utc)
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True, kw_only=True)
class MetadataColumns:
    """The names of the metadata columns, each `<prefix>_<field>`, and what goes into them."""

    prefix: str = "_META"
    valid_from_field: str = "valid_from"
    valid_to_field: str = "valid_to"
    active_field: str = "active"
    row_hash_field: str = "row_hash"
    system_info_field: str = "system_info"
    default_valid_from: Moment | None = None
    default_valid_to: Moment = OPEN_END
    hash_columns: Sequence[str] | None = None
    """What the row hash covers, and so what makes a new version in Historize. Default: all but the keys."""

    def __post_init__(self) -> None:
        if len({name.lower() for name in self.names}) < len(self.names):
            raise LoadError(f"The metadata columns need five different names, and have {', '.join(self.names)}.")
        if self.hash_columns is not None:
            object.__setattr__(self, "hash_columns", column_names(self.hash_columns, "hash_columns"))

    @property
    def valid_from(self) -> str:
        return f"{self.prefix}_{self.valid_from_field}"

    @property
    def valid_to(self) -> str:
        return f"{self.prefix}_{self.valid_to_field}"

    @property
    def active(self) -> str:
        return f"{self.prefix}_{self.active_field}"

    @property
    def row_hash(self) -> str:
        return f"{self.prefix}_{self.row_hash_field}"

    @property
    def system_info(self) -> str:
        return f"{self.prefix}_{self.system_info_field}"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.valid_from, self.valid_to, self.active, self.row_hash, self.system_info)


def column_names(given: str | Sequence[str], option: str) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given or ())
    if not names or not all(isinstance(name, str) and name for name in names):
        raise LoadError(f"{option} needs a column's name or a list of them, and is {given!r}.")
    if len({name.lower() for name in names}) < len(names):
        raise LoadError(f"{option} names a column twice: {', '.join(names)}.")
    return names


def in_utc(moment: Moment) -> datetime:
    """A time without a zone is in UTC, whatever the zone of the session or the machine."""
    if isinstance(moment, str):
        try:
            moment = datetime.fromisoformat(moment.replace("Z", "+00:00"))
        except ValueError:
            raise LoadError(f"{moment!r} is not a time. Write YYYY-MM-DD or YYYY-MM-DD HH:MM:SS.") from None
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def timestamp_sql(moment: datetime) -> str:
    return f"timestamp_micros({(moment - EPOCH) // timedelta(microseconds=1)}L)"
