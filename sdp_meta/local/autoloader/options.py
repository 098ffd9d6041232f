"""An Auto Loader's options, checked as Databricks checks them."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql.types import StructType

from sdp_meta.errors import did_you_mean
from sdp_meta.local.api.arguments import flag
from sdp_meta.local.results import PipelineError, not_supported
from sdp_meta.sql.options import option
from sdp_meta.sql.reader_calls import AUTO_LOADER_OPTIONS

_FORMATS = ("csv", "json", "xml", "parquet", "avro", "orc", "text", "binaryFile")
_MODES = ("addNewColumns", "addNewColumnsWithTypeWidening", "rescue", "failOnNewColumns", "none")
# inferSchema is in no reference. Databricks' own demos set it, beside inferColumnTypes, which does the work.
_OPTIONS = [f"cloudFiles.{name}" for name in (*AUTO_LOADER_OPTIONS.split(), "rescuedDataColumn", "inferSchema")]
_KNOWN = {name.lower() for name in _OPTIONS}
_LEFT_OUT = ("badRecordsPath", "skipRows")
_FOR_THE_LISTING = (
    "path",
    "pathglobfilter",
    "filenamepattern",
    "modifiedafter",
    "modifiedbefore",
    "recursivefilelookup",
)


@dataclass(frozen=True)
class LoaderOptions:
    given: Mapping[str, str]
    """Keyed in lower case."""
    schema: StructType | None
    is_batch: bool = False

    def __post_init__(self) -> None:
        for key in self.given if self.flag("cloudFiles.validateOptions", default=True) else ():
            if key.startswith("cloudfiles.") and key not in _KNOWN and not key.startswith("cloudfiles.resourcetag"):
                raise PipelineError(
                    f"[CF_UNKNOWN_OPTION_KEYS_ERROR] There is no option {key}.{did_you_mean(key, _OPTIONS)}"
                )
        for name in _LEFT_OUT:
            if self.get(name):
                raise not_supported(f"Auto Loader's option {name}")
        if self.variant_column and (self.format != "json" or self.schema is not None):
            raise not_supported("singleVariantColumn with a schema, or for other files than JSON")
        if self.schema is not None and self.adds_columns:
            raise PipelineError(
                "[CF_ADD_NEW_NOT_SUPPORTED] addNewColumns cannot be used with a schema. Use schemaHints."
            )
        if self.schema is None and self.format == "orc" and not self.is_batch:
            raise PipelineError("Auto Loader does not infer the schema of ORC files. Give a schema.")
        if self.format == "xml" and not self.get("rowTag"):
            raise PipelineError("[XML_ROW_TAG_MISSING] XML needs the option rowTag.")

    def get(self, name: str) -> str | None:
        return option(self.given, name)

    def flag(self, name: str, *, default: bool = False) -> bool:
        return flag(self.given, name, default=default) if self.get(name) else default

    @property
    def format(self) -> str:
        return self._one_of("cloudFiles.format", _FORMATS, None)

    @property
    def mode(self) -> str:
        fixed = self.schema is not None or self.has_fixed_columns
        return self._one_of("cloudFiles.schemaEvolutionMode", _MODES, "none" if fixed else "addNewColumns")

    @property
    def adds_columns(self) -> bool:
        return self.mode.startswith("addNewColumns")

    @property
    def has_fixed_columns(self) -> bool:
        return self.format in ("text", "binaryFile") or bool(self.variant_column)

    @property
    def variant_column(self) -> str | None:
        return self.get("singleVariantColumn")

    @property
    def rescued_column(self) -> str | None:
        named = self.get("rescuedDataColumn") or self.get("cloudFiles.rescuedDataColumn")
        by_default = self.mode == "rescue" or (self.schema is None and self.mode != "none")
        return None if self.has_fixed_columns else named or ("_rescued_data" if by_default else None)

    @property
    def has_header(self) -> bool:
        return self.flag("header", default=self.schema is None)

    @property
    def is_case_sensitive(self) -> bool:
        return self.rescued_column is not None and self.flag("readerCaseSensitive", default=True)

    @property
    def parse_mode(self) -> str:
        return (self.get("mode") or "PERMISSIVE").upper()

    @property
    def for_spark(self) -> dict[str, str]:
        """The options of the file format."""
        ours = ("rescueddatacolumn", *_FOR_THE_LISTING)
        options = {k: v for k, v in self.given.items() if not k.startswith("cloudfiles.") and k not in ours}
        return options | ({"header": str(self.has_header).lower()} if self.format == "csv" else {})

    def _one_of(self, name: str, choices: tuple[str, ...], default: str | None) -> str:
        value = self.get(name) or default
        if value is None:
            raise PipelineError(f"Auto Loader needs the option {name}: one of {', '.join(choices)}.")
        for choice in choices:
            if choice.lower() == value.lower():
                return choice
        raise PipelineError(f"{name} is '{value}', and must be one of {', '.join(choices)}.")
