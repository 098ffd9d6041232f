"""Files as a stream, as a term. Where no option of Auto Loader stops a misreading of CSV or XML, the query does."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sdp_meta.files.dialect import Encoding, named_options
from sdp_meta.files.faults import cannot_hold, csv_damages, message
from sdp_meta.files.text_values import TextConverter, every
from sdp_meta.flows.reading import reader, with_references
from sdp_meta.flows.steps import STOP_IF
from sdp_meta.flows.terms import F, Portable, Shared, Term, joined
from sdp_meta.plan.queries import FileRead
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.sql.types import DataType, Field, parse_schema

_HINTS = "cloudfiles.schemahints"
_EVERY = Portable("every", "sdp_meta.files.text_values")
_DECIMAL_NOTE = "Spark would read 12,50 as 1250, and round 1.005. So a decimal is read as text, tested, and then cast."


def stream_files(read: FileRead) -> Term:
    options, schema = named_options(read.options), read.schema
    file_format = options["cloudfiles.format"].lower()
    declared = _declared_columns(schema or options.get(_HINTS, "")) if file_format in ("csv", "xml") else ()
    # Spark takes the commas out of a decimal, so that 12,50 is 1250. Such columns are read as text.
    decimals = [column for column in declared if column.type.base == "decimal"]
    as_read = [replace(each, type=DataType("string")) if each in decimals else each for each in declared]
    given, encoding = dict(read.options), Encoding.of(options)
    is_restored = file_format == "csv" and encoding.is_read_as_another
    if is_restored:
        given |= {name: encoding.csv_options["encoding"] for name in given if name.lower() in ("encoding", "charset")}
    if decimals:
        as_text = ", ".join(each.ddl() for each in as_read)
        given |= {name: as_text for name in given if name.lower() == _HINTS and not schema}
        schema = schema and as_text
    rows = reader("cloudFiles", given, streaming=True)
    rows = (rows.call("schema", schema) if schema else rows).call("load", read.path)
    if file_format == "csv" and schema and declared:
        faults = _damages(as_read, read.rescued_column, options) | _header_as_row(declared, options)
        rows = _stopping(rows, "DAMAGE_GUARD", faults.items())
    elif file_format == "csv":
        for fault, text in csv_damages("TEXT_COLUMNS", options).items():
            rows = rows.call("transform", Portable("where_text"), Shared("DAMAGE_GUARD", STOP_IF(fault, text)))
    if is_restored:
        rows = rows.call("transform", Portable("with_own_letters", "sdp_meta.files.streams"), *encoding.letters)
    rows = _with_decimals(rows, decimals, options, read.rescued_column) if decimals else rows
    return with_references(rows, read.metadata)


def _declared_columns(ddl: str) -> tuple[Field, ...]:
    try:
        return parse_schema(ddl)
    except ValueError:  # A hint may name a path inside a column.
        return ()


def _damages(columns: Sequence[Field], rescued: str | None, options: dict[str, str]) -> dict[str, str]:
    texts = [each.name for each in columns if each.type.base in ("string", "char", "varchar")]
    texts += [rescued] if rescued else []
    return csv_damages(", ".join(map(quote, texts)), options) if texts else {}


def _header_as_row(columns: Sequence[Field], options: dict[str, str]) -> dict[str, str]:
    names = [column.name for column in columns if column.type.name == "string"]
    if len(names) < 2 or "header" in options:
        return {}
    is_header = every([f"lower({quote(name)}) = {sql_string(name.lower())}" for name in names])
    return {is_header: message('a header is read as a row. Set the reader option header to "true".')}


def _stopping(rows: Term, name: str, faults: Iterable[tuple[Any, str]]) -> Term:
    guards = [STOP_IF(*each) for each in faults]
    return rows.call("where", Shared(name, _all_of(guards))) if guards else rows


def _all_of(tests: list[Any]) -> Any:
    return _EVERY(tests) if tests[1:] else tests[0]


def _with_decimals(rows: Term, decimals: list[Field], options: dict[str, str], rescued: str | None) -> Term:
    """A value that does not fit goes the way of any other: to the rescued column, or as the mode says."""
    converter, mode = TextConverter(options), options.get("mode", "").upper()
    parsed = {each.name: converter.from_text(quote(each.name), each.type.name) for each in decimals}
    fits = {
        name: Shared(f"{name}_fits".upper(), each.fits, "" if index else _DECIMAL_NOTE)
        for index, (name, each) in enumerate(parsed.items())
    }
    named = {each.value: each for each in fits.values()}
    if rescued:
        misfits = (f"{sql_string(name)}, IF({each.fits}, NULL, {quote(name)})" for name, each in parsed.items())
        added = f"to_json(named_struct({', '.join(misfits)}), map('ignoreNullFields', 'true'))"
        earlier = f"coalesce({quote(rescued)}, to_json(named_struct('_file_path', _metadata.file_path)))"
        both = f"concat(left({added}, length({added}) - 1), ',', substr({earlier}, 2))"
        kept = f"IF({every(list(named))}, {quote(rescued)}, {both})"
        rows = rows.call("withColumn", rescued, F.call("expr", Shared("RESCUED_WITH_DECIMALS", joined(kept, named))))
    elif mode == "DROPMALFORMED":
        rows = rows.call("where", _all_of(list(fits.values())))
    elif mode != "PERMISSIVE":
        texts = (cannot_hold(sql_string(each.name), quote(each.name), each.type.name, converter) for each in decimals)
        rows = _stopping(
            rows,
            "DECIMAL_GUARD",
            [(joined(f"NOT ({sql})", named), text) for sql, text in zip(named, texts, strict=True)],
        )
    values = {name: joined(f"IF({each.fits}, {each.value}, NULL)", named) for name, each in parsed.items()}
    cast = {name: F.call("expr", Shared(f"{name}_as_decimal".upper(), value)) for name, value in values.items()}
    rows = rows.call("withColumns", cast)
    for column in (each for each in decimals if each.comment):
        rows = rows.call("withMetadata", column.name, {"comment": column.comment})
    return rows
