"""CSV files, as text.

1. The first line is taken from Spark's schema inference, which is no action, and gives the separator and the names.
2. Cells are read by position, and a row with too many or too few stops the query.
3. The lines are read again, unparsed, for what Spark's parser passes over: a quote that is never closed, bytes of
   another encoding, and a part whose header differs.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StringType, StructField, StructType

from sdp_meta.files.dialect import REPEATED_HEADER, SEPARATORS, TITLE_ADVICE, FileError, Header, absent, first_cells
from sdp_meta.files.faults import FILE_NAME, message
from sdp_meta.files.source import Contents, FileSet, partition_names
from sdp_meta.files.text_values import every
from sdp_meta.sql.guards import stop_if
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote
from sdp_meta.sql.options import is_on

_RAGGED = "__ragged_row"
# No text has these two characters, so each line is one cell.
_AS_LINES = {"sep": "\ufdd0", "quote": "\ufdd1", "multiline": "true", "inferschema": "false", "mode": "PERMISSIVE"}
_AS_LINES |= {"ignoreleadingwhitespace": "false", "ignoretrailingwhitespace": "false", "enforceschema": "true"}
_TRIMMED = {"ignoreleadingwhitespace": "true", "ignoretrailingwhitespace": "true"}
_QUOTE_ADVICE = "Close it, or, if quotes mean nothing in this file, set the reader option quote to nothing."
_ESCAPE_ADVICE = "Double it, or set the reader option escape to the character that stands before it."
_UNEXPECTED_HEADER = "its header is read as a row. Set the reader option header to true."
_HEADER_ADVICE = "Give them one header, or read them apart."


def read_csv(source: FileSet, declared: StructType | None, *, by_position: bool) -> Contents | None:
    """None if the files are empty."""
    start = _Start.of(source)
    if start is None:
        return None
    separator, cells = first_cells(start.line, source.given)
    options = {"sep": source.given.get("sep", separator), "inferschema": "false", **source.encoding.csv_options}
    partitions, has_header = [field.name for field in start.partitions], is_on(source.options, "header")
    if declared and (by_position or not has_header):
        header = Header(tuple(absent(declared.names, partitions)))
    elif has_header:
        is_wrapped = start.line.count(source.options.get("quote", '"') or "\0") % 2
        header = Header.of(_wrapped_header(source, options, partitions) if is_wrapped else cells, source.given)
    else:
        header = Header(tuple(f"_c{position}" for position in range(len(cells))))
    options |= {name: value for name, value in _TRIMMED.items() if header.is_padded and name not in source.given}
    rows = _rows(source, options, header, start, declared={field.name.lower() for field in declared or ()})
    infers = declared is None and is_on(source.options, "inferschema")
    faults = _faults(
        source, _Quoting.of(source, separator, options), start, compares_headers=has_header and not by_position
    )
    if has_header and len(header.names) == 1 and "sep" not in source.given:
        faults = faults.unionAll(_title_faults(source, start))
    return Contents(rows, faults, guesses=_guesses(source, options, header, rows.columns) if infers else {})


@dataclass(frozen=True)
class _Start:
    line: str
    partitions: Sequence[StructField]
    ending: dict[str, str]
    """Set for CRLF. Spark would take the first line's ending for all, and join lines that end in LF alone."""

    @classmethod
    def of(cls, source: FileSet) -> "_Start | None":
        load = partial(source.load, **_AS_LINES, **source.encoding.csv_options, header="true")
        ending = {"linesep": source.given.get("linesep", "\n")}
        frame = load(**ending)
        if frame.columns and re.search(r"^\ufeff?\r|\r.", frame.columns[0]):
            frame, ending = load(), {}
        partitions = [frame.schema[name] for name in partition_names(frame)]
        if len(frame.columns) == len(partitions):
            return None
        line = source.encoding.restored_name(frame.columns[0]).lstrip("\ufeff")
        if "\0" in line or "\ufffd" in line:
            raise FileError(source.encoding.fault("csv"))
        is_crlf = line.endswith("\r") and "linesep" not in source.given
        return cls(line.removesuffix("\r"), partitions, ending if is_crlf else {})


def _wrapped_header(source: FileSet, options: dict[str, str], partitions: list[str]) -> list[str]:
    """A name in quotes goes on in the next line, so only the parser can tell the cells."""
    names = [name.removesuffix("\r") for name in source.load(**options).columns if name not in partitions]
    return [
        "" if name == f"_c{position}" else source.encoding.restored_name(name) for position, name in enumerate(names)
    ]


