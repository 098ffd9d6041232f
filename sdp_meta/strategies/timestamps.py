"""Timestamps that every Delta reader understands. Spark's default, INT96, reads as 2262 at most in Arrow's readers."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

_SETTING = "spark.sql.parquet.outputTimestampType"
# Loads may share a session across threads, so only the last one to end restores the caller's setting.
_lock = Lock()
_loads: Counter[int] = Counter()
_before: dict[int, str] = {}


@contextmanager
def writing_microseconds(spark: SparkSession) -> Iterator[None]:
    """MERGE takes no writer options, so the session is set. Serverless refuses that, and decides for itself."""
    session = id(spark)
    with _lock, suppress(PySparkException):
        _loads[session] += 1
        if _loads[session] == 1:
            before = str(spark.conf.get(_SETTING))
            spark.conf.set(_SETTING, "TIMESTAMP_MICROS")
            _before[session] = before
    try:
        yield
    finally:
        with _lock:
            _loads[session] -= 1
            if not _loads[session]:
                del _loads[session]
                if session in _before:
                    spark.conf.set(_SETTING, _before.pop(session))
