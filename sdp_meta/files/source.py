"""The files to read, and what the readers of all formats share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

from sdp_meta.files.dialect import Encoding, FileError, dialect_options
from sdp_meta.files.faults import cannot_hold
from sdp_meta.files.values import Converter
from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import quote


@dataclass(frozen=True)
class FileSet:
    spark: SparkSession
    paths: Sequence[str]
    format: str
    given: Mapping[str, str]
    """The user's own options, in lower case."""

    @property
    def options(self) -> dict[str, str]:
        return dialect_options(self.format, self.given)

    @property
    def mode(self) -> str:
        return self.given.get("mode", "FAILFAST").upper()

    @property
    def encoding(self) -> Encoding:
        return Encoding.of(self.given)

    @property
    def name(self) -> str:
        first = self.paths[0].rstrip("/").rpartition("/")[2]
        return first if len(self.paths) == 1 else f"{first} or another part"

    def load(self, schema: StructType | str | None = None, *, as_format: str | None = None, **fixed: str) -> DataFrame:
        reader = self.spark.read.format(as_format or self.format).options(**self.options | fixed)
        paths = list(self.paths) if len(self.paths) > 1 else self.paths[0]
        try:
            return (reader.schema(schema) if schema else reader).load(paths)
        except Exception as error:
            # To infer columns from whole files, Spark takes the names that it has found for patterns once more.
            if found := re.search("Input Pattern (.*) matches 0 files", str(error)):
                advice = "Rename the file or the folder that has [ ] or { } in its name."
                raise FileError(f"Spark cannot read {found[1]} as {self.format}. {advice}") from error
            raise


@dataclass(frozen=True)
class Contents:
    rows: DataFrame
    """In the files' own columns."""
    faults: DataFrame | None = None
    """A `message` for each damage that no single row shows."""
    columns: Sequence[str] | None = None
    """The columns that the files have, if `rows` has others."""
    guesses: Mapping[str, DataType] = field(default_factory=dict)
    """The types that Spark infers for columns that are text in `rows`."""


def misfit_message(column: StructField, wanted: DataType, converter: Converter) -> str:
    return cell_message(sql_string(column.name), quote(column.name), column.dataType, wanted, converter)


def cell_message(name: str, value: str, found: DataType, wanted: DataType, converter: Converter) -> str:
    """`name` and `value` are SQL."""
    is_nested = isinstance(found, StructType | ArrayType | MapType)
    text = f"to_json({value})" if is_nested else f"CAST({value} AS string)"
    return cannot_hold(name, text, wanted.simpleString(), converter)


def partition_names(frame: DataFrame) -> list[str]:
    """The columns that come from `name=value` folders."""
    folders = {
        unquote(unquote(name)) for file in frame.inputFiles()[:1] for name in re.findall("/([^/=]+)=(?=.*/)", file)
    }
    return [name for name in frame.columns if name in folders]
