"""JSON files.

Spark parses them, and two more readings find what it passes over: the text, for records that follow the first of a
line or a document, and the values as written, for those that their type changes.
"""

import re
from collections.abc import Iterator

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sdp_meta.files.dialect import absent, refuse_repeated_names
from sdp_meta.files.faults import FILE_NAME, message
from sdp_meta.files.source import Contents, FileSet, misfit_message
from sdp_meta.files.values import SCALARS, Converter
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.sql.options import is_on

_UNPARSED = "__unparsed_record"
_ALL_BUT_DECIMALS = tuple(kind for kind in SCALARS if kind is not T.DecimalType)
_LEAVING_BROKEN_RECORDS = {"mode": "PERMISSIVE", "columnnameofcorruptrecord": _UNPARSED}


def read_json(source: FileSet, declared: T.StructType | None, *, as_written: bool) -> Contents:
    """With `as_written`, declared values all stay text, for a caller that does not refuse a misfit."""
    schema = found = _found(source, declared)
    if declared:
        extra = [T.StructField(name, T.StringType()) for name in absent(found.names, declared.names)]
        schema = T.StructType([*_respelled(declared, found), *extra])
    faults = _text_faults(source, _other_spellings(declared or found, schema, found))
    if not schema:
        return Contents(source.load(f"{_UNPARSED} string").drop(_UNPARSED), faults)
    if declared and as_written:
        return Contents(source.load(as_text(schema), mode=source.mode), faults, found.names)
    # Some versions of Spark pass a number through a double on its way to text, so they parse the decimals themselves.
    rows = source.load(as_text(schema, _ALL_BUT_DECIMALS) if declared else schema, mode=source.mode)
    misfits = _misfits(source, schema, is_inferred=declared is None)
    return Contents(rows, faults if misfits is None else faults.unionAll(misfits), found.names)


def _found(source: FileSet, declared: T.StructType | None) -> T.StructType:
    # Inference would make a field of every key of a map.
    if declared and any(kind.typeName() in ("map", "variant") for _, kind in _members(declared)):
        return declared
    try:
        inferred = source.load(**_LEAVING_BROKEN_RECORDS).schema
    except AnalysisException as error:
        if (repeated := re.search(r"COLUMN_ALREADY_EXISTS\] The column `(.*?)` already", str(error))) is None:
            raise
        if declared is None or not absent([repeated[1]], [name for name, _ in _members(declared)]):
            refuse_repeated_names([repeated[1]] * 2)
        return declared or T.StructType()
    return T.StructType([field for field in inferred if field.name != _UNPARSED])


def _members(kind: T.DataType, name: str = "") -> Iterator[tuple[str, T.DataType]]:
    yield name, kind
    if isinstance(kind, T.ArrayType):
        yield from _members(kind.elementType)
    for field in kind.fields if isinstance(kind, T.StructType) else ():
        yield from _members(field.dataType, field.name)


def _respelled(declared: T.StructType, found: T.DataType | None) -> T.StructType:
    """Spark's JSON parser, unlike the rest of Spark, gives NULL for a name in another case."""
    written = {field.name.lower(): field for field in found} if isinstance(found, T.StructType) else {}

    def inside(kind: T.DataType, other: T.DataType | None) -> T.DataType:
        if isinstance(kind, T.ArrayType):
            return T.ArrayType(inside(kind.elementType, getattr(other, "elementType", None)))
        return _respelled(kind, other) if isinstance(kind, T.StructType) else kind

    pairs = ((field, written.get(field.name.lower(), field)) for field in declared)
    return T.StructType([T.StructField(other.name, inside(field.dataType, other.dataType)) for field, other in pairs])