def _rows(source: FileSet, options: dict[str, str], header: Header, start: _Start, *, declared: set[str]) -> DataFrame:
    from_folders = [StructField(f.name, StringType()) if f.name.lower() in declared else f for f in start.partitions]
    positions = [f"__cell{position}" for position in range(len(header.names))]
    schema = StructType([*(StructField(name, StringType()) for name in (*positions, _RAGGED)), *from_folders])
    parsed = source.load(
        schema,
        **options | start.ending,
        mode="PERMISSIVE",
        enforceschema="true",
        columnnameofcorruptrecord=_RAGGED,
        unescapedquotehandling=source.given.get("unescapedquotehandling", "RAISE_ERROR"),
    )
    # A CRLF leaves its CR in the last cell.
    last, null = positions[-1], sql_string(source.given.get("nullvalue", ""))
    positions[-1] = rf"IF(endswith({last}, '\r'), nullif(nullif(left({last}, length({last}) - 1), ''), {null}), {last})"
    if start.ending:
        positions = [rf"replace({cell}, '\r\n', '\n')" for cell in positions]
    cells = dict(zip(header.names, map(source.encoding.restored, positions), strict=True))
    unnamed = [cells.pop(name) for name in header.unnamed if name not in declared]
    is_sound = {"PERMISSIVE": "true", "DROPMALFORMED": f"{_RAGGED} IS NULL"}.get(source.mode)
    is_sound = is_sound or _soundness(header, cells, unnamed, has_header=is_on(source.options, "header"))
    # A row that is too long can have its only values beyond the cells.
    first, whole = (rf"btrim(concat_ws('', {', '.join(each)}), ' \t\r') = ''" for each in (positions[:1], positions))
    is_blank = rf"{first} AND {whole} AND coalesce({_RAGGED}, '') NOT RLIKE '[\\p{{L}}\\d]'"
    cells |= {field.name: quote(field.name) for field in from_folders}
    # In SQL text, Spark would take a `${...}` out of a name.
    columns = [F.expr(cell).alias(name) for name, cell in cells.items()]
    return parsed.where(f"CASE WHEN {is_blank} THEN false ELSE {is_sound} END").select(columns)


def _soundness(header: Header, cells: dict[str, str], unnamed: list[str], *, has_header: bool) -> str:
    ragged = message(
        "the row '",
        rf"btrim({_RAGGED}, '\r\n')",
        f"' should have {len(header.names)} field(s). Put a value that holds the separator in quotes. {TITLE_ADVICE}",
    )
    guards = [stop_if(f"{_RAGGED} IS NOT NULL", ragged)]
    for cell in unnamed:
        nameless = message("'", cell, f"' is in a column that has no name. Name it. {TITLE_ADVICE}")
        guards.append(stop_if(f"trim({cell}) != ''", nameless))
    named = [name for name in cells if name not in header.unnamed]
    if len(named) > 1:
        first, *others = (f"lower(btrim({cells[name]}, '\ufeff')) = {sql_string(name.lower())}" for name in named)
        is_header = f"{first} AND {every(others)}"
        guards.append(stop_if(is_header, message(REPEATED_HEADER if has_header else _UNEXPECTED_HEADER)))
    return every(guards)


def _guesses(source: FileSet, options: dict[str, str], header: Header, columns: list[str]) -> dict[str, DataType]:
    # A line of spaces would make the first column text.
    guessed = source.load(**options | {"inferschema": "true", "ignoreleadingwhitespace": "true", "mode": "PERMISSIVE"})
    types = dict(zip(header.names, (field.dataType for field in guessed.schema), strict=False))
    return {name: kind for name, kind in types.items() if name in columns and kind != StringType()}


@dataclass(frozen=True)
class _Quoting:
    """Patterns for a line that starts outside quotes, and for one that starts inside them."""

    whole: str
    opens: str
    closes: str
    stays_open: str

    @classmethod
    def of(cls, source: FileSet, separator: str, fixed: dict[str, str]) -> "_Quoting":
        options = source.options | fixed
        mark, escape, between = map(_pattern_of, (options.get("quote", '"') or "\0", options["escape"], separator))
        body = f"(?:[^{mark}]++|{mark}{mark})*+" if escape == mark else f"(?:[^{mark}{escape}]++|{escape}.?)*+"
        if not escape:
            body = f"[^{mark}]*+"
        pad = rf"(?:(?!{between})[ \t\r])*+"
        start = f"{pad if is_on(options, 'ignoreleadingwhitespace') else ''}{mark}"
        cell = f"(?>{start}{body}{mark}{pad}|(?!{start})(?:(?!{between}).)*+)"
        whole, opens = f"{cell}(?:{between}{cell})*+", f"(?:{cell}{between})*+{start}{body}"
        closed = f"{body}{mark}{pad}"
        patterns = whole, opens, f"{closed}(?:{between}{whole})?", f"{body}|{closed}{between}{opens}"
        return cls(*(sql_string(rf"(?s)\A(?:{pattern})\z") for pattern in patterns))


