"""Files of any format, in their own columns or in declared ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StringType, StructField, StructType

from sdp_meta.files.csv_files import read_csv
from sdp_meta.files.dialect import FileError, absent, named_options
from sdp_meta.files.json_files import as_text, read_json
from sdp_meta.files.source import Contents, FileSet, cell_message, partition_names
from sdp_meta.files.text_values import Conversion, every, language_tag
from sdp_meta.files.values import Converter
from sdp_meta.sql.guards import stop_if
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote

_FILE_PATH = "'_file_path', _metadata.file_path"


@dataclass(frozen=True)
class FileReading:
    rows: DataFrame
    """A row that cannot be read fails the query. The hidden column `_metadata` is within reach."""
    columns: Sequence[str]
    """Those that the files have. There are none if the files are empty."""
    faults: DataFrame | None
    """A `message` for each damage that the rows do not show. Call `check`, or make these fail the query."""

    def check(self) -> None:
        """Raise FileError for a damaged file. This runs an action."""
        if self.faults is not None and (fault := self.faults.selectExpr("min(message)").collect()[0][0]):
            raise FileError(fault)


def read_files(
    spark: SparkSession,
    paths: Sequence[str],
    file_format: str,
    options: Mapping[str, str],
    schema: StructType | None = None,
    *,
    by_position: bool = False,
    rescued_column: str | None = None,
) -> FileReading:
    """Columns are matched with `schema` by name, and one that the files lack is NULL.

    What does not fit is refused, unless `rescued_column` is to keep it, or the option `mode` says otherwise.
    No action runs, but for the types of CSV files under `inferSchema`.
    """
    source = _source(spark, paths, file_format, options)
    is_strict = source.mode == "FAILFAST" and rescued_column is None
    converter = Converter(source.options, is_json=file_format == "json", nulls_misfits=not is_strict)
    try:
        contents = _contents(source, schema, by_position=by_position, is_strict=is_strict)
    except FileError as error:
        raise FileError(f"{source.name}: {error}") from None
    rows = _with_guessed_types(contents, source)
    if schema:
        rows = conformed(rows, schema, converter, mode=source.mode, rescued_column=rescued_column)
    return FileReading(rows, contents.rows.columns if contents.columns is None else contents.columns, contents.faults)


def inferred_schema(
    spark: SparkSession, paths: Sequence[str], file_format: str, options: Mapping[str, str]
) -> StructType:
    """The columns and types that Spark finds, as Auto Loader would. No action runs, and no value is checked."""
    contents = _contents(_source(spark, paths, file_format, options), None, by_position=False, is_strict=True)
    return StructType([StructField(f.name, contents.guesses.get(f.name, f.dataType)) for f in contents.rows.schema])


def _source(spark: SparkSession, paths: Sequence[str], file_format: str, options: Mapping[str, str]) -> FileSet:
    given = {name: value for name, value in named_options(options).items() if name != "rescueddatacolumn"}
    return FileSet(spark, paths, file_format, given | ({"locale": language_tag(given)} if "locale" in given else {}))


def _contents(source: FileSet, schema: StructType | None, *, by_position: bool, is_strict: bool) -> Contents:
    if source.format == "csv":
        contents = read_csv(source, schema, by_position=by_position)
        return contents or Contents(source.load("nothing string").drop("nothing").limit(0))
    if source.format == "json":
        return read_json(source, schema, as_written=not is_strict)
    if source.format == "xml":
        return Contents(source.load(schema and as_text(schema), mode=source.mode))
    if source.format not in ("parquet", "orc", "avro"):
        return Contents(source.load())
    rows = source.load(mergeschema=source.given.get("mergeschema", "true"))
    # Spark would make 7 of the folder `store=007`.
    if schema and (as_written := {name.lower() for name in partition_names(rows)} & set(map(str.lower, schema.names))):
        fields = (StructField(f.name, StringType()) if f.name.lower() in as_written else f for f in rows.schema)
        rows = source.load(StructType(list(fields)))
    return Contents(rows)


def _with_guessed_types(contents: Contents, source: FileSet) -> DataFrame:
    """Spark's guesses, where every value survives them. It would make 7 of `007`, and 1250 of `12,50`."""
    rows, converter = contents.rows, Converter(source.options, is_inferred=True)
    if not contents.guesses:
        return rows
    conversions = {name: converter.convert(quote(name), StringType(), kind) for name, kind in contents.guesses.items()}
    verdicts = rows.selectExpr(*(f"min({conversion.fits})" for conversion in conversions.values())).collect()[0]
    typed = {name: each.value for (name, each), fits in zip(conversions.items(), verdicts, strict=True) if fits}
    return rows.withColumns({name: F.expr(value) for name, value in typed.items()}) if typed else rows


def conformed(
    rows: DataFrame, schema: StructType, converter: Converter, *, mode: str, rescued_column: str | None
) -> DataFrame:
    """The rows in the declared columns and types."""
    found = {field.name.lower(): field for field in rows.schema}
    pairs = [(found[field.name.lower()], field) for field in schema if field.name.lower() in found]
    conversions = {new.name: converter.convert(quote(old.name), old.dataType, new.dataType) for old, new in pairs}
    doubtful = [(old, new, fits) for old, new in pairs if (fits := conversions[new.name].fits) != "true"]
    if rescued_column:
        left_over = {old.name: f"IF({fits}, NULL, {quote(old.name)})" for old, _, fits in doubtful}
        left_over |= {name: quote(name) for name in absent(rows.columns, schema.names)}
        conversions[rescued_column] = Conversion(_as_rescued(left_over))
        if rescued_column not in schema.names:
            schema = StructType([*schema, StructField(rescued_column, StringType())])
    elif doubtful and mode == "DROPMALFORMED":
        rows = rows.where(every([fits for _, _, fits in doubtful]))
    elif doubtful and mode != "PERMISSIVE":
        rows = rows.where(_guard([(old, new.dataType) for old, new, _ in doubtful], converter))
    values = (conversions.get(field.name, Conversion("NULL")).value for field in schema)
    return rows.select([F.expr(sql).cast(f.dataType).alias(f.name) for sql, f in zip(values, schema, strict=True)])


def _guard(columns: Sequence[tuple[StructField, DataType]], converter: Converter) -> str:
    """Columns of one type share their test. With one each, Spark takes many seconds to plan a wide table."""
    alike: dict[tuple[DataType, DataType], list[str]] = {}
    for column, wanted in columns:
        cell = f"named_struct('name', {sql_string(column.name)}, 'value', {quote(column.name)})"
        alike.setdefault((column.dataType, wanted), []).append(cell)
    guards = []
    for (found, wanted), cells in alike.items():
        fits = converter.convert("__cell.value", found, wanted).fits
        guard = stop_if(f"NOT ({fits})", cell_message("__cell.name", "__cell.value", found, wanted, converter))
        guards.append(f"forall(array({', '.join(cells)}), __cell -> {guard})")
    return every(guards)


def _as_rescued(values: Mapping[str, str]) -> str:
    """As Auto Loader writes it: NULL, or a JSON object of the values and their file."""
    members = [f"{sql_string(name)}, {value}" for name, value in values.items()]
    record = f"to_json(named_struct({', '.join([*members, _FILE_PATH])}), map('ignoreNullFields', 'true'))"
    return f"IF({every([f'{value} IS NULL' for value in values.values()])}, NULL, {record})"
