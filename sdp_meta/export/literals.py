"""Users' text as Python literals of exactly that text, in which nothing is hidden from whoever reads them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from unicodedata import ucd_3_2_0 as unicode  # The one version that every Python has, so the bytes do not vary.

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
_UNUSUAL = re.compile(r"""[^ -~]|[\\"'{}]""")
_LETTER = re.compile(r"\\?.", re.DOTALL)  # A raw literal cannot end between a backslash and what it escapes.
_WORD = re.compile(r"[^ \n]*[ \n]+|[^ \n]+")


@dataclass(frozen=True)
class Hole:
    """The place of a variable in an f-string."""

    name: str


Parts = Sequence[str | Hole]


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicode.east_asian_width(each) in "WF") for each in text)


def one_line(parts: Parts) -> str:
    text = "".join(part for part in parts if isinstance(part, str))
    quote = "'" if text.count('"') > text.count("'") else '"'
    is_plain = all(isinstance(part, str) for part in parts) and text.isascii() and text.isprintable()
    if is_plain and "\\" in text and quote not in text and (len(text) - len(text.rstrip("\\"))) % 2 == 0:
        return f"r{quote}{text}{quote}"
    prefix, body = _body(parts, _ESCAPES | {quote: f"\\{quote}"})
    return f"{prefix}{quote}{body}{quote}"


def block(parts: Parts, room: int) -> list[str] | None:
    """Between triple quotes, if the text has several lines, and editors and linters would leave them as they are."""
    prefix, body = _body(parts, {**_ESCAPES, "\n": "\n"})
    lines = body.split("\n")
    # A notebook takes some comments for the end of a cell, or for a command, wherever they stand.
    is_tidy = all(width(line) <= room and not re.search(r"^\s*#|\s$", line) for line in lines)
    if "\n" not in body.rstrip("\n") or not is_tidy or '"""' in body or body.endswith('"'):
        return None
    return [f'{prefix}"""\\', *lines[:-1], f'{lines[-1]}"""']


def pieces(parts: Parts, room: int) -> list[str]:
    """Literals in a row, each of at most this width. They are cut after a space, and best after a comma."""
    if width(whole := one_line(parts)) <= room:
        return [whole]
    lines: list[list[str | Hole]] = [[]]
    for word in _words(parts, room):
        line = lines[-1]
        if line and width(one_line([*line, word])) > room:
            commas = [n for n, each in enumerate(line, start=1) if isinstance(each, str) and each.endswith(", ")]
            cut = commas[-1] if commas and width(one_line(line[: commas[-1]])) > room * 2 // 3 else len(line)
            cut = cut if width(one_line([*line[cut:], word])) <= room else len(line)
            lines[-1:] = line[:cut], line[cut:]
        lines[-1].append(word)
        if isinstance(word, str) and "\n" in word:
            lines.append([])
    return [one_line(line) for line in lines if line]


def _words(parts: Parts, room: int) -> Iterator[str | Hole]:
    for part in parts:
        for word in [part] if isinstance(part, Hole) else _WORD.findall(part):
            yield from [word] if isinstance(word, Hole) or width(one_line([word])) <= room else _LETTER.findall(word)


def _body(parts: Parts, escapes: dict[str, str]) -> tuple[str, str]:
    has_holes = any(isinstance(part, Hole) for part in parts)
    escapes = escapes | ({"{": "{{", "}": "}}"} if has_holes else {})

    def escaped(text: str) -> str:
        return _UNUSUAL.sub(lambda found: escapes.get(found[0]) or _shown(found[0]), text)

    written = (f"{{{part.name}}}" if isinstance(part, Hole) else escaped(part) for part in parts)
    return "f" if has_holes else "", "".join(written)


def _shown(character: str) -> str:
    """Beyond ASCII only letters stay, and none that is blank or turns the line's direction."""
    if " " <= character <= "~":
        return character
    is_letter = unicode.category(character) in ("Lu", "Ll", "Lo") and unicode.bidirectional(character) == "L"
    if is_letter and character not in _BLANK_LETTERS:
        return character
    code = ord(character)
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
