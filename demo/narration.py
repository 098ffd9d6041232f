"""What the demo prints."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sdp_meta.cli.output import print_table
from sdp_meta.errors import is_expected, reason

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def say(line: str) -> None:
    print(line, flush=True)  # A CI log should show progress as it happens.


def print_rows(title: str, rows: "DataFrame") -> None:
    """Spark makes the text, so times are in the session's zone, UTC, and not in this machine's."""
    say(title)
    print_table(rows.columns, rows.select([rows[name].cast("string") for name in rows.columns]).collect())


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_expected(error):
            raise
        print(f"Error: {reason(error)}", file=sys.stderr)
        sys.exit(1)
