"""The process's one JVM: the resident one, or else one started on first use, silent, on loopback, and gone at exit."""

import atexit
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.installation import cache_folder, checked_java_version, java_command, spark_home
from sdp_meta.local.internals.gateway import first_session, has_jvm, launch
from sdp_meta.local.jars import FILE_SYSTEM, PLAIN_FILE_SYSTEM, REQUIRED, hadoop_jar, required_jars
from sdp_meta.local.resident import lease
from sdp_meta.local.resident.wire import why_unavailable

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ARCHIVES_KEPT = 3
CORES = min(os.cpu_count() or 1, 8)
_EXIT_SECONDS = 120
_SLOW_SECONDS = 5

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
    # Delta's parser does not pass on the arguments that Spark would put into the text, so they are bound afterwards.
    "spark.sql.legacy.parameterSubstitution.constantsOnly": "true",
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
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}

_JAVA_OPTIONS = ["-XX:+UseParallelGC", "-Xms768m", "-XX:MetaspaceSize=256m", "-XX:ReservedCodeCacheSize=320m"]
if sys.platform == "linux":
    _JAVA_OPTIONS.append("-XX:+UseTransparentHugePages")
# On small data the optimising compiler takes a third of the CPU and never earns it back.
_FIRST_TIER_COMPILER_ONLY = "-XX:TieredStopAtLevel=1"

_root: "SparkSession | None" = None
_small_data = False


class ClassArchive:
    """A class-data archive, which halves the JVM's start. It is a cache: a missing or stale one only costs time."""

    def __init__(self, *identity: object) -> None:
        """`identity` is everything that the JVM compares before it trusts an archive."""
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        self._file = cache_folder() / "classes" / f"{digest}.jsa"
        self._draft = self._file.with_suffix(f".{os.getpid()}")
        self.is_recording = False

    def java_options(self, *, record: bool) -> list[str]:
        """Use the archive or, if there is none and `record` is set, have the JVM write one as it exits."""
        if os.environ.get("SDP_META_CLASS_ARCHIVE") == "off":
            return []
        if self._file.is_file():
            with suppress(OSError):
                self._file.touch()  # The archives that were used last are kept.
            return [f'"-XX:SharedArchiveFile={self._file}"']
        if not (record and os.access(cache_folder(), os.W_OK)):
            return []
        self._file.parent.mkdir(exist_ok=True)
        self.is_recording = True
        return [f'"-XX:ArchiveClassesAtExit={self._draft}"']

    def publish(self) -> None:
        """Keep what a JVM that exited cleanly recorded, and forget the oldest archives."""
        if not self._draft.is_file():
            return
        self._draft.replace(self._file)
        newest_first = sorted(self._file.parent.iterdir(), key=os.path.getmtime, reverse=True)
        for stale in newest_first[_ARCHIVES_KEPT:]:
            stale.unlink(missing_ok=True)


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


def spark_jars() -> list[Path]:
    """The folder of Spark's own jars, then each jar that is added."""
    java_command()  # A missing Java is the first thing to hear of.
    jars = [spark_home() / "jars", *required_jars()]
    return [*jars, own_jar] if (own_jar := hadoop_jar()).is_file() else jars


def _environment() -> dict[str, str]:
    return {
        "SPARK_HOME": str(spark_home()),
        # The JVM refuses to archive a class path that holds a folder with files in it.
        "SPARK_CONF_DIR": str(cache_folder() / "no-conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }


class JvmProcess:
    """A JVM with Spark's settings and no context yet. It exits by itself when this process ends."""

    def __init__(self, jars: list[Path], *, small_data: bool, options: Sequence[str] = ()) -> None:
        from pyspark.errors import PySparkRuntimeError

        self._archive = ClassArchive(checked_java_version(), [(file, file.stat().st_mtime) for file in jars])
        self.scratch = scratch = Path(tempfile.mkdtemp(prefix="sdp-meta-"))
        java_options = [*_JAVA_OPTIONS, *options, f'"-Djava.io.tmpdir={scratch}"']
        java_options += self._archive.java_options(record=small_data)
        if small_data:
            java_options.append(_FIRST_TIER_COMPILER_ONLY)
        has_own_jar = len(jars) > 1 + len(REQUIRED)
        settings = _SETTINGS | {
            "spark.driver.memory": os.environ.get("SDP_META_MEMORY", "2g"),
            "spark.driver.extraClassPath": os.pathsep.join(map(str, jars[1:])),
            "spark.driver.extraJavaOptions": " ".join([*java_options, os.environ.get("SDP_META_JAVA_OPTIONS", "")]),
            "spark.sql.warehouse.dir": str(scratch / "tables"),
            "spark.local.dir": str(scratch),
            "spark.hadoop.fs.file.impl": FILE_SYSTEM if has_own_jar else PLAIN_FILE_SYSTEM,
        }
        self.log = Path(os.environ.get("SDP_META_SPARK_LOG") or scratch / "spark.log")
        with mock.patch.dict(os.environ, _environment()), self.log.open("ab") as log:
            try:
                self.gateway, self.process = launch(settings, log)
            except PySparkRuntimeError as error:
                raise SdpMetaError(f"Spark did not start:\n{self.log.read_text(errors='replace')[-2000:]}") from error

    def stop(self) -> None:
        process = self.process
        if self._archive.is_recording and process.stdin and process.poll() is None:
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt, BrokenPipeError):
                process.stdin.close()
                print("Saving Spark's classes, so that it starts faster. This happens once.", file=sys.stderr)
                if process.wait(_EXIT_SECONDS) == 0:
                    self._archive.publish()
        # Every commit is already on disk, and Spark's own shutdown only tidies the scratch folder.
        process.kill()
        process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)


def _start(small_data: bool) -> "SparkSession":
    spark_home()
    if has_jvm():
        raise SdpMetaError(
            "This process has already started a Spark of its own, and the shim needs one with its jars and settings. "
            "Take your session from sdp_meta.local.plain_session() instead."
        )
    started, jars = time.monotonic(), spark_jars()
    if borrowed := lease.borrowed_session(jars, _environment()):
        return borrowed
    own = JvmProcess(jars, small_data=small_data)
    if small_data:  # A long load would gain next to nothing.
        atexit.register(_mention_the_resident, started)
    atexit.register(own.stop)
    with mock.patch.dict(os.environ, _environment()):
        return first_session(own.gateway)


def _mention_the_resident(started: float) -> None:
    is_watched = sys.stderr is not None and sys.stderr.isatty() and "PYTEST_XDIST_WORKER" not in os.environ
    if not is_watched or time.monotonic() - started < _SLOW_SECONDS or why_unavailable():
        return
    if lease.refusal:
        print(f"The resident Spark was not used: {lease.refusal}.", file=sys.stderr)
    else:
        print("`sdp-meta spark start` keeps Spark warm, so that the next command is quicker.", file=sys.stderr)
