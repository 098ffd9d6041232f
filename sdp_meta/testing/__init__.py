"""Pipeline tests in pytest. The fixtures are `sdp_pipeline` and `sdp_spark`; `*.scenario.yml` files are tests too."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sdp_meta.testing.pipeline import LocalPipeline

__all__ = ["LocalPipeline"]


def __getattr__(name: str) -> Any:
    # pytest imports this package in every project that has it installed, with or without pyspark.
    if name in __all__:
        return getattr(import_module("sdp_meta.testing.pipeline"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
