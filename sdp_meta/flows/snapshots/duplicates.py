"""Rows that share a key. Copies count once, the highest tie-break wins, and any other difference is a conflict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sdp_meta.flows.snapshots.reading import absent
from sdp_meta.names import quote
from sdp_meta.strategies.row_hash import row_hash

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

CONFLICT = "__sdp_meta_conflict"
_POSITION = "__sdp_meta_position"


def one_row_per_key(
    rows: DataFrame, keys: Sequence[str], *, tie_break: str | None, ignored: Sequence[str]
) -> DataFrame:
    """Each key's winning row, and in CONFLICT whether an equal rival differs outside the `ignored` columns."""
    from pyspark.sql import Window
    from pyspark.sql import functions as F

    values = row_hash(rows.schema, absent(rows.columns, ignored))
    rank = F.col(quote(tie_break)).desc_nulls_last() if tie_break else F.lit(0)
    by_key = Window.partitionBy(*map(quote, keys))
    # An ordered window's frame ends with the row's peers, so the winner sees only its equals.
    rivals = by_key.orderBy(rank)
    position = F.row_number().over(by_key.orderBy(rank, row_hash(rows.schema, rows.columns)))
    marked = rows.withColumns({CONFLICT: F.min(values).over(rivals) != F.max(values).over(rivals), _POSITION: position})
    return marked.where(F.col(_POSITION) == 1).drop(_POSITION)


def key_text(keys: Sequence[str]) -> Column:
    """A row's key for a message, such as (id=2, region=NULL)."""
    from pyspark.sql import functions as F

    parts = [F.concat(F.lit(f"{key}="), F.coalesce(F.col(quote(key)).cast("string"), F.lit("NULL"))) for key in keys]
    return F.concat(F.lit("("), F.concat_ws(", ", *parts), F.lit(")"))


def conflict_advice(tie_break: str | None) -> str:
    if tie_break:
        return f"They are equal in the tie_break column, {tie_break}."
    return "Set tie_break to a column whose highest value should win."
