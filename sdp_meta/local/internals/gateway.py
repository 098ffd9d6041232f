"""pyspark's link to its JVM. It can be imported where pyspark is missing."""

import logging
import operator
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from subprocess import Popen
from typing import IO, TYPE_CHECKING, Any
from unittest import mock

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# pyspark logs each analysis error as JSON, besides raising it.
ERROR_LOGGERS = ("DataFrameQueryContextLogger", "SQLQueryContextLogger")


def has_jvm() -> bool:
    from pyspark import SparkContext

    return SparkContext._gateway is not None


def launch(settings: Mapping[str, str], log: IO[bytes]) -> tuple[Any, Popen[bytes]]:
    """Start a silent JVM with no Spark in it yet, and give its gateway and its process."""
    from pyspark import SparkConf
    from pyspark.java_gateway import launch_gateway

    gateway = launch_gateway(
        SparkConf(loadDefaults=False).setAll(list(settings.items())), {"stdout": log, "stderr": log}
    )
    return gateway, gateway.proc


def first_session(gateway: Any, java_context: Any = None) -> "SparkSession":
    """On the JVM's context, or else on a new one with the settings that the JVM was launched with."""
    from pyspark import SparkContext
    from pyspark.logger import PySparkLogger
    from pyspark.sql import SparkSession

    for name in ERROR_LOGGERS:
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    # py4j logs a traceback when Ctrl-C or the JVM's exit cuts a call short.
    for logger in (logging.getLogger(), logging.getLogger("py4j.java_gateway"), logging.getLogger("py4j.clientserver")):
        logger.addFilter(lambda record: Path(record.pathname).parent.name != "py4j")
    context = SparkContext(gateway=gateway, jsc=java_context)
    # Its thread would print a traceback when the JVM goes.
    context._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
    return SparkSession(context)


def active_session() -> "SparkSession | None":
    """Unlike `getActiveSession`, it neither asks the JVM nor makes a new Python session."""
    from pyspark.sql import SparkSession

    return SparkSession._activeSession


def activate(spark: "SparkSession") -> None:
    """Make this the session that `SparkSession.active()` and `getOrCreate()` give, in Python and in Java."""
    session_class = type(spark)
    session_class._activeSession = session_class._instantiatedSession = spark
    java_class = session_class._get_j_spark_session_class(spark._jvm)
    java_class.setDefaultSession(spark._jsparkSession)
    java_class.setActiveSession(spark._jsparkSession)


class _CalledOnUnpickling:
    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def first_in_workers(
    function: Callable[..., object], arguments: Callable[[], tuple[object, ...]]
) -> AbstractContextManager[object]:
    """Have a worker call the function before it loads any code that it is sent: a pickle is read from start to end."""
    from pyspark.core import rdd

    original = rdd._prepare_for_python_RDD

    def _prepare(context: Any, command: Any) -> Any:
        first = _CalledOnUnpickling(function, *arguments())
        return original(context, _CalledOnUnpickling(operator.getitem, (first, command), 1))

    return mock.patch.object(rdd, "_prepare_for_python_RDD", _prepare)
