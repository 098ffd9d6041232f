"""Data quality rules for a snapshot. Its target takes no expectations, so the callable applies them itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import Column


@dataclass(frozen=True, kw_only=True)
class SnapshotRules:
    """SQL conditions that good rows meet, by name. NULL counts as a violation."""

    warn: Mapping[str, str] = field(default_factory=dict)
    drop: Mapping[str, str] = field(default_factory=dict)
    fail: Mapping[str, str] = field(default_factory=dict)

    def violations(self) -> dict[tuple[str, str], Column]:
        """Whether a row breaks each rule, by action and name."""
        sections = {"warn": self.warn, "drop": self.drop, "fail": self.fail}
        return {(action, name): ~_holds(sql) for action, rules in sections.items() for name, sql in rules.items()}

    def is_kept(self) -> Column:
        from pyspark.sql import functions as F

        return reduce(and_, map(_holds, self.drop.values()), F.lit(True))


def _holds(sql: str) -> Column:
    from pyspark.sql import functions as F

    return F.coalesce(F.expr(sql), F.lit(False))
