"""The process's one JVM: started on first use, silent, on loopback, and gone at exit."""

import atexit
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.class_archive import ClassArchive
from sdp_meta.local.hadoop_jar import FILE_SYSTEM, hadoop_jar
from sdp_meta.local.installation import cache_folder, checked_java_version, spark_home
from sdp_meta.local.jars import required_jars

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

CORES = min(os.cpu_count() or 1, 8)
_EXIT_SECONDS = 120

_SETTINGS = {
    "spark.master": f"local[{CORES}]",
    "spark.app.name": "sdp-meta",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.ui.retainedJobs": "10",
    "spark.ui.retainedStages": "10",
    "spark.sql.ui.retainedExecutions": "10",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.sources.default": "delta",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    # Delta readers other than Spark refuse INT96, or misread its times after 2262.
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # Spark's defaults suit a cluster: 200 shuffle tasks, and 50 for every read of a Delta log.
    "spark.sql.shuffle.partitions": str(CORES),
    "spark.databricks.delta.snapshotPartitions": "1",
    # Every sort and aggregation takes a page at once, and by default that is 64 MB to fill with zeros.
    "spark.buffer.pageSize": "4m",
    # A few loads overflow the default of 100 generated classes, and the JVM then compiles each of them anew.
    "spark.sql.codegen.cache.maxEntries": "1000",
    "spark.sql.variant.writeShredding.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    # Each of these otherwise costs a round trip, a forked process or a second file per operation.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.hadoop.fs.file.impl": FILE_SYSTEM,
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}

_JAVA_OPTIONS = ["-XX:+UseParallelGC", "-Xms768m", "-XX:MetaspaceSize=256m", "-XX:ReservedCodeCacheSize=320m"]
if sys.platform == "linux":
    _JAVA_OPTIONS.append("-XX:+UseTransparentHugePages")
# On small data the optimising compiler takes a third of the CPU and never earns it back.
_FIRST_TIER_COMPILER_ONLY = "-XX:TieredStopAtLevel=1"

_root: "SparkSession | None" = None
_small_data = False


def tune_for_small_data() -> None:
    """Have the JVM, if it has yet to start, favour a quick start over throughput."""
    global _small_data
    _small_data = True


def root_session() -> "SparkSession":
    """The session that all others are made from."""
    global _root
    if _root is None:
        _root = _start(_small_data)
    return _root


def plain_session() -> "SparkSession":
    """A new session with Spark and Delta as they are: `spark_catalog` names, and no mounts."""
    return root_session().newSession()


def activate(spark: "SparkSession") -> None:
    """Make this the session that `SparkSession.active()` and `getOrCreate()` give, in Python and in Java."""
    session_class = type(spark)
    session_class._activeSession = session_class._instantiatedSession = spark
    java_class = session_class._get_j_spark_session_class(spark._jvm)
    java_class.setDefaultSession(spark._jsparkSession)
    java_class.setActiveSession(spark._jsparkSession)


def _start(small_data: bool) -> "SparkSession":
    home = spark_home()
    from pyspark import SparkContext
    from pyspark.logger import PySparkLogger
    from pyspark.sql import SparkSession

    if SparkContext._gateway is not None:
        raise SdpMetaError(
            "This process has already started a Spark of its own, and the shim needs one with its jars and settings. "
            "Take your session from sdp_meta.local.plain_session() instead."
        )
    # pyspark logs each analysis error as JSON, besides raising it.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    # py4j logs a traceback when Ctrl-C or the JVM's exit cuts a call short.
    for logger in (logging.getLogger(), logging.getLogger("py4j.java_gateway"), logging.getLogger("py4j.clientserver")):
        logger.addFilter(lambda record: Path(record.pathname).parent.name != "py4j")
    return SparkSession(_launch(home, small_data))


def _launch(home: Path, small_data: bool) -> "SparkContext":
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkRuntimeError
    from pyspark.java_gateway import launch_gateway

    from sdp_meta.local.java_names import remember_java_names

    java_version, jars = checked_java_version(), [*required_jars(), hadoop_jar()]
    archive = ClassArchive(java_version, [(file, file.stat().st_mtime) for file in (home / "jars", *jars)])
    scratch = Path(tempfile.mkdtemp(prefix="sdp-meta-"))
    java_options = [*_JAVA_OPTIONS, f'"-Djava.io.tmpdir={scratch}"', *archive.java_options(record=small_data)]
    if small_data:
        java_options.append(_FIRST_TIER_COMPILER_ONLY)
    settings = _SETTINGS | {
        "spark.driver.memory": os.environ.get("SDP_META_MEMORY", "2g"),
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.driver.extraJavaOptions": " ".join([*java_options, os.environ.get("SDP_META_JAVA_OPTIONS", "")]),
        "spark.sql.warehouse.dir": str(scratch / "tables"),
        "spark.local.dir": str(scratch),
    }
    environment = {
        "SPARK_HOME": str(home),
        # The JVM refuses to archive a class path that holds a folder with files in it.
        "SPARK_CONF_DIR": str(cache_folder() / "no-conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    log_file = Path(os.environ.get("SDP_META_SPARK_LOG") or scratch / "spark.log")
    with mock.patch.dict(os.environ, environment), log_file.open("ab") as log:
        conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
        try:
            gateway = launch_gateway(conf, {"stdout": log, "stderr": log})
        except PySparkRuntimeError as error:
            raise SdpMetaError(f"Spark did not start:\n{log_file.read_text(errors='replace')[-2000:]}") from error
        atexit.register(_stop, gateway.proc, archive, scratch)
        remember_java_names(gateway._gateway_client)
        context = SparkContext(conf=conf, gateway=gateway)
    # Its thread would print a traceback when the JVM goes.
    context._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
    return context


def _stop(process: Any, archive: ClassArchive, scratch: Path) -> None:
    if archive.is_recording and process.poll() is None:
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt, BrokenPipeError):
            process.stdin.close()
            print("Saving Spark's classes, so that it starts faster. This happens once.", file=sys.stderr)
            if process.wait(_EXIT_SECONDS) == 0:
                archive.publish()
    # Every commit is already on disk, and Spark's own shutdown only tidies the scratch folder.
    process.kill()
    process.wait()
    shutil.rmtree(scratch, ignore_errors=True)
