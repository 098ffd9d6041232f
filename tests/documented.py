"""The examples in the manual, for the tests that run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def code_blocks(page, language):
    """The fenced blocks of one language in a page of docs/, in order."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL)
