"""Text that does not sort in the order that it means. The patterns are read by both Python and Java."""

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:19|20)\d\d(?!\d)"

# From 8 digits on, it is a date such as 20250131, or a counter that keeps its length for long.
SHORT_NUMBER = r"^\s*(?:[+-]\d+|0|[1-9]\d{0,6})(?:[.,]\d+)?\s*$"
UNSORTED_TIME = "(?i)" + "|".join(
    (
        rf"(?<![a-z\d])(?<!\d[/.-])\d\d?[/.-]\d\d?[/.-]{_YEAR}",  # 31/01/2025, also in a file's name
        r"^\s*\d\d?[/.-]\d\d?[/.-]\d\d(?![\d/.-])",  # 31/01/25
        rf"^\s*(?:[a-z]{{3,9}},? )?(?:\d\d?[ /.-]?{_MONTH}[ /.,-]*|{_MONTH}[ /.-]+)\d\d?(?:\d\d)?\b",  # 31-Jan-2025
        r"^\s*\d{4}[/.-](?:\d[/.-]\d|\d\d[/.-]\d(?!\d))",  # 2025-1-9
        r"^\s*\d{4}[/.-]\d\d[/.-]\d\d[ T](?:\d:|[\d:.]+ ?[ap]m\b)",  # 2025-01-31 9:05, and 01:05 PM
    )
)
