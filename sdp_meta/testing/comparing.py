"""How expected rows differ from actual ones, cell by cell."""

import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sdp_meta.errors import did_you_mean
from sdp_meta.testing.rows import Row, in_utc

_MOST_LINES = 30


def differences(expected: Sequence[Row], actual: Sequence[Row]) -> list[str]:
    """Nothing if the rows pair off. A row that is left over is shown beside the one most like it."""
    named = list(dict.fromkeys(name for row in expected for name in row))
    if actual and (unknown := [name for name in named if name not in actual[0]]):
        return [f"  it has no column '{name}'.{did_you_mean(name, actual[0])}" for name in unknown]
    paired = _pairs(expected, actual)
    missing = [row for position, row in enumerate(expected) if position not in paired.values()]
    extra = [row for position, row in enumerate(actual) if position not in paired]
    lines = []
    for row in missing:
        nearest = min(extra, key=lambda other: len(_differing(row, other)), default=None)
        if nearest is None or len(cells := _differing(row, nearest)) == len(row) > 1:
            lines.append(f"  missing     {_shown(row)}")
            continue
        extra.remove(nearest)
        lines.append(f"  differs     {_shown(row)}")
        lines += [f"      {name}: expected {_cell(row[name])}, got {_cell(nearest[name])}" for name in cells]
    lines += [f"  unexpected  {_shown({name: row[name] for name in named or row})}" for row in extra]
    return lines[:_MOST_LINES] + ([f"  and {len(lines) - _MOST_LINES} more lines"] if lines[_MOST_LINES:] else [])


def _pairs(expected: Sequence[Row], actual: Sequence[Row]) -> dict[int, int]:
    """The expected row of each actual one. A row that names few columns gives way to one that needs its partner."""
    fits = [[n for n, other in enumerate(actual) if not _differing(row, other)] for row in expected]
    paired: dict[int, int] = {}

    def place(position: int, tried: set[int]) -> bool:
        for candidate in sorted(fits[position], key=paired.__contains__):
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in paired or place(paired[candidate], tried):
                    paired[candidate] = position
                    return True
        return False

    for position in range(len(expected)):
        place(position, set())
    return paired


def _differing(expected: Row, actual: Row) -> list[str]:
    return [name for name, value in expected.items() if not _means(value, actual[name])]


def _means(expected: Any, actual: Any) -> bool:
    """A decimal or a time may be written as YAML can write it. Otherwise text never equals a number."""
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        return expected.keys() == actual.keys() and not _differing(expected, actual)
    if isinstance(expected, list | tuple) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_means, expected, actual))
    if isinstance(expected, bool) or isinstance(actual, bool):
        return expected is actual
    try:
        if isinstance(actual, Decimal) and isinstance(expected, float | str):
            return Decimal(str(expected)) == actual
        if isinstance(actual, date) and isinstance(expected, date | str):
            return _moment(expected) == _moment(actual)
    except (ArithmeticError, ValueError):
        return False
    if isinstance(actual, float) and isinstance(expected, float | int):
        return math.isclose(expected, actual, rel_tol=1e-12) or (math.isnan(expected) and math.isnan(actual))
    return bool(expected == actual)


def _moment(value: date | str) -> datetime:
    return in_utc(datetime.fromisoformat(str(value).replace("Z", "+00:00")))


def _shown(row: Row) -> str:
    return "{" + ", ".join(f"{name}: {_cell(value)}" for name, value in row.items()) + "}"


def _cell(value: Any) -> str:
    return "null" if value is None else str(value) if isinstance(value, date | Decimal) else repr(value)
