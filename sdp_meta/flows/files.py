"""Files read one time, with the columns that Auto Loader gives them as a stream.

A flow that runs once must be a batch, which Auto Loader cannot give, so its columns are imitated.
"""

from collections.abc import Mapping

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from sdp_meta.deliveries.handover import failure_if
from sdp_meta.files.dialect import FileError, absent, describe_missing, named_options
from sdp_meta.files.reading import inferred_schema, read_files
from sdp_meta.files.source import partition_names
from sdp_meta.plan.queries import FileRead
from sdp_meta.sql.names import identifier
from sdp_meta.sql.options import is_on
from sdp_meta.sql.types import parse_schema

_PREFIX = "cloudfiles."
_UNTYPED_FORMATS = ("csv", "json", "xml")
_POSITION_ADVICE = 'To take the columns by position, set the reader option enforceSchema to "true".'


def read_files_once(spark: SparkSession, read: FileRead) -> DataFrame:
    options = named_options(read.options)
    file_format = options[f"{_PREFIX}format"].lower()
    if file_format == "csv":
        # The stream's defaults, since the same sender wrote these files.
        options = {"header": str(read.schema is None).lower(), "escape": "\\"} | options
    options.setdefault("recursivefilelookup", str(not _has_partition_folders(spark, read.path)).lower())
    schema = spark.createDataFrame([], read.schema or _inferred_schema(spark, read.path, file_format, options)).schema
    if not is_on(options, "recursivefilelookup"):
        schema = _with_partition_columns(spark, read.path, schema)
    corrupt = options.get("columnnameofcorruptrecord", "_corrupt_record")
    if corrupt in schema.names:
        options.setdefault("mode", "PERMISSIVE")
    rescued = read.rescued_column or (corrupt if file_format == "csv" and corrupt in schema.names else None)
    by_position = read.schema is not None and is_on(options, "enforceschema")
    reading = read_files(
        spark, [read.path], file_format, options, schema, by_position=by_position, rescued_column=rescued
    )
    missing = absent(schema.names, [*reading.columns, rescued or ""])
    if file_format == "csv" and reading.columns and missing and (not rescued or missing == schema.names):
        raise FileError(f"{read.path}: {describe_missing(missing, reading.columns)} {_POSITION_ADVICE}")
    rows = with_metadata(reading.rows, read.metadata)
    if reading.faults is None:
        return rows
    # A dataset function may run no action, so the faults are part of the query.
    return rows.unionByName(failure_if(rows, reading.faults.withColumn("fails", F.lit(True)), F.col("message")))


def _has_partition_folders(spark: SparkSession, path: str) -> bool:
    """A batch read either descends into every folder or makes columns of `key=value` ones, never both."""
    files = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(path).inputFiles()
    return any(file.rpartition("/")[0].count("=") > path.count("=") for file in files)


def _with_partition_columns(spark: SparkSession, path: str, schema: StructType) -> StructType:
    listing = spark.read.format("binaryFile").load(path)
    return StructType([*schema, *(listing.schema[name] for name in absent(partition_names(listing), schema.names))])


def _inferred_schema(spark: SparkSession, path: str, file_format: str, options: dict[str, str]) -> str:
    typed = is_on(options, f"{_PREFIX}infercolumntypes") or file_format not in _UNTYPED_FORMATS
    found = inferred_schema(spark, [path], file_format, options | {"inferschema": str(typed)})
    columns = {
        column.name.lower(): column.ddl() if typed else f"{identifier(column.name)} string"
        for column in parse_schema(found.json())
    }
    if hints := options.get(f"{_PREFIX}schemahints"):
        columns |= {hint.name.lower(): hint.ddl() for hint in parse_schema(hints)}
    return ", ".join(columns.values())


def with_metadata(rows: DataFrame, columns: Mapping[str, str]) -> DataFrame:
    return rows.withColumns({name: F.col(reference) for name, reference in columns.items()}) if columns else rows
