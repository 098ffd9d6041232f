"""The settings whose silent loss would let wrong rows in, or show what must be hidden."""

import re
from collections.abc import Iterable

# Fields that map names of the user's choice to SQL.
NAMED = frozenset(("expect", "expect_or_drop", "expect_or_fail", "expect_or_quarantine", "column_masks"))
# Reader options whose usual values, such as NULL, # and |, are nothing at all to YAML unless they are quoted.
NEED_QUOTES = frozenset(("nullvalue", "comment", "sep", "delimiter"))
PROTECTING = NAMED | {
    *("data_quality_expectations", "contract", "variance_checks", "source_schema"),
    *("row_filter", "quarantine_row_filter", "transformation", "transforms", "select_exp", "where_clause"),
    *("apply_as_deletes", "apply_as_truncates", "except_column_list"),
}
# As files spell them. A repeat of these would also lose a protection, a table's settings or whole entries.
_NEVER_REPEATED = re.compile(
    r"<<|defaults|flows|data_flow_id|target_table|select_exp|where_clause|apply_as_\w+|except_column_list|expect\w*"
    r"|(bronze|silver)_(\w*row_filter|column_masks|data_quality_\w+|quality_rules_\w+|transform\w+|contract"
    r"|variance_checks|append_flows|sinks)"
)
_HOLDS_NAMES = re.compile(r"expect(_all|_or_\w+|_all_or_\w+)?|(bronze|silver)_column_masks")


def is_lost_by_repeating(path: Iterable[str | int]) -> bool:
    """Whether a second value for the key at this path must not simply replace the first."""
    *_, parent, key = ("", *map(str, path))
    return bool(_NEVER_REPEATED.fullmatch(key) or _HOLDS_NAMES.fullmatch(parent))
