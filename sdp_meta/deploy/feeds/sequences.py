"""The cast that puts a sequence column of text in its real order. As text, 9 comes after 10."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import product

from sdp_meta.changes.text_order import SHORT_NUMBER, UNSORTED_TIME
from sdp_meta.errors import SdpMetaError

_DAY_FIRST = (("d", "M", "yyyy"), ("d", "MMM", "yyyy"))
_MONTH_FIRST = (("M", "d", "yyyy"),)
_YEAR_FIRST = (("yyyy", "M", "d"),)
_CLOCKS = ("", " H:mm", " H:mm:ss", " h:mm a", " h:mm:ss a")
_IN_PYTHON = {"yyyy": "%Y", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H", "h": "%I", "mm": "%M", "ss": "%S", "a": "%p"}
_BY_HAND = "Leave out --key and --sequence-by, and write the silver table with a cast of your own."


def ordering_cast(column: str, values: Sequence[str], *, day_first: bool | None) -> str | None:
    """SQL, as `column` is, or None if the text sorts rightly. `day_first` settles dates such as 01/02/2025."""
    is_short = any(re.search(SHORT_NUMBER, value) for value in values)
    if values and all(re.fullmatch(r"[-+]?[0-9]{1,38}", value) for value in values):
        lengths = set(map(len, values))
        kind = "BIGINT" if max(lengths) <= 18 else "DECIMAL(38, 0)"
        return f"CAST({column} AS {kind})" if is_short or len(lengths) > 1 else None
    unsorted = next(
        (value for value in values if re.search(SHORT_NUMBER, value) or re.search(UNSORTED_TIME, value)), None
    )
    if unsorted is None:
        return None
    patterns = [pattern for pattern in _patterns(day_first) if all(_fits(value, pattern) for value in values)]
    if len(patterns) == 1:
        return f"to_timestamp({column}, '{patterns[0]}')"
    problem = f"{column} is text, such as '{unsorted}', and in the order of text an older change would win."
    way_out = "Say how its dates are written: --day-first or --month-first." if patterns else _BY_HAND
    raise SdpMetaError(f"{problem} {way_out}")


def _patterns(day_first: bool | None) -> Iterator[str]:
    orders = _YEAR_FIRST + (_DAY_FIRST if day_first is not False else ()) + (() if day_first else _MONTH_FIRST)
    for order, separator, clock in product(orders, "/.- ", _CLOCKS):
        yield separator.join(order) + clock


def _fits(value: str, pattern: str) -> bool:
    try:
        datetime.strptime(value, re.sub(r"[A-Za-z]+", lambda letters: _IN_PYTHON[letters[0]], pattern))
    except ValueError:
        return False
    return True
