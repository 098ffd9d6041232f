"""Colours. Kinds and statuses are also written out, so that nothing is told by colour alone."""

from typing import NamedTuple


class Colours(NamedTuple):
    fill: str
    stroke: str


INK = "#1f2328"
MUTED = "#515a64"
LINE = "#7d8793"

STATUSES = {"completed": "#17692f", "breached": "#9a4a00", "failed": "#c4161c", "skipped": MUTED}

_NEUTRAL = Colours("#ffffff", LINE)
_KINDS = {
    "source": Colours("#e6f1fd", "#3b7dc4"),
    "bronze": Colours("#fbe9d7", "#b3691e"),
    "quarantine": Colours("#fff6c7", "#a98600"),
    "silver": Colours("#e7eaee", "#636e7b"),
    "check": Colours("#ddf5f0", "#1b8a77"),
    "sink": Colours("#f1e8fd", "#8250c8"),
    "view": Colours("#f8f9fb", "#a5aeb8"),
    "table": _NEUTRAL,
    "frame": Colours("#e6f1fd", "#3b7dc4"),
    "value": Colours("#fff6c7", "#a98600"),
    "side effect": Colours("#f1e8fd", "#8250c8"),
}


def colours(kind: str) -> Colours:
    return _KINDS.get(kind, _NEUTRAL)
