"""What a report says, as plain data. Nothing here needs Spark."""

from dataclasses import dataclass

from sdp_meta.variance.options import DUPLICATE_PRIMARY_KEY, EXTRA_PRIMARY_KEY, MISSING_PRIMARY_KEY

LONGEST_VALUE = 2000
MOST_SAMPLE_ROWS = 100_000

_MEANINGS = {
    MISSING_PRIMARY_KEY: "Keys that are only in {0}.",
    DUPLICATE_PRIMARY_KEY: "Keys that occur more than once on a side.",
    EXTRA_PRIMARY_KEY: "Keys that are only in {1}.",
}


@dataclass(frozen=True, kw_only=True)
class Section:
    """One marker or one column: its exact counts, and a sample of its rows as text."""

    name: str
    rows: int
    null_mismatches: int | None
    largest_gap: float | None
    headers: tuple[str, ...]
    numeric: tuple[bool, ...]
    sample: tuple[tuple[str | None, ...], ...]

    @property
    def sample_note(self) -> str:
        if len(self.sample) < self.rows:
            return f"A sample: the first {len(self.sample):,} of {self.rows:,} rows, by key."
        return {0: "No rows.", 1: "The only row."}.get(self.rows, f"All {self.rows:,} rows.")


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The outcome of a comparison."""

    keys: tuple[str, ...]
    prefixes: tuple[str, str]
    compared_columns: tuple[str, ...]
    unpaired_columns: tuple[str, ...]
    expected_rows: int
    actual_rows: int
    differing_rows: int
    differing_percent: float | None
    breached: bool
    verdict: str
    sections: tuple[Section, ...]

    def meaning(self, section: Section) -> str:
        return _MEANINGS.get(section.name, "Rows in which this column differs.").format(*self.prefixes)

    def percentage(self, section: Section) -> float:
        """The section's share of the differing rows."""
        return round(100 * section.rows / self.differing_rows, 2) if self.differing_rows else 0.0
