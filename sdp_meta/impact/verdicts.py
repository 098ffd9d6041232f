"""What a comparison says."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.sql.names import fits, plain_name

PROTECTION_REMOVED = "protection-removed"
COLUMN_LOST = "column-lost"
SHOWS_MORE, FALSE_VERSIONS = "shows-more", "false-versions"
MIGRATION_EDITED, DATA_DROPPED = "migration-edited", "data-dropped"
DANGERS = {
    PROTECTION_REMOVED: "loses its protection",
    COLUMN_LOST: "loses a column that it uses",
    SHOWS_MORE: "may show more data",
    FALSE_VERSIONS: "gets false versions",
    MIGRATION_EDITED: "stops the next job",
    DATA_DROPPED: "loses data",
}
"""The codes that need consent whatever their verdict, each as a heading says it."""


class Verdict(IntEnum):
    """From the mildest to the gravest."""

    SAFE = 0
    NEW_ROWS_ONLY = 1
    NEEDS_REVIEW = 2
    """The flows go on as they are, and so it means nothing downstream."""
    REPLAYS_SOURCE = 3
    FULL_REFRESH = 4
    LEAVES_PIPELINE = 5

    @property
    def label(self) -> str:
        mild = ("safe", "new rows only", "needs review")
        return (*mild, "replays the source", "needs a full refresh", "leaves the pipeline")[self]


@dataclass(frozen=True)
class Finding:
    """One difference: what it would do, why, and what to do instead. `code` is stable."""

    verdict: Verdict
    code: str
    reason: str
    remedy: str | None = None
    columns: tuple[str, ...] | None = None
    """If it changes nothing but the values of these."""

    @property
    def needs_consent(self) -> bool:
        return self.verdict >= Verdict.NEEDS_REVIEW or self.code in DANGERS


Findings = Iterator[Finding]


@dataclass(frozen=True, kw_only=True)
class TableImpact:
    """All that happens to one table or sink. `file` and `line` give its entry, if it still has one."""

    name: str
    findings: tuple[Finding, ...]
    loses_history: bool = False
    """Whether SCD 2 versions would be rebuilt from whatever the source still holds, or be left behind."""
    consequences: tuple[str, ...] = ()
    acknowledged: bool = False
    file: str | None = None
    line: int | None = None
    column: int | None = None
    row: str | None = None
    """The file and line of the entry's `for_each` row."""
    basis: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The definitions that its findings rest on, if it needs consent. They may hold secrets."""
    change: str | None = None
    """What acknowledged.yml calls this change."""

    @property
    def verdict(self) -> Verdict:
        return max(finding.verdict for finding in self.findings)

    @property
    def loses_protection(self) -> bool:
        return any(finding.code == PROTECTION_REMOVED for finding in self.findings)

    @property
    def dangers(self) -> list[str]:
        return [danger for code, danger in DANGERS.items() if any(each.code == code for each in self.findings)]

    @property
    def needs_consent(self) -> bool:
        return any(finding.needs_consent for finding in self.findings)


@dataclass(frozen=True)
class Instruction:
    text: str
    code: tuple[str, ...] = ()
    """Lines to paste."""


@dataclass(frozen=True)
class Procedure:
    """A remedy of several steps, in their order."""

    goal: str
    steps: tuple[Instruction, ...]


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The tables that a change touches, the gravest first."""

    tables: tuple[TableImpact, ...]
    unchanged: tuple[str, ...]
    notes: tuple[str, ...] = ()
    procedures: tuple[Procedure, ...] = ()
    guards: frozenset[str] = field(default=frozenset(), compare=False)
    """The full names of the functions that mask or filter a deployed table."""

    @property
    def blocking(self) -> list[TableImpact]:
        return [table for table in self.tables if table.needs_consent and not table.acknowledged]

    @property
    def ok(self) -> bool:
        return not self.blocking

    def including(self, others: Iterable[TableImpact]) -> "Changes":
        """With more impacts. One on a table that is listed already joins it, so that one name covers both."""
        tables = {table.name: table for table in self.tables}
        for other in others:
            if known := tables.get(other.name):
                other = replace(known, findings=(*known.findings, *other.findings), basis=(*known.basis, *other.basis))
            tables[other.name] = other
        unchanged = tuple(name for name in self.unchanged if name not in tables)
        return replace(self, tables=gravest_first(tables.values()), unchanged=unchanged)

    def acknowledging(self, names: Iterable[str]) -> "Changes":
        """With consent for these tables, each as `t`, `s.t` or `c.s.t`.

        A name that needs none is only noted, since a flag may outlive the change that it was given for.
        """
        waiting = [table.name for table in self.tables if table.needs_consent]
        meant = {name: _meant(name, waiting) for name in names}
        idle = (
            f"{name} is acknowledged, but needs no consent.{did_you_mean(name, [t.name for t in self.blocking])}"
            for name, table in meant.items()
            if table is None
        )
        tables = tuple(replace(t, acknowledged=True) if t.name in meant.values() else t for t in self.tables)
        return replace(self, tables=tables, notes=(*self.notes, *idle))


def gravest_first(tables: Iterable[TableImpact]) -> tuple[TableImpact, ...]:
    return tuple(sorted(tables, key=lambda table: (-table.verdict, not table.needs_consent)))


def _meant(written: str, tables: list[str]) -> str | None:
    name = plain_name(written)
    found = [name] if name in tables else [table for table in tables if fits(table, name)]
    if len(found) > 1:
        raise SdpMetaError(f"{written} may be {' or '.join(found)}. Acknowledge each by its full name.")
    return found[0] if found else None
