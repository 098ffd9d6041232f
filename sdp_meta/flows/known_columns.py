"""The columns after a step, where the plan alone tells them exactly as Spark would. Anything else gives None."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sdp_meta.plan import queries
from sdp_meta.plan.queries import ERRORS, Step
from sdp_meta.sql.types import DataType, Field, parse_schema

Known = tuple[Field, ...]
_NAME = r"[A-Za-z_]\w*"
_COPY = re.compile(rf"({_NAME})(?:\s+AS\s+({_NAME}))?", re.IGNORECASE | re.ASCII)
_CAST = re.compile(rf"CAST\s*\(\s*{_NAME}\s+AS\s+(\w+(?:\([\d, ]+\))?)\s*\)\s+AS\s+({_NAME})", re.IGNORECASE | re.ASCII)
# Spark keeps these as they are written, which it does not do with char, varchar or a collation.
_PLAIN = re.compile(r"string|(tiny|small|big)?int|float|double|decimal\(.*|boolean|binary|date|timestamp(_ntz)?")


def declared(ddl: str) -> Known | None:
    try:
        columns = parse_schema(ddl)
    except ValueError:
        return None
    return columns if _is_plain(DataType("struct", columns)) else None


def _is_plain(kind: DataType) -> bool:
    if kind.is_scalar:
        return bool(_PLAIN.fullmatch(kind.name))
    return all(each.nullable and _is_plain(each.type) for each in kind.fields) and all(map(_is_plain, kind.arguments))


def after_step(step: Step, columns: Known) -> Known | None:
    match step:
        case queries.Drop():
            return without(columns, step.columns)
        case queries.KeepBroken():
            return adding(columns, parse_schema(f"{ERRORS} array<struct<name: string, expression: string>>"))
        case queries.Select():
            items = [_selected(each.strip(), columns) for each in step.expressions]
            return None if None in items else adding((), (column for item in items for column in item or ()))
    return None


def _selected(item: str, columns: Known) -> Known | None:
    if item == "*":
        return columns
    if (copy := _COPY.fullmatch(item)) and (column := named(columns, copy[1])):
        return (replace(column, name=copy[2] or column.name),)
    cast = _CAST.fullmatch(item)
    return declared(f"{cast[2]} {cast[1]}") if cast else None


def named(columns: Known, name: str) -> Field | None:
    return next((each for each in columns if each.name == name), None)


def adding(columns: Known, added: Iterable[Field]) -> Known | None:
    every = (*columns, *added)
    return every if len({each.name.lower() for each in every}) == len(every) else None


def without(columns: Known, names: Iterable[str]) -> Known:
    gone = {name.lower() for name in names}
    return tuple(each for each in columns if each.name.lower() not in gone)


def union(flows: Sequence[Known]) -> Known | None:
    """By name. Where two flows differ in a column, Spark decides."""
    return adding((), dict.fromkeys(column for columns in flows for column in columns))


def ddl_of(columns: Known) -> str:
    return ", ".join(each.ddl() for each in columns)