def as_text(schema: T.StructType, changed: tuple[type, ...] = SCALARS) -> T.StructType:
    def inside(kind: T.DataType) -> T.DataType:
        if isinstance(kind, T.ArrayType):
            return T.ArrayType(inside(kind.elementType))
        if isinstance(kind, T.MapType):
            return T.MapType(kind.keyType, inside(kind.valueType))
        if isinstance(kind, T.StructType):
            return as_text(kind, changed)
        return T.StringType() if isinstance(kind, changed) else kind

    return T.StructType([T.StructField(field.name, inside(field.dataType)) for field in schema])


def _misfits(source: FileSet, schema: T.StructType, *, is_inferred: bool) -> DataFrame | None:
    """The values that Spark parses itself, and changes. Of the types that it infers, only a double can do that."""
    written = as_text(schema, (T.DoubleType if is_inferred else T.DecimalType,))
    converter = Converter(source.options, is_inferred=is_inferred, is_json=True)
    cases = [
        f"WHEN NOT ({fits}) THEN {misfit_message(text, field.dataType, converter)}"
        for text, field in zip(written, schema, strict=True)
        if (fits := converter.convert(quote(text.name), text.dataType, field.dataType).fits) != "true"
    ]
    if not cases:
        return None
    values = source.load(written, mode="PERMISSIVE")
    return values.selectExpr(f"CASE {' '.join(cases)} END AS message").where("message IS NOT NULL")


def _other_spellings(wanted: T.StructType, *known: T.StructType) -> str:
    """A pattern for a wanted name in a case that is not known. Inference keeps one spelling, and the rest are NULL."""

    def names(*schemas: T.StructType) -> str:
        return "|".join({re.escape(name): None for schema in schemas for name, _ in _members(schema) if name})

    return sql_string(rf'"(?!(?:{names(*known)})")((?iu:{names(wanted)}))"\s*:')


def _text_faults(source: FileSet, other_spellings: str) -> DataFrame:
    is_document, encoding = is_on(source.options, "multiline"), source.encoding
    texts = source.load(as_format="text", wholetext=str(is_document).lower())
    if encoding.codec.startswith(("utf-16", "utf-32")) and not is_document:
        # The text reader splits bytes, which are not these lines.
        return texts.selectExpr("value AS message").limit(0)
    text = "value" if encoding.codec == "utf-8" else f"decode(CAST(value AS binary), {sql_string(encoding.name)})"
    texts = texts.selectExpr(
        f"{FILE_NAME} AS file",
        f"{encoding.is_broken(text)} AS is_garbled",
        rf"btrim({text}, ' ,\t\r\n\uFEFF') AS text",
    )
    advice = (
        "is not one JSON document. If it has a record on each line, take out the reader option multiLine."
        if is_document
        else "is not one JSON record. If a record or an array spans several lines, set the reader option multiLine."
    )
    is_broken = f"text != '' AND coalesce({_record_count('text', source)}, 0) != 1"
    if source.mode != "FAILFAST":
        # The user's mode covers broken records, but not sound ones that Spark never gets to.
        is_broken = _record_count(r"regexp_replace(text, '\\}\\s*\\{', '},{')", source) + " > 1"
    broken = message("'", "text", f"' {advice}", file="file")
    garbled = message("in '", "text", f"', {encoding.fault('json')}", file="file")
    spelling = f"regexp_extract(text, {other_spellings})"
    respelled = message("the name '", spelling, "' is also written in another case. Spell it one way.", file="file")
    fault = (
        f"CASE WHEN is_garbled THEN {garbled} WHEN {is_broken} THEN {broken} WHEN {spelling} != '' THEN {respelled} END"
    )
    return texts.selectExpr(f"{fault} AS message").where("message IS NOT NULL")


def _record_count(text: str, source: FileSet) -> str:
    """NULL unless the text is JSON values between commas."""
    allowed = [part for name, value in source.options.items() if name.startswith("allow") for part in (name, value)]
    settings = ", ".join(map(sql_string, ["mode", "PERMISSIVE", *allowed]))
    return rf"array_size(from_json(concat('[', {text}, '\n]'), 'array<string>', map({settings})))"
