"""`{name}` and `${name}`, filled in after parsing, so that a value can never change a file's structure."""

import re
from collections.abc import Mapping

# `{3}` and `{a,b}` are no names, and `\p{Alpha}` is a regex class. `{{name}}` is the way to write `{name}` itself.
_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|\$\{([A-Za-z_][\w.]*)\}|(?<!\\[pPNx])\{([A-Za-z_]\w*)\}")
TO_BE_FILLED_IN = re.compile(r"<your-[^<>]*>")


def fill(text: str, variables: Mapping[str, str]) -> tuple[str, list[str]]:
    """The text with its placeholders filled, and the placeholders that have no value."""
    unset: list[str] = []

    def value(match: re.Match[str]) -> str:
        escaped, name = match[1], match[2] or match[3]
        if not escaped and name not in variables:
            unset.append(match[0])
        return escaped or variables.get(name, match[0])

    return _PLACEHOLDER.sub(value, text), unset
