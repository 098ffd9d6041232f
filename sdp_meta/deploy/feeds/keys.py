"""Likely keys. A sample can rule a key out but cannot prove one, so these are only ever suggested."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from sdp_meta.deploy.feeds.samples import Sample

_KEY_WORDS = {"id", "key", "code", "no", "nr", "num", "number", "sku", "uuid", "guid"}
_ORDER_WORDS = {"updated", "changed", "modified", "seq", "sequence", "version", "lsn", "offset"}
_KEY_TYPES = ("string", "bigint", "int", "smallint", "tinyint", "date")
_TIME_TYPES = ("timestamp", "timestamp_ntz", "date")
_MOST_CANDIDATES = 8


@dataclass(frozen=True)
class Suggestion:
    keys: tuple[str, ...]
    sequence_by: str | None
    """What seems to order the rows of a key."""


def suggest_keys(sample: Sample) -> list[Suggestion]:
    """Up to three, the likeliest first."""
    found: list[Suggestion] = []
    for suggestion in _candidates(sample):
        if not any(set(earlier.keys) <= set(suggestion.keys) for earlier in found):
            found.append(suggestion)
    return found[:3]


def is_unique(sample: Sample, names: Sequence[str]) -> bool:
    return len({tuple(str(row.get(name)) for name in names) for row in sample.rows}) == len(sample.rows)


def _candidates(sample: Sample) -> Iterator[Suggestion]:
    types = {c.name: c.type.name for c in sample.columns if sample.rows and None not in sample.values(c.name)}
    orders = [
        name for name, kind in types.items() if kind in _TIME_TYPES or (kind != "string" and _says(name, _ORDER_WORDS))
    ]
    orders.sort(key=lambda name: (not _says(name, _ORDER_WORDS), types[name] == "date"))
    plain = [name for name, kind in types.items() if kind in _KEY_TYPES and name not in orders[:1]]
    named = [name for name in plain if _says(name, _KEY_WORDS)][:_MOST_CANDIDATES]
    choices = [*combinations(named, 1), *combinations(named, 2)] or list(combinations(plain[:_MOST_CANDIDATES], 1))
    order = orders[0] if orders else None
    yield from (Suggestion(keys, order) for keys in choices if is_unique(sample, keys))
    # In a change feed a key repeats, and the time tells its rows apart.
    yield from (Suggestion(keys, order) for keys in choices if order and is_unique(sample, (*keys, order)))


def _says(name: str, words: set[str]) -> bool:
    return any(word.lower() in words for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
