"""Just enough of SQL's lexical rules to find where statements end and which words are code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<skipped>\s+|--[^\n]*)
      | (?P<comment>/\*)
      | (?P<string>[rR]'[^']*'|[rR]"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$)
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<word>\w+)
      | (?P<symbol>.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_HOLDS_STATEMENTS = re.compile(r"(\S+ : )?BEGIN\b(?! TRANSACTION\b)|CREATE (OR REPLACE )?PROCEDURE\b")
_OPENS_BLOCK = re.compile(r"\bBEGIN\b")
_CLOSES_BLOCK = re.compile(r"(^|\bBEGIN |\bATOMIC )END(?! (IF|CASE|WHILE|LOOP|REPEAT|FOR)\b)( \S+)?$")


@dataclass(frozen=True)
class Token:
    kind: str
    """`word`, `quoted` (in backticks), `string` or `symbol`."""
    text: str
    start: int


def tokens(sql: str) -> Iterator[Token]:
    """Everything but blanks and comments."""
    position = 0
    while match := _TOKEN.match(sql, position):
        position = match.end()
        if match["comment"] and (end := _end_of_comment(sql, match.start())):
            position = end
        elif not match["skipped"]:
            yield Token(str(match.lastgroup), match.group(), match.start())


def _end_of_comment(sql: str, start: int) -> int | None:
    """Spark's comments nest. One that never ends is left in, for Spark to refuse."""
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge.group() == "/*" else -1
        if depth == 0:
            return edge.end()
    return None


def between_semicolons(sql: str) -> list[list[Token]]:
    runs: list[list[Token]] = [[]]
    for token in tokens(sql):
        if token.text == ";":
            runs.append([])
        else:
            runs[-1].append(token)
    return [run for run in runs if run]


def keywords(run: Sequence[Token]) -> str:
    """The tokens in upper case with one blank between them, for matching. Strings and quoted names become `?`."""
    return " ".join("?" if token.kind in ("string", "quoted") else token.text.upper() for token in run)


def split_statements(sql: str) -> list[str]:
    """The statements to send, one by one. A script or a procedure stays whole.

    Each is padded with newlines, so that the line numbers in Spark's messages are those of the whole text.
    """
    spans: list[tuple[int, int]] = []
    depth = 0
    for run in between_semicolons(sql):
        words = keywords(run)
        start = spans.pop()[0] if depth else run[0].start
        spans.append((start, run[-1].start + len(run[-1].text)))
        # A column called `begin` makes a script take the rest of the text, which never cuts one short.
        if depth or _HOLDS_STATEMENTS.match(words):
            depth += len(_OPENS_BLOCK.findall(words)) - bool(_CLOSES_BLOCK.search(words))
    return ["\n" * sql.count("\n", 0, start) + sql[start:stop] for start, stop in spans]


def is_query(statement: str) -> bool:
    """Whether Spark would wait for someone to read the result before it ran this."""
    return next(tokens(statement)).text.upper() in ("SELECT", "WITH", "VALUES", "FROM", "(")
