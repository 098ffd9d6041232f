"""How an inferred schema takes in hints and new columns."""

from collections.abc import Callable, Iterator

from pyspark.sql.types import ArrayType, DataType, MapType, StringType, StructField, StructType

from sdp_meta.local.ddl import top_level_parts, without_first_name
from sdp_meta.local.results import PipelineError
from sdp_meta.local.store.schemas import field_named, widens

OnConflict = Callable[[str, DataType, DataType], DataType]
"""Given a column's path, its known type and another, the type to go on with."""


def keep_known(_: str, known: DataType, __: DataType) -> DataType:
    return known


def widen(_: str, known: DataType, new: DataType) -> DataType:
    return new if widens(known, new) else known


def widen_or_text(_: str, known: DataType, new: DataType) -> DataType:
    if widens(known, new) or widens(new, known):
        return widen(_, known, new)
    return (
        new if {known.typeName(), new.typeName()} == {"long", "double"} and new.typeName() == "double" else StringType()
    )


def extended(known: StructType, new: StructType, on_conflict: OnConflict, parent: str = "") -> StructType:
    """The known columns, then those that are new, at any depth."""

    def merged(old: DataType, other: DataType, path: str) -> DataType:
        if isinstance(old, StructType) and isinstance(other, StructType):
            return extended(old, other, on_conflict, f"{path}.")
        if isinstance(old, ArrayType) and isinstance(other, ArrayType):
            return ArrayType(merged(old.elementType, other.elementType, path))
        return old if old == other else on_conflict(path, old, other)

    fields = {field.name.lower(): field for field in known}
    for field in new:
        if old := fields.get(field.name.lower()):
            field = StructField(old.name, merged(old.dataType, field.dataType, parent + old.name))
        fields[field.name.lower()] = field
    return StructType(list(fields.values()))


def hints_in(text: str, parse_type: Callable[[str], DataType]) -> Iterator[tuple[tuple[str, ...], DataType]]:
    for hint in top_level_parts(text):
        path, type_text = without_first_name(hint)
        if not type_text:
            raise PipelineError(f"The schema hint '{hint}' needs a column and a type.")
        yield path, parse_type(type_text)


def with_hint(data_type: DataType | None, path: tuple[str, ...], hinted: DataType) -> DataType:
    if not path:
        return hinted
    name, rest = path[0], path[1:]
    if isinstance(data_type, ArrayType) and name == "element":
        return ArrayType(with_hint(data_type.elementType, rest, hinted))
    if isinstance(data_type, MapType) and name == "key":
        return MapType(with_hint(data_type.keyType, rest, hinted), data_type.valueType)
    if isinstance(data_type, MapType) and name == "value":
        return MapType(data_type.keyType, with_hint(data_type.valueType, rest, hinted))
    struct = data_type if isinstance(data_type, StructType) else StructType()
    old = field_named(struct, name)
    new = StructField(name, with_hint(old and old.dataType, rest, hinted))
    return StructType([new if field is old else field for field in struct] + ([] if old else [new]))
