"""How much of a table one delivery may take away."""

_DEFAULT_PERCENT = 50
_DEFAULT_FLOOR = 10


def broken_delete_limit(*, before: int, lost: int, max_delete_percent: float | None) -> str | None:
    """The limit, in words, that losing so many keys or rows breaks. None if there is no such limit."""
    if max_delete_percent is not None:
        return f"max_delete_percent is {max_delete_percent:g}" if lost * 100 > max_delete_percent * before else None
    if lost > _DEFAULT_FLOOR and lost * 100 > _DEFAULT_PERCENT * before:
        return f"by default a delivery may not remove more than half and more than {_DEFAULT_FLOOR}"
    return None
