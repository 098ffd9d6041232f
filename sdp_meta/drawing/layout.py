"""A layered layout, left to right, after Sugiyama.

1. A node's column is its longest path from a start; a start moves right, next to its first reader.
2. An edge that skips columns gets a waypoint in each, so that it never passes behind a card.
3. Each connected part is ordered by sweeps that sort a column by its neighbours' mean position.
4. Cards move as near to their neighbours' height as the order allows. The parts are stacked.

An edge that closes a cycle is laid out reversed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations, pairwise
from statistics import fmean

Pair = tuple[str, str]

_ROW_GAP = 14
_PART_GAP = 22
_SWEEPS = 8


@dataclass(eq=False)
class Slot:
    """The place of a card, or of a waypoint, which has no height."""

    column: int
    height: float = 0
    middle: float = 0
    left: list["Slot"] = field(default_factory=list, repr=False)
    right: list["Slot"] = field(default_factory=list, repr=False)


Columns = list[list[Slot]]


@dataclass(frozen=True)
class Layout:
    cards: dict[str, Slot]
    routes: dict[Pair, list[Slot]]  # each runs from left to right, and includes both of its cards
    height: float


def lay_out(heights: Mapping[str, float], edges: Sequence[Pair]) -> Layout:
    """Place cards of these heights, by id."""
    cards = {name: Slot(column, heights[name]) for name, column in _columns_by_id(list(heights), edges).items()}
    routes = {(source, target): _route(cards[source], cards[target]) for source, target in edges}
    top = 0.0
    for part in _parts(list(cards.values())):
        top = _place(_order(part), top) + _PART_GAP
    return Layout(cards, routes, max(top - _PART_GAP, 0))


def _columns_by_id(ids: list[str], edges: Sequence[Pair]) -> dict[str, int]:
    position = {name: index for index, name in enumerate(_upstream_first(ids, edges))}
    forward = [sorted(edge, key=position.__getitem__) for edge in edges if edge[0] != edge[1]]
    column = dict.fromkeys(ids, 0)
    readers: dict[str, list[str]] = {}
    for source, target in sorted(forward, key=lambda edge: position[edge[0]]):
        column[target] = max(column[target], column[source] + 1)
        readers.setdefault(source, []).append(target)
    for start in [name for name in readers if column[name] == 0]:
        column[start] = min(column[reader] for reader in readers[start]) - 1
    return column


def _upstream_first(ids: list[str], edges: Sequence[Pair]) -> list[str]:
    """Reversed depth-first finishing order: topological, but unlike graphlib it tolerates cycles."""
    unvisited: dict[str, list[str]] = {name: [] for name in ids}
    for source, target in edges:
        unvisited[source].append(target)
    finished, stack = [], [(name, False) for name in reversed(ids)]
    while stack:
        name, done = stack.pop()
        if done:
            finished.append(name)
        elif name in unvisited:
            stack += [(name, True), *((target, False) for target in unvisited.pop(name))]
    return finished[::-1]


def _route(source: Slot, target: Slot) -> list[Slot]:
    if source is target:
        return [source]
    first, last = sorted((source, target), key=lambda slot: slot.column)
    route = [first, *map(Slot, range(first.column + 1, last.column)), last]
    for left, right in pairwise(route):
        left.right.append(right)
        right.left.append(left)
    return route


def _parts(cards: list[Slot]) -> Iterator[Columns]:
    """The connected parts. Depth-first order already draws a tree with no crossings."""
    seen: set[Slot] = set()
    for card in cards:
        columns: dict[int, list[Slot]] = {}
        stack = [card]
        while stack:
            if (slot := stack.pop()) not in seen:
                seen.add(slot)
                columns.setdefault(slot.column, []).append(slot)
                stack += reversed(slot.left + slot.right)
        if columns:
            yield [columns[index] for index in sorted(columns)]


def _order(columns: Columns) -> Columns:
    attempts = [columns]
    for sweep in range(_SWEEPS):
        previous = attempts[-1]
        attempts.append(_sweep(previous[::-1], "right")[::-1] if sweep % 2 else _sweep(previous, "left"))
    return min(attempts, key=_crossings)


def _sweep(columns: Columns, side: str) -> Columns:
    ordered: Columns = []
    position: dict[Slot, float] = {}
    for column in columns:
        wanted = {
            slot: fmean([position[other] for other in getattr(slot, side)] or [row / len(column)])
            for row, slot in enumerate(column)
        }
        ordered.append(sorted(column, key=wanted.__getitem__))
        position = {slot: row / len(column) for row, slot in enumerate(ordered[-1])}
    return ordered


def _crossings(columns: Columns) -> int:
    total = 0
    for left, right in pairwise(columns):
        row = {slot: index for index, slot in enumerate(right)}
        ends = [end for slot in left for end in sorted(row[other] for other in slot.right)]
        total += sum(upper > lower for upper, lower in combinations(ends, 2))
    return total


def _place(columns: Columns, top: float) -> float:
    """Give every slot its height on the page, and return the bottom of the part."""
    for column in columns:
        _settle(column, [0.0] * len(column))
    for side, sweep in [("left", columns), ("right", columns[::-1])] * 2 + [("left", columns)]:
        for column in sweep:
            _settle(column, [fmean(other.middle for other in getattr(slot, side) or [slot]) for slot in column])
    slots = [slot for column in columns for slot in column]
    shift = top - min(slot.middle - slot.height / 2 for slot in slots)
    for slot in slots:
        slot.middle += shift
    return max(slot.middle + slot.height / 2 for slot in slots)


def _settle(column: list[Slot], wanted: list[float]) -> None:
    """The least-squares positions that keep order and spacing: slots that would collide move as one block."""
    steps = ((upper.height + lower.height) / 2 + _ROW_GAP for upper, lower in pairwise(column))
    offsets = list(accumulate(steps, initial=0.0))
    blocks: list[tuple[float, int]] = []
    for middle, offset in zip(wanted, offsets, strict=True):
        start, size = middle - offset, 1
        while blocks and blocks[-1][0] > start:
            above, count = blocks.pop()
            start, size = (above * count + start * size) / (count + size), count + size
        blocks.append((start, size))
    starts = [start for start, size in blocks for _ in range(size)]
    for slot, start, offset in zip(column, starts, offsets, strict=True):
        slot.middle = start + offset
