"""Rows between Python and Spark."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timezone
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sdp_meta.errors import SdpMetaError

Row = Mapping[str, Any]
MAX_ROWS = 100_000


def as_json(value: object) -> str:
    return json.dumps(value, default=as_text, ensure_ascii=False)


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | dict | list):
        return as_json(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)


def schema_of(rows: Sequence[Row], known: T.StructType | None) -> T.StructType:
    """The known columns, then the rows' others with the types of their Python values. Nothing but NULL is a string."""
    fields = list(known or ())
    new = [{name: value for name, value in row.items() if name not in (known.names if known else ())} for row in rows]
    try:
        inferred: T.DataType = T.StructType()
        for row in new:
            inferred = T._merge_type(inferred, T._infer_type(row, infer_dict_as_struct=True))
    except TypeError as error:
        raise SdpMetaError(f"The rows' values do not agree on a type: {error}") from error
    fields += T.StructType.fromJson(json.loads(re.sub(r'(?<=[tT]ype":)"void"', '"string"', inferred.json())))
    if not fields:
        raise SdpMetaError("No rows and no schema: the source's columns are unknown.")
    return T.StructType(fields)


def collected(frame: DataFrame, *, sort: bool = True) -> list[Any]:
    rows = frame.coalesce(1).take(MAX_ROWS + 1)
    if len(rows) > MAX_ROWS:
        raise SdpMetaError(f"The table has more than {MAX_ROWS:,} rows. Use table() and let Spark look at them.")
    plain = [_plain(row, frame.schema) for row in rows]
    return sorted(plain, key=_order) if sort else plain


def _plain(value: Any, data_type: T.DataType) -> Any:
    if value is None:
        return None
    if isinstance(data_type, T.StructType):
        return {field.name: _plain(item, field.dataType) for field, item in zip(data_type, value, strict=True)}
    if isinstance(data_type, T.ArrayType):
        return [_plain(item, data_type.elementType) for item in value]
    if isinstance(data_type, T.MapType):
        return {key: _plain(item, data_type.valueType) for key, item in value.items()}
    if isinstance(data_type, T.TimestampType):
        return in_utc(value.astimezone())  # pyspark gives this machine's local time.
    return value.toPython() if isinstance(data_type, T.VariantType) else value


def in_utc(moment: datetime) -> datetime:
    """Without a zone, which is how a test writes a time."""
    return moment.astimezone(timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment


def _order(row: Row) -> list[tuple[int, Any]]:
    return [(0, 0) if v is None else (1, repr(v)) if isinstance(v, dict | list) else (2, v) for v in row.values()]
