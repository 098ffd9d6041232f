"""Files read one time. Such a flow must be a batch, which Auto Loader cannot give, so its columns are imitated.

The rows have to fit a table that a stream with the same options also writes to.
"""

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from sdp_meta.plan.queries import FileRead
from sdp_meta.plan.reads import option
from sdp_meta.spec.ddl import identifier, parse_schema

_PREFIX = "cloudfiles."
_UNTYPED_FORMATS = ("csv", "json", "xml")


def read_files_once(spark: SparkSession, read: FileRead) -> DataFrame:
    options = {name.lower(): value for name, value in read.options.items()}
    if read.schema is None and options[f"{_PREFIX}format"].lower() == "csv":
        options.setdefault("header", "true")
    options.setdefault("recursivefilelookup", str(not _has_partition_folders(spark, read.path)).lower())
    schema = read.schema or _inferred_schema(spark, read.path, options)
    rescued = rescued_column(read)
    rows = _reader(spark, options | ({"rescueddatacolumn": rescued} if rescued else {})).schema(schema).load(read.path)
    # Only Databricks' readers know that option.
    added = {rescued: F.lit(None).cast("string")} if rescued and rescued not in rows.columns else {}
    added |= {name: F.col(reference) for name, reference in read.metadata.items()}
    return rows.withColumns(added) if added else rows


def _reader(spark: SparkSession, options: dict[str, str]) -> DataFrameReader:
    own = {name: value for name, value in options.items() if not name.startswith(_PREFIX)}
    return spark.read.format(options[f"{_PREFIX}format"]).options(**own)


def _has_partition_folders(spark: SparkSession, path: str) -> bool:
    """A batch read either descends into every folder or makes columns of `key=value` ones, never both."""
    files = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(path).inputFiles()
    return any(file.rpartition("/")[0].count("=") > path.count("=") for file in files)


def _inferred_schema(spark: SparkSession, path: str, options: dict[str, str]) -> str:
    asked = options.get(f"{_PREFIX}infercolumntypes", "false").lower() == "true"
    typed = asked or options[f"{_PREFIX}format"].lower() not in _UNTYPED_FORMATS
    plain = {name: value for name, value in options.items() if name != "rescueddatacolumn"}
    found = _reader(spark, plain | {"inferschema": str(typed), "mergeschema": "true"}).load(path).schema
    columns = {
        column.name.lower(): column.ddl() if typed else f"{identifier(column.name)} string"
        for column in parse_schema(found.json())
    }
    if hints := options.get(f"{_PREFIX}schemahints"):
        columns |= {hint.name.lower(): hint.ddl() for hint in parse_schema(hints)}
    return ", ".join(columns.values())


def rescued_column(read: FileRead) -> str | None:
    """The column in which Auto Loader keeps what does not fit the schema."""
    mode = option(read.options, f"{_PREFIX}schemaEvolutionMode") or ("none" if read.schema else "addNewColumns")
    named = option(read.options, "rescuedDataColumn") or option(read.options, f"{_PREFIX}rescuedDataColumn")
    return named or (None if mode.lower() == "none" else "_rescued_data")
