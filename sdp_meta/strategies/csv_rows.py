"""Two things that Spark reads from a CSV file without complaint, and that nobody meant as data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sdp_meta.names import quote

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_NOT_UTF8 = "The file is not UTF-8. Save it as UTF-8, or set the reader option encoding."


def sound_rows(rows: DataFrame, options: Mapping[str, str]) -> DataFrame:
    """Without a spreadsheet's empty rows. Unless an encoding is given, a letter that was lost fails the query."""
    from pyspark.sql import functions as F

    if not rows.columns:
        return rows
    texts = [F.col(quote(name)).cast("string") for name in rows.columns]
    has_values = F.coalesce(*texts).isNotNull()
    if {"encoding", "charset"} & {name.lower() for name in options}:
        return rows.where(has_values)
    strings = [quote(name) for name, kind in rows.dtypes if kind == "string"]
    is_garbled = F.concat_ws("", F.lit("".join(rows.columns)), *strings).contains("\N{REPLACEMENT CHARACTER}")
    return rows.where(F.when(is_garbled, F.raise_error(_NOT_UTF8).isNull()).otherwise(has_values))
