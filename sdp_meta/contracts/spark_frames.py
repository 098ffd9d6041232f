"""Contracts on Spark frames: classic or Connect, batch or streaming. No row is read."""

from dataclasses import dataclass
from typing import Any

from sdp_meta.contracts.datatypes import Array, DataType, Field, Map, Scalar, Struct, child
from sdp_meta.contracts.errors import ContractError
from sdp_meta.contracts.library import Library
from sdp_meta.contracts.spark_sql import cast_or_raise, projection

_FROM_JSON = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_TO_JSON = {name: json for json, name in _FROM_JSON.items()}

_EXACT = {"tinyint", "smallint", "int", "bigint", "decimal"}
_NUMBERS = _EXACT | {"float", "double"}
_TIMES = {"date", "timestamp", "timestamp_ntz"}
# Spark's ANSI rules: from any type on the left to any on the right. Anything casts to a string.
_CASTS = [
    ({"string", "variant"}, _NUMBERS | _TIMES | {"boolean", "binary"}),
    ({"string"}, {"interval"}),
    (_NUMBERS, _NUMBERS | {"boolean", "timestamp"}),
    ({"boolean", "timestamp"}, _NUMBERS),
    (_EXACT, {"interval"}),
    ({"interval"}, _EXACT),
    (_TIMES, _TIMES),
]


@dataclass(frozen=True)
class Spark(Library):
    name = "Spark"
    package = "pyspark"

    def override(self, metadata: Any) -> DataType | None:
        if self.owns(metadata, "DataType"):
            metadata = metadata()  # IntegerType, written without its parentheses
        return _from_json(metadata.jsonValue()) if self.owns(type(metadata), "DataType") else None

    def as_held(self, columns: Struct) -> Struct:
        _to_json(columns, "")
        return columns

    def describe(self, datatype: DataType) -> str:
        return str(datatype)

    def can_cast(self, given: DataType, wanted: Scalar) -> bool:
        if wanted.in_frames == "string":
            return True
        if not isinstance(given, Scalar):
            return False
        source = Scalar(given.in_frames).base
        if source == wanted.base == "interval":
            return _counts_months(given) == _counts_months(wanted)
        return source == "void" or any(source in left and wanted.base in right for left, right in _CASTS)

    def columns(self, frame: Any) -> Struct:
        return _struct_from_json(frame.schema.jsonValue())

    def native_schema(self, columns: Struct) -> Any:
        from pyspark.sql.types import StructType

        return StructType.fromJson(_to_json(columns, ""))

    def project(self, frame: Any, given: Struct, wanted: Struct) -> Any:
        return frame.selectExpr(*projection(given, wanted, cast_or_raise))

    def create(self, rows: list[dict[str, Any]], columns: Struct, maker: Any) -> Any:
        return maker.createDataFrame(rows, self.native_schema(columns))


def _counts_months(interval: Scalar) -> bool:
    return interval.name.endswith(("year", "month"))


def _from_json(json: Any) -> DataType:
    if isinstance(json, str):
        return Scalar(_FROM_JSON.get(json, json.split(" collate ")[0]))
    if json["type"] == "array":
        return Array(_from_json(json["elementType"]))
    if json["type"] == "map":
        return Map(_from_json(json["keyType"]), _from_json(json["valueType"]))
    return _struct_from_json(json) if json["type"] == "struct" else Scalar(json["pyClass"])


def _struct_from_json(json: Any) -> Struct:
    return Struct(tuple(Field(field["name"], _from_json(field["type"])) for field in json["fields"]))


def _to_json(datatype: DataType, path: str) -> Any:
    if isinstance(datatype, Struct):
        fields = [
            {"name": name, "type": _to_json(inner, child(path, name)), "nullable": True, "metadata": {}}
            for name, inner in datatype.types.items()
        ]
        return {"type": "struct", "fields": fields}
    if isinstance(datatype, Array):
        return {"type": "array", "elementType": _to_json(datatype.element, path), "containsNull": True}
    if isinstance(datatype, Map):
        key, value = _to_json(datatype.key, path), _to_json(datatype.value, path)
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    assert isinstance(datatype, Scalar)
    if datatype.polars is not None:
        raise ContractError(f"{path} is {datatype}, which only Polars has. Add a Spark type to its annotation.")
    return _TO_JSON.get(datatype.name, datatype.in_frames)
