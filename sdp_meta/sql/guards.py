"""Expressions that stop a query, whether ANSI mode is on or off.

`raise_error` has no type, so an optimiser may put NULL in its place (SPARK-57806), and the query goes on without the
row. Behind it therefore stands `to_number`, which has a type and refuses the same message in either mode.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdp_meta.errors import GUARD_MARK

if TYPE_CHECKING:
    from pyspark.sql import Column

ANSI_MODE = {"spark.sql.ansi.enabled": "true"}
"""For a pipeline's configuration, so that users' own casts fail too. Serverless may have it off."""


def stop_if(fault: str, message: str) -> str:
    """A SQL predicate that is true, or else fails the query. `message` is SQL too. A NULL `fault` is no fault."""
    backstop = f"to_number(concat_ws(' ', 'Refused:', {message}), '9') = 0"
    raised = f"raise_error(concat('{GUARD_MARK}', {message}))"
    return f"CASE WHEN {fault} THEN coalesce(CAST({raised} AS BOOLEAN), {backstop}) ELSE true END"


def stop_if_column(fault: Column, message: Column) -> Column:
    """A column that is true, or else fails the query. A NULL `fault` is no fault."""
    from pyspark.sql import functions as F

    backstop = F.to_number(F.concat_ws(" ", F.lit("Refused:"), message), F.lit("9")) == 0
    raised = F.raise_error(F.concat(F.lit(GUARD_MARK), message))
    return F.when(fault, F.coalesce(raised.cast("boolean"), backstop)).otherwise(True)


def checked(value: str, *, fault: str, message: str) -> str:
    """The SQL `value`, unless `fault` stops the query. Spark skips the check if nothing uses the value."""
    return f"CASE WHEN {stop_if(fault, message)} THEN {value} END"


def strict_cast(value: str, type_name: str, message: str) -> str:
    """A cast that never makes NULL of a value. It still rounds, as CAST does."""
    cast = f"try_cast({value} AS {type_name})"
    return checked(cast, fault=f"{value} IS NOT NULL AND {cast} IS NULL", message=message)
