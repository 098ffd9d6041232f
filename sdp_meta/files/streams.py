"""CSV and JSON files through Auto Loader, held to the rules that a single row can show."""

from collections.abc import Callable, Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdp_meta.files.dialect import SEPARATORS, Encoding, FileError, named_options
from sdp_meta.files.faults import csv_damages, message
from sdp_meta.files.json_files import as_text
from sdp_meta.files.reading import conformed
from sdp_meta.files.text_values import every
from sdp_meta.files.values import Converter
from sdp_meta.sql.guards import stop_if
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote

Load = Callable[[Mapping[str, str], StructType | None], DataFrame]

_LEFT_OVER = "__left_over"
_DIALECT_ADVICE = (
    "A stream cannot tell how a file is written: set the reader option sep, and for spaces beside the separators, "
    "ignoreLeadingWhiteSpace and ignoreTrailingWhiteSpace."
)


def stream_rows(
    load: Load, file_format: str, options: Mapping[str, str], schema: StructType | None, *, is_strict: bool
) -> DataFrame:
    """`load` starts the stream. Unless `is_strict`, a value that does not fit is NULL."""
    if file_format not in ("csv", "json"):
        return load(options, schema)
    given, encoding = named_options(options), Encoding.of(named_options(options))
    fixed = encoding.csv_options if file_format == "csv" and "encoding" in given else {}
    if schema:
        # With a column to rescue to, Auto Loader matches columns by name, and not by position.
        fixed |= {"rescueddatacolumn": _LEFT_OVER, "readercasesensitive": "false"}
    rows = load(given | fixed, schema and as_text(schema))
    if file_format == "csv":
        rows = _csv_rows(rows, encoding, schema)
        if is_strict and (texts := ", ".join(quote(name) for name, kind in rows.dtypes if kind == "string")):
            rows = rows.where(every([stop_if(*each) for each in csv_damages(texts, given).items()]))
    if not schema:
        return rows
    mode = given.get("mode", "FAILFAST").upper() if is_strict else "PERMISSIVE"
    converter = Converter(given, is_json=file_format == "json", nulls_misfits=mode != "FAILFAST")
    return conformed(rows, schema, converter, mode=mode, rescued_column=None)


def _csv_rows(rows: DataFrame, encoding: Encoding, schema: StructType | None) -> DataFrame:
    names = [name for name in rows.columns if name not in (_LEFT_OVER, "_rescued_data")]
    if not schema and len(names) == 1 and set(names[0]) & set(SEPARATORS):
        raise FileError(f"The files have the one column '{names[0]}'. {_DIALECT_ADVICE}")
    text = f"concat_ws('', {', '.join(f'CAST({quote(name)} AS string)' for name in rows.columns)})"
    guards = []
    if schema:
        misread = f"trim(name) IN ({', '.join(sql_string(name.lower()) for name in names)})"
        is_unsplit = f"name RLIKE {sql_string(f'[{SEPARATORS}]')} AND coalesce({', '.join(map(quote, names))}) IS NULL"
        found = f"exists(json_object_keys(lower({_LEFT_OVER})), name -> {misread} OR {is_unsplit})"
        guards.append(stop_if(found, message("no column takes ", _LEFT_OVER, f". {_DIALECT_ADVICE}")))
    rows = rows.where(every([*guards, f"trim({text}) != ''"]))
    return with_own_letters(rows, *encoding.letters) if encoding.is_read_as_another else rows


def with_own_letters(rows: DataFrame, read_as: str, meant: str) -> DataFrame:
    """Spark knows no code page but ISO-8859-1. Another is read as that, and its letters are put back here."""
    letters, cells = str.maketrans(read_as, meant), []
    for name, kind in rows.dtypes:
        cell = F.translate(quote(name), read_as, meant) if kind == "string" else F.col(quote(name))
        cells.append(cell.alias(name.translate(letters)))
    return rows.select(*cells)
