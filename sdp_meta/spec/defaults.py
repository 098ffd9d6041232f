"""An entry laid over its file's defaults. Maps merge key by key, and a null or `""` takes a default away."""

from typing import Any

from sdp_meta.spec.documents import Place
from sdp_meta.spec.resolver import BROKEN, Member, Report, Withdrawal

# A default transformation is replaced whole: its filter was written for its own projection.
_UNMERGED = "silver_transformation"


def with_defaults(
    own: dict[str, Member], defaults: dict[str, Member], report: Report
) -> tuple[dict[str, Any], dict[str, tuple[Place, ...]]]:
    """By slot: the value, and the places that gave it, the entry's own first."""
    values = {slot: member.value for slot, member in defaults.items()}
    places: dict[str, tuple[Place, ...]] = {slot: (member.place,) for slot, member in defaults.items()}
    for slot, (value, place, _) in own.items():
        values[slot] = _merged(values[slot], value) if slot in values and slot != _UNMERGED else value
        places[slot] = (place, *places.get(slot, ()))
    return _settled(values, report), places


def _merged(default: Any, value: Any) -> Any:
    if isinstance(value, dict) and isinstance(default, dict):
        return default | {key: _merged(default.get(key), item) for key, item in value.items()}
    if isinstance(value, Withdrawal) and isinstance(default, str):
        return None
    return BROKEN if isinstance(value, dict) and default is BROKEN else value


def _settled(value: Any, report: Report) -> Any:
    """The value without what is not set. A withdrawal that is still here had nothing to take away."""
    if type(value) is dict:
        return {
            key: settled
            for key, item in value.items()
            if (settled := item if type(item) is str else _settled(item, report)) is not None
        }
    if type(value) is Withdrawal:
        value.refuse(report)
        return None
    return [_settled(item, report) for item in value] if type(value) is list else value
