"""`dlt`, `pyspark.pipelines` and `pyspark.dbutils`, importable while an update runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import pyspark

from sdp_meta.local.api import auto_cdc, datasets, expectations
from sdp_meta.local.api.arguments import not_supported
from sdp_meta.local.dbutils import DBUtils

_LEFT_OUT = ("update_flow", "replace_flow", "merge_flow", "foreach_sink", "create_auto_router", "on_event_hook")


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise not_supported(f"{name}()")

    return refuse


def _module(name: str, members: dict[str, Any]) -> ModuleType:
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None)
    vars(module).update(members)
    return module


_SHARED = {
    "table": datasets.table,
    "materialized_view": datasets.materialized_view,
    "view": datasets.view,
    "temporary_view": datasets.view,
    "create_streaming_table": datasets.create_streaming_table,
    "append_flow": datasets.append_flow,
    "create_sink": datasets.create_sink,
    "foreach_batch_sink": datasets.foreach_batch_sink,
    "read": datasets.read,
    "read_stream": datasets.read_stream,
    "apply_changes": auto_cdc.create_auto_cdc_flow,
    "create_auto_cdc_flow": auto_cdc.create_auto_cdc_flow,
    "apply_changes_from_snapshot": auto_cdc.create_auto_cdc_from_snapshot_flow,
    "create_auto_cdc_from_snapshot_flow": auto_cdc.create_auto_cdc_from_snapshot_flow,
    "expect": expectations.expect,
    "expect_or_drop": expectations.expect_or_drop,
    "expect_or_fail": expectations.expect_or_fail,
    "expect_all": expectations.expect_all,
    "expect_all_or_drop": expectations.expect_all_or_drop,
    "expect_all_or_fail": expectations.expect_all_or_fail,
    **{name: _refusal(name) for name in _LEFT_OUT},
}
_OLD_NAMES = {
    "create_table": datasets.table,
    "create_view": datasets.view,
    "create_target_table": datasets.create_streaming_table,
    "create_streaming_live_table": datasets.create_streaming_table,
    "readStream": datasets.read_stream,
}
# One object each, since a user's module that imported them stays imported between updates.
_MODULES = (
    _module("dlt", _SHARED | _OLD_NAMES),
    _module("pyspark.pipelines", _SHARED | {"create_table": _refusal("pyspark.pipelines.create_table")}),
    _module("pyspark.dbutils", {"DBUtils": DBUtils}),
)


@contextmanager
def importable_api() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(sys.path.__setitem__, slice(None), list(sys.path))
        for module in _MODULES:
            stack.enter_context(_replaced(sys.modules, module.__name__, module))
            if module.__name__.startswith("pyspark."):
                stack.enter_context(_replaced(vars(pyspark), module.__name__.removeprefix("pyspark."), module))
        yield


@contextmanager
def _replaced(names: dict[str, Any], name: str, module: ModuleType) -> Iterator[None]:
    before = names.get(name)
    names[name] = module
    try:
        yield
    finally:
        if before is None:
            names.pop(name, None)
        else:
            names[name] = before
