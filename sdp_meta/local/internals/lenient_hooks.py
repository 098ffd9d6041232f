"""What Databricks lets a pipeline do, although Spark or its own manual does not."""

import functools
import logging
from typing import Any

from pyspark.sql import DataFrameReader
from pyspark.sql.classic.dataframe import DataFrame
from pyspark.sql.conf import RuntimeConfig

from sdp_meta.local.internals.calls import leaves_of
from sdp_meta.local.internals.patching import HookedCall, told, wrap
from sdp_meta.local.results import PipelineError
from sdp_meta.local.runtime.settings import only_tunes_databricks
from sdp_meta.local.session.shim import current_definition, defining

log = logging.getLogger(__name__)
_ACTIONS = ("collect", "count", "toPandas", "toArrow", "toLocalIterator", "isEmpty")


def install_lenient_hooks() -> None:
    for name in _ACTIONS:
        wrap(DataFrame, name, functools.partial(_action, name))
    wrap(RuntimeConfig, "set", _set)
    wrap(DataFrameReader, "load csv json parquet xml", _batch_files)


def _action(name: str, call: HookedCall, *args: Any, **kwargs: Any) -> Any:
    if (definition := current_definition()) is None or definition.phase != "dataset function":
        return call.original(*args, **kwargs)
    if _reads_the_pipelines_tables(call.receiver):
        raise PipelineError(
            f"{name}() is not allowed on a table of the same pipeline: it runs while the graph is built, when that "
            "table may still be empty. Keep the value in a DataFrame, and join it."
        )
    log.warning("%s() in a dataset's function runs on Databricks, which warns that it is not supported.", name)
    with defining(None):
        return call.original(*args, **kwargs)


def _reads_the_pipelines_tables(frame: DataFrame) -> bool:
    """Every function is first called in the analysis, where those tables are relations without rows."""
    leaves = leaves_of(frame._jdf.queryExecution().analyzed())
    return any(leaf.nodeName() == "LocalRelation" and leaf.data().isEmpty() for leaf in leaves)


def _set(call: HookedCall, key: str, value: Any) -> None:
    if not only_tunes_databricks(key, str(value)):
        call.original(key, value)


def _batch_files(call: HookedCall, *args: Any, **kwargs: Any) -> Any:
    if "rescueddatacolumn" in (*told(call.receiver).options, *map(str.lower, kwargs)):
        log.warning("spark.read rescues nothing here, and adds no rescuedDataColumn. SQL's read_files() does both.")
    return call.original(*args, **kwargs)
