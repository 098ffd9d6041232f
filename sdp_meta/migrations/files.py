"""One migration file: its header, its text and its checksum."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from sdp_meta.migrations.errors import MigrationError

ALL_SPARK = "all_spark"
DBR_ONLY = "dbr_only"

_HEADER_LINE = re.compile(r"--\s*(revision_id|prev_revision_id)\s*:\s*(\w*)\s*;")
_MEANT_AS_HEADER = re.compile(r"--\s*(prev_)?revision_id\b(?!\s*:\s*\{\{)", re.IGNORECASE)


@dataclass(frozen=True)
class Migration:
    """A SQL file and its place in a chain."""

    path: Path
    chain: str
    """`dbr_only` for a file of dbr_only_migrations/, otherwise `all_spark`."""
    revision: str
    previous: str | None
    text: str = field(repr=False)

    @property
    def key(self) -> tuple[str, str]:
        """What the ledger knows the file by. Two chains may use the same id, and a file may be renamed."""
        return self.chain, self.revision

    @property
    def checksum(self) -> str:
        """Of the text before rendering, so it is the same in every environment."""
        return sha256(self.text.rstrip("\n").encode()).hexdigest()


def read_text(path: Path) -> str:
    """The text with `\\n` line endings, whatever the file has."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise MigrationError(f"{path} is not UTF-8 ({error.reason} at byte {error.start}). Save it as UTF-8.") from None


def parse_migration(path: Path, chain: str, text: str) -> Migration:
    if not text.strip():
        raise MigrationError(f"{path} is empty.")
    ids = {match[1]: match[2] for line in header_lines(text) if (match := _HEADER_LINE.fullmatch(line))}
    if not ids.get("revision_id"):
        raise MigrationError(
            f"{path} has no revision id: it needs a line like `-- revision_id:a1b2c3;` above its SQL."
            + malformed_header_hint(path, text)
        )
    return Migration(path, chain, ids["revision_id"], ids.get("prev_revision_id") or None, text)


def header_lines(text: str) -> list[str]:
    """The leading run of blank lines and comments, trimmed."""
    return list(takewhile(lambda line: not line or line.startswith("--"), map(str.strip, text.split("\n"))))


def end_of_ids(text: str) -> int:
    """How many lines there are up to and including the header's last id."""
    return max(number for number, line in enumerate(header_lines(text), 1) if _HEADER_LINE.fullmatch(line))


def malformed_header_hint(path: Path, text: str) -> str:
    """A sentence, with a leading space, about a line that looks like an id and counts as a comment. Or nothing."""
    for number, line in enumerate(header_lines(text), 1):
        if _MEANT_AS_HEADER.match(line) and not _HEADER_LINE.fullmatch(line):
            return (
                f" {path.name}:{number} (`{line}`) is only a comment: the name is in lower case, "
                "the id has only letters, digits and underscores, and `;` ends the line."
            )
    return ""