def _pattern_of(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _lines(source: FileSet, start: _Start) -> DataFrame:
    line, options = source.encoding.restored("line"), source.encoding.csv_options
    if source.encoding.codec == "utf-8":
        # Decoding would replace the bytes that are not UTF-8.
        line, options = "CAST(encode(line, 'ISO-8859-1') AS string)", {"encoding": "ISO-8859-1"}
    return source.load("line string", **_AS_LINES, **options, **start.ending, header="false").selectExpr(
        "_metadata.file_path AS path",
        f"{FILE_NAME} AS file",
        "monotonically_increasing_id() AS position",
        f"IF(startswith({line}, '\ufeff'), substring({line}, 2), {line}) AS line",
    )


def _faults(source: FileSet, quoting: _Quoting, start: _Start, *, compares_headers: bool) -> DataFrame:
    """Only each file's first line, its first undecodable one and those that open or close a quote are sorted."""
    mark = sql_string(source.options.get("quote", '"') or "\0")
    is_neutral = f"NOT contains(line, {mark}) OR (line RLIKE {quoting.whole} AND line NOT RLIKE {quoting.closes})"
    notable = (
        _lines(source, start)
        .selectExpr(
            "*", f"{source.encoding.is_broken('line')} AS is_garbled", f"IF({is_neutral}, NULL, position) AS own"
        )
        .where(r"line != '\r'")
        .groupBy("path", "file", "is_garbled", "own")
        .agg(F.min("position").alias("position"), F.expr("min_by(line, position)").alias("line"))
    )
    # A line leaves the state as it is, sets it, or swaps it. The state is that of the last setter, swapped since.
    in_file = "PARTITION BY path ORDER BY position"
    states = (
        notable.selectExpr("*", f"line RLIKE {quoting.opens} AS opens", f"line RLIKE {quoting.stays_open} AS stays")
        .selectExpr("*", f"count_if(opens AND NOT stays) OVER ({in_file}) % 2 = 1 AS swapped")
        .selectExpr(
            "*",
            f"coalesce(last(IF(own IS NOT NULL AND opens = stays, opens != swapped, NULL), true) OVER ({in_file}), "
            "false) != swapped AS ends_open",
        )
        .selectExpr(
            "*",
            f"lag(ends_open, 1, false) OVER ({in_file}) AS starts_open",
            f"lag(line) OVER ({in_file}) AS earlier",
            f"lead(position) OVER ({in_file}) IS NULL AS is_last",
        )
        .selectExpr("*", f"last(IF(ends_open AND NOT starts_open, line, NULL), true) OVER ({in_file}) AS opener")
    )
    unclosed = message("a quote is never closed in '", "opener", f"'. {_QUOTE_ADVICE}", file="file")
    cases = {"is_garbled": message("in '", "line", f"', {source.encoding.fault('csv')}", file="file")}
    if compares_headers:
        first = sql_string(start.line)
        cases[f"earlier IS NULL AND {_comparable('line', mark)} != {_comparable(first, mark)}"] = message(
            "its header is '", "line", "', and another file's is '", first, f"'. {_HEADER_ADVICE}", file="file"
        )
    if "unescapedquotehandling" not in source.given:
        cases[f"starts_open AND NOT stays AND line NOT RLIKE {quoting.closes}"] = unclosed
        stray = message("a quote stands inside a quoted value in '", "line", f"'. {_ESCAPE_ADVICE}", file="file")
        cases[f"NOT starts_open AND NOT opens AND line NOT RLIKE {quoting.whole}"] = stray
    cases["ends_open AND is_last" if is_on(source.options, "multiline") else "ends_open"] = unclosed
    fault = f"CASE {' '.join(f'WHEN {condition} THEN {text}' for condition, text in cases.items())} END"
    return states.selectExpr(f"{fault} AS message").where("message IS NOT NULL")


def _title_faults(source: FileSet, start: _Start) -> DataFrame:
    """A title above a table looks like the header of its only column."""
    unquoted = """regexp_replace(line, '"[^"]*"', '')"""
    counts = ", ".join(f"count_if(contains({unquoted}, {sql_string(separator)}))" for separator in SEPARATORS)
    advice = f"its first line is one field, and most lines have more. {TITLE_ADVICE} Or set the reader option sep."
    verdict = f"IF(greatest({counts}) * 2 > count(*), {message(advice, file='file')}, NULL) AS message"
    return _lines(source, start).groupBy("path", "file").agg(F.expr(verdict)).select("message").dropna()


def _comparable(header: str, mark: str) -> str:
    return rf"lower(translate({header}, concat({mark}, '\r'), ''))"
