"""The pipelines API under one set of names, be it Databricks' of any age or open-source Spark's."""

import inspect
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from sdp_meta.errors import SdpMetaError

_SPELLINGS = {
    "view": ("view", "temporary_view"),
    "materialized_view": ("materialized_view", "table"),
    "create_auto_cdc_flow": ("create_auto_cdc_flow", "apply_changes"),
    "create_auto_cdc_from_snapshot_flow": ("create_auto_cdc_from_snapshot_flow", "apply_changes_from_snapshot"),
}


class FlowError(SdpMetaError):
    """The plan is sound, but cannot be declared here or with these callbacks."""


class UnknownColumnsError(FlowError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Column comments and masks need the table's whole schema beforehand, and {cause}")


class PipelinesApi:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    @classmethod
    def find(cls) -> "PipelinesApi":
        for name in ("dlt", "pyspark.pipelines"):
            try:
                module = import_module(name)
            except ImportError:
                continue
            if hasattr(module, "create_streaming_table"):  # PyPI's `dlt` is an unrelated package.
                return cls(module)
        raise FlowError("There is no pipelines API here. Run this in a Databricks pipeline, or with `sdp-meta run`.")

    @property
    def is_open_source(self) -> bool:
        return not hasattr(self._module, "expect_all")

    def call(self, function: str, /, *values: Any, **arguments: Any) -> Any:
        if lacking := [name for name in arguments if not self.takes(function, name)]:
            raise self.lacks(f"{', '.join(lacking)} on {function}")
        return self._function(function)(*values, **arguments)

    def takes(self, function: str, argument: str) -> bool:
        parameters = inspect.signature(self._function(function)).parameters
        return argument in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    def names(self, function: str, argument: str) -> bool:
        """Whether the function lists this argument, and does not merely take any."""
        return argument in inspect.signature(self._function(function)).parameters

    def lacks(self, feature: str) -> FlowError:
        if self.is_open_source:
            return FlowError(f"Open-source Spark pipelines have no {feature}. Use Databricks, or `sdp-meta run`.")
        return FlowError(f"This runtime's pipelines have no {feature}. Use a newer runtime or channel.")

    def _function(self, name: str) -> Callable[..., Any]:
        for spelling in _SPELLINGS.get(name, (name,)):
            if function := getattr(self._module, spelling, None):
                return function
        raise self.lacks(name)
