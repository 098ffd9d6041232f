"""A sample file: its format, the options that read it, its columns and its first rows."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sdp_meta.deploy.feeds.column_types import json_columns, refuse_bad_names, text_type
from sdp_meta.errors import SdpMetaError
from sdp_meta.spec.ddl import Column, parse_schema

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

MAX_ROWS = 100_000
_DELIMITERS = ",;\t|"
_FORMATS = {"csv": "csv", "tsv": "csv", "txt": "csv", "json": "json", "jsonl": "json", "ndjson": "json"}
_FORMATS |= {"parquet": "parquet", "orc": "orc"}


@dataclass(frozen=True)
class Sample:
    format: str
    columns: tuple[Column, ...]
    rows: list[dict[str, Any]]
    options: dict[str, str] = field(default_factory=dict)

    def values(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.rows]


def read_sample(file: Path, session: "Callable[[], SparkSession]") -> Sample:
    """`session` is called only for a format that carries its own schema."""
    kind = _FORMATS.get(file.suffix[1:].lower())
    if kind is None:
        raise SdpMetaError(f"{file} must end in one of: {', '.join(f'.{suffix}' for suffix in _FORMATS)}.")
    if kind in ("parquet", "orc"):
        return _typed_sample(file, kind, session())
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            return _csv_sample(text) if kind == "csv" else _json_sample(text)
    except UnicodeDecodeError:
        raise SdpMetaError(
            f"{file} is not UTF-8. Save the sample as UTF-8; if the feed is not, set `encoding`."
        ) from None
    except (SdpMetaError, csv.Error, RecursionError) as error:
        raise SdpMetaError(f"{file}: {error}") from error


def _typed_sample(file: Path, kind: str, spark: "SparkSession") -> Sample:
    literal_path = "".join(f"\\{c}" if c in "*?[]{}" else c for c in str(file.absolute()))
    frame = spark.read.format(kind).load(literal_path)
    columns = tuple(Column(column.name, column.type) for column in parse_schema(frame.schema.json()))
    return Sample(kind, columns, [row.asDict() for row in frame.limit(MAX_ROWS // 10).collect()])


def _csv_sample(text: io.TextIOWrapper) -> Sample:
    first = next((line for line in text if line.strip()), "")
    delimiter = max(_DELIMITERS, key=lambda each: len(next(csv.reader([first], delimiter=each), ())))
    text.seek(0)
    reader = csv.reader(text, delimiter=delimiter, strict=True)
    lines = [(reader.line_num, cells) for cells in islice(reader, MAX_ROWS + 1) if "".join(cells).strip() or cells[1:]]
    if len(lines) < 2:
        raise SdpMetaError("it needs a header and at least one row.")
    _refuse_ragged(lines)
    header, *records = (cells for _, cells in lines)
    # Spark's own escape is the backslash. Everyone else doubles the quote.
    options = {"header": "true", "escape": '"'} | ({"sep": delimiter} if delimiter != "," else {})
    if any("\n" in cell or "\r" in cell for cells in (header, *records) for cell in cells):
        options["multiLine"] = "true"
    if any(name != name.strip() for name in header):
        options |= {"ignoreLeadingWhiteSpace": "true", "ignoreTrailingWhiteSpace": "true"}
        header, *records = ([cell.strip() for cell in cells] for cells in (header, *records))
    # A trailing separator, or pandas' index, gives one column with no name. This is Spark's name for it.
    if header.count("") == 1 and len(header) > 2:
        header = [name or f"_c{position}" for position, name in enumerate(header)]
    _refuse_bad_header(header)
    rows = [{name: cell or None for name, cell in zip(header, cells, strict=True)} for cells in records if any(cells)]
    return Sample("csv", tuple(Column(name, text_type([row[name] for row in rows])) for name in header), rows, options)


def _refuse_ragged(lines: list[tuple[int, list[str]]]) -> None:
    first_line, header = lines[0]
    for number, cells in lines:
        if len(cells) != len(header):
            raise SdpMetaError(
                f"line {number} has {len(cells)} field(s), and the header on line {first_line} has {len(header)}. "
                "Remove any title above the header or total below the rows."
            )
    if len(header) == 1 and any(all(each in cells[0] for _, cells in lines[-2:]) for each in _DELIMITERS):
        raise SdpMetaError(f"line {first_line} is one field, and the rows seem to have more. Remove any title.")


def _refuse_bad_header(header: list[str]) -> None:
    refuse_bad_names(header)
    if text_type(header[:1]).name != "string":
        raise SdpMetaError(f"the first line must be a header, and it starts with '{header[0]}'.")


def _json_sample(text: io.TextIOWrapper) -> Sample:
    """One record on each line, unless the first line is not a whole one."""
    lines = [(number, line) for number, line in enumerate(islice(text, MAX_ROWS), 1) if line.strip()]
    try:
        is_one_document = not isinstance(json.loads(lines[0][1] if lines else "{}"), dict)
    except ValueError:
        is_one_document = True
    if is_one_document:
        text.seek(0)
        document = _parsed(text.read(), line=1)
        records = document[:MAX_ROWS] if isinstance(document, list) else [document]
    else:
        records = [_parsed(line.rstrip(), line=number) for number, line in lines]
    if not any(records) or not all(isinstance(record, dict) for record in records):
        raise SdpMetaError("it needs JSON objects: one on each line, or a list of them.")
    return Sample("json", json_columns(records), records, {"multiLine": "true"} if is_one_document else {})


def _parsed(text: str, *, line: int) -> Any:
    try:
        return json.loads(text, parse_float=Decimal)
    except json.JSONDecodeError as error:
        raise SdpMetaError(f"line {line + error.lineno - 1} is not JSON: {error.msg}.") from error
