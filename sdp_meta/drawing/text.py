"""Users' text, measured and wrapped for a fixed-width font."""

import re
from unicodedata import east_asian_width

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_UP_TO_A_SEPARATOR = re.compile(r"[^ ./_]*[ ./_]+|[^ ./_]+")


def printable(text: str) -> str:
    """The text on one line, without the characters that XML forbids even when escaped."""
    return _UNPRINTABLE.sub(" ", text)


def cells(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def wrap(text: str, width: int, *, most: int) -> list[str]:
    """At most `most` lines of at most `width` cells, broken after a separator where there is one."""
    lines = [""]
    for word in _UP_TO_A_SEPARATOR.findall(printable(text)):
        for piece in [word] if cells(word) <= width else word:
            if cells(lines[-1] + piece) > width:
                lines.append("")
            lines[-1] += piece
    if len(lines) <= most:
        return lines
    # The end of a name or a path says more than its middle.
    return [*lines[: most - 2], lines[most - 2][:-1] + "…", lines[-1]]
