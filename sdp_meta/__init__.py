"""Metadata-driven Databricks Declarative Pipelines that also run, and are tested, on a laptop."""

from importlib import import_module
from typing import Any

from sdp_meta.errors import SdpMetaError

# Exported lazily, so that `validate` needs no pyspark.
_LAZY_EXPORTS = {"declare_pipeline": "sdp_meta.pipeline", "load": "sdp_meta.strategies"}
_PUBLIC_PACKAGES = ("contracts", "migrations", "strategies", "variance")

__all__ = ["SdpMetaError", "declare_pipeline", "load"]


def __getattr__(name: str) -> Any:
    if name in _LAZY_EXPORTS:
        return getattr(import_module(_LAZY_EXPORTS[name]), name)
    if name in _PUBLIC_PACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
