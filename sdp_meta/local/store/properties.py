"""Table properties: those that act locally, and those that only tune storage on Databricks."""

from collections.abc import Mapping

from sdp_meta.errors import did_you_mean
from sdp_meta.local.results import PipelineError

CHANGE_FEED = "delta.enableChangeDataFeed"
_NAMES = """
    appendOnly autoOptimize autoOptimize.autoCompact autoOptimize.optimizeWrite checkpointInterval
    checkpoint.writeStatsAsJson checkpoint.writeStatsAsStruct checkpointPolicy checkpointRetentionDuration
    columnMapping.mode compatibility.symlinkFormatManifest.enabled dataSkippingNumIndexedCols dataSkippingStatsColumns
    deletedFileRetentionDuration enableChangeDataFeed enableDeletionVectors enableExpiredLogCleanup
    enableIcebergCompatV1 enableIcebergCompatV2 enableIcebergCompatV3 enableInCommitTimestamps enableRowTracking
    enableTypeWidening enableVariantShredding isolationLevel logRetentionDuration minReaderVersion minWriterVersion
    parquet.compression.codec randomizeFilePrefixes randomPrefixLength setTransactionRetentionDuration targetFileSize
    tuneFileSizesForRewrites universalFormat.enabledFormats
"""
_DELTA_PROPERTIES = [f"delta.{name}" for name in _NAMES.split()]
_KNOWN = {name.lower() for name in _DELTA_PROPERTIES}


def value_of(properties: Mapping[str, str], name: str, default: str = "") -> str:
    return next((value.strip().lower() for key, value in properties.items() if key.lower() == name.lower()), default)


def is_on(properties: Mapping[str, str], name: str, *, default: bool = False) -> bool:
    value = value_of(properties, name, str(default).lower())
    if value not in ("true", "false"):
        raise PipelineError(f"{name} must be true or false; got '{value}'.")
    return value == "true"


def split_properties(properties: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Those to put on the table, and those only to record. Delta's own would turn on features that readers lack."""
    recorded = {key: value for key, value in properties.items() if key.lower().startswith("delta.")}
    for key in recorded:
        if key.lower() not in _KNOWN and not key.lower().startswith(("delta.feature.", "delta.constraints.")):
            raise PipelineError(
                f"[DELTA_UNKNOWN_CONFIGURATION] Delta has no property {key}.{did_you_mean(key, _DELTA_PROPERTIES)}"
            )
    return {key: value for key, value in properties.items() if key not in recorded}, recorded
