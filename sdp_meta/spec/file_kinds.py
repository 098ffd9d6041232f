"""What each kind of file must hold, so that a data file given in its place is refused before it is parsed."""

import re
from dataclasses import dataclass

from sdp_meta.spec.limits import UnreadableTextError

_QUICKLY_PARSED = 256 * 1024  # A smaller file is parsed whatever it holds, which gives the better message.
_MAX_SCHEMA = 4 * 1024 * 1024
IS_IT_DATA = "If it holds data, it belongs in an entry's source_path, or goes to `sdp-meta add`."


@dataclass(frozen=True)
class FileKind:
    name: str
    needs: str
    """The key without which no such file is of any use."""
    pattern: str

    def check(self, text: str, path: str) -> None:
        if len(text) > _QUICKLY_PARSED and not re.search(rf"""{self.pattern}["']?\s*:""", text):
            message = f"{path} is not {self.name} file: it has no {self.needs}. {IS_IT_DATA}"
            raise UnreadableTextError(message, code="bad-shape")


ONBOARDING = FileKind(
    "an onboarding",
    "bronze_database or silver_database",
    r"_database(?<=(?:bronze|silver)_database)[\w{}$.-]{0,200}",
)
RULES = FileKind("a rules", "section such as expect_or_drop", r"expect(?:_all)?(?:_or_(?:drop|fail|quarantine))?")
TRANSFORMATIONS = FileKind("a transformations", "select_exp or where_clause", "(?:select_exp|where_clause)")


def check_schema_file(text: str, path: str) -> None:
    if not text.strip():
        message = f"{path} is empty. Write the columns, such as `id INT, name STRING`, or take the key away."
        raise UnreadableTextError(message, code="bad-shape")
    if len(text) > _MAX_SCHEMA:
        message = f"{path} is not a schema: it is larger than {_MAX_SCHEMA // 2**20} MiB. {IS_IT_DATA}"
        raise UnreadableTextError(message, code="limit")
