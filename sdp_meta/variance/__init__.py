"""Which rows and columns differ between two DataFrames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sdp_meta.variance.findings import Findings
from sdp_meta.variance.options import (
    DUPLICATE_PRIMARY_KEY,
    EXTRA_PRIMARY_KEY,
    MISSING_PRIMARY_KEY,
    Comparison,
    Latest,
    Limit,
    Side,
    Tolerance,
    Totals,
    VarianceError,
)

if TYPE_CHECKING:
    from sdp_meta.variance.report import save_variance_report
    from sdp_meta.variance.rows import differing_rows, spot_variance
    from sdp_meta.variance.summary import check_summary, summarize_variance

# Exported lazily, so that the options can be built and checked without pyspark.
_LAZY_EXPORTS = {
    "check_summary": "summary",
    "differing_rows": "rows",
    "save_variance_report": "report",
    "spot_variance": "rows",
    "summarize_variance": "summary",
}

__all__ = [
    "DUPLICATE_PRIMARY_KEY",
    "EXTRA_PRIMARY_KEY",
    "MISSING_PRIMARY_KEY",
    "Comparison",
    "Findings",
    "Latest",
    "Limit",
    "Side",
    "Tolerance",
    "Totals",
    "VarianceError",
    "check_summary",
    "differing_rows",
    "save_variance_report",
    "spot_variance",
    "summarize_variance",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_EXPORTS:
            return getattr(import_module(f"{__name__}.{_LAZY_EXPORTS[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
