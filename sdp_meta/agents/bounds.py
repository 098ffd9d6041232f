"""Cut an answer to what an agent can read, and say in `cut` what is missing from it."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

Answer = dict[str, Any]
MAX_BYTES = 40_000
LONGEST_TEXT = 2_000
_LONGEST_ERROR = 8_000
_FIELDS = 30
"""No map of a fixed form has more keys, so none loses one."""
_MOST_REPORTED = 10
# The longest text, and the longest inner list. The next pair is tried if not even one item fits.
_ALLOWANCES = ((LONGEST_TEXT, 200), (200, 30), (100, 3))


@dataclass(frozen=True, kw_only=True)
class Listing:
    """The list that makes a tool's answer long."""

    key: str
    advice: str
    counted_by: str | None = None
    """The field of its items by which they are all counted before the cut."""
    priority: Callable[[Any], Any] = lambda _: 0
    """The lowest are kept."""
    dependents: Callable[[Answer], Answer] = lambda _: {}
    """The other lists that refer to its items, with just what refers to those that are left."""


def as_json(answer: Answer) -> str:
    return json.dumps(answer, separators=(",", ":"), ensure_ascii=False)


def bounded(answer: Answer, listing: Listing) -> Answer:
    """Values outside lists, such as a verdict, stay as they are."""
    items = answer[listing.key]
    ranked = sorted(range(len(items)), key=lambda position: listing.priority(items[position]))

    def cut_to(count: int, longest_text: int, longest_list: int | None) -> Answer:
        cutter = _Cutter(longest_text, longest_list)
        chosen = {listing.key: [items[position] for position in sorted(ranked[:count])]}
        chosen |= listing.dependents(answer | chosen)
        for key, kept in chosen.items():
            cutter.note(key, len(kept), len(answer[key]))
        shown = {key: cutter.cut(value, key, whole=key in chosen) for key, value in (answer | chosen).items()}
        if not (report := cutter.report()):
            return shown
        if listing.counted_by:
            report["counts"] = dict(Counter(item[listing.counted_by] for item in items))
        return shown | {"cut": report | {"advice": listing.advice}}

    def most_that_fit(longest_text: int, longest_list: int) -> int:
        counts = range(1, min(len(items), MAX_BYTES) + 1)
        return bisect_right(counts, MAX_BYTES, key=lambda count: _size(cut_to(count, longest_text, longest_list)))

    if _size(whole := cut_to(len(items), LONGEST_TEXT, None)) <= MAX_BYTES:
        return whole
    for allowance in _ALLOWANCES:
        count = most_that_fit(*allowance)
        if (count or not items) and _size(shown := cut_to(count, *allowance)) <= MAX_BYTES:
            return shown
    return cut_to(0, *_ALLOWANCES[-1])


def bounded_error(message: str) -> str:
    return _shortened(message, _LONGEST_ERROR)


def _size(answer: Answer) -> int:
    return len(as_json(answer).encode())


def _shortened(text: str, longest: int) -> str:
    """Half of a surrogate pair, as from a file's name, could not be sent."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= longest else f"{text[:longest]}... [{len(text) - longest:,} more characters]"


class _Cutter:
    def __init__(self, longest_text: int, longest_list: int | None) -> None:
        self._longest_text, self._longest_list = longest_text, longest_list
        self._texts = 0
        self._lists: dict[str, dict[str, int]] = {}

    def cut(self, value: Any, path: str, *, whole: bool = False) -> Any:
        if isinstance(value, str):
            self._texts += len(value) > self._longest_text
            return _shortened(value, self._longest_text)
        most = None if whole else self._longest_list
        shown: Any
        if isinstance(value, dict):
            pairs = islice(value.items(), most and max(most, _FIELDS))
            shown = {self.cut(str(key), path): self.cut(item, f"{path}.{key}") for key, item in pairs}
        elif isinstance(value, list | tuple):
            shown = [self.cut(item, f"{path}[{position}]") for position, item in enumerate(value[:most])]
        else:
            return value
        self.note(path, len(shown), len(value))
        return shown

    def note(self, path: str, shown: int, total: int) -> None:
        if shown < total:
            self._lists[_shortened(path, 100)] = {"shown": shown, "total": total}

    def report(self) -> Answer:
        lists = dict(islice(self._lists.items(), _MOST_REPORTED))
        found = {"lists": lists, "other_lists": len(self._lists) - len(lists), "texts": self._texts}
        return {key: value for key, value in found.items() if value}
