"""One JVM for many processes in turn: what the keeper does in it between them, and what a borrower does on arrival.

Nearly all of Spark's state goes with its SparkContext, so each borrower gets a new one. The rest is static, in Java,
Hadoop, Spark and Delta, and is listed in `Lender.clear`.
"""

import gc
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from py4j.java_gateway import JavaObject, get_method
from py4j.protocol import Py4JError
from pyspark.core.context import DEFAULT_CONFIGS
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from sdp_meta.local.internals.gateway import first_session

JvmFailure = Py4JError
JAVA_OPTIONS = ["--add-opens=java.base/sun.nio.fs=ALL-UNNAMED"]
"""Spark itself opens java.io, java.lang and java.util."""
_CONTEXT = "sdp_meta_context"
_FRAMES_OF_WORK = ("Executor$TaskRunner.run(", "StreamExecution$$runStream(")
_ENDLESS_THREAD = "Idle Worker Monitor"
"""Spark starts one with a context's first Python worker, and never ends it. It may hold a session."""
_FRAME_OF_A_CALL = "py4j.reflection.MethodInvoker.invoke("


class Lender:
    """For one thread only: the JVM gives each Python thread one of its own."""

    def __init__(self, gateway: Any) -> None:
        self._java = java = gateway.jvm
        self._spark = java.org.apache.spark
        self._properties = java.System.getProperties().clone()
        self._variables = java.java.util.HashMap(java.System.getenv())
        self._zone, self._locale = java.java.util.TimeZone.getDefault(), java.java.util.Locale.getDefault()
        self._contexts = _scala_object(self._spark, "SparkContext")
        self._door: Any = None
        self._loader: Any = None

    def open(self) -> tuple[int, str]:
        """Make a context, and give the port and the secret of a py4j server that only this one's borrower will know."""
        conf = self._spark.SparkConf()
        for name, value in DEFAULT_CONFIGS.items():  # As pyspark does for a context that it makes itself.
            conf.setIfMissing(name, str(value))
        context = self._spark.api.java.JavaSparkContext(conf)
        context.setLogLevel("WARN")
        self._keep_generated_classes(context.sc().env())
        _scala_object(self._spark.sql.kafka010.producer, "InternalKafkaProducerPool").reset()
        consumers = _scala_object(self._spark.sql.kafka010.consumer, "KafkaDataConsumer")
        for pool in ("consumerPool", "fetchedDataPool"):
            _field(consumers.getClass(), pool).get(None).reset()
        self._door = self._spark.api.python.Py4JServer(conf)
        server = self._door.server()
        gateway = (server.getJavaServer() if "ClientServer" in server.toString() else server).getGateway()
        gateway.putObject(_CONTEXT, context)
        self._door.start()
        return self._door.getListeningPort(), self._door.secret()

    def _keep_generated_classes(self, env: Any) -> None:
        """They are cached by their text and by the executor's class loader, so a new executor gets the last one's."""
        dispatcher = _field(env.rpcEnv().getClass(), "dispatcher").get(env.rpcEnv())
        endpoints = _field(dispatcher.getClass(), "endpointRefs").get(dispatcher).keySet().toArray()
        local = next(each for each in endpoints if each.getClass().getSimpleName() == "LocalEndpoint")
        state = getattr(local, "org$apache$spark$scheduler$local$LocalEndpoint$$executor")().defaultSessionState()
        if self._loader is None or len(self._loader.getURLs()):  # A borrower has added a jar.
            self._loader = state.urlClassLoader()
        for setter in ("urlClassLoader_$eq", "replClassLoader_$eq"):
            getattr(state, setter)(self._loader)
        for user in (env.serializer(), env.serializerManager()):
            user.setDefaultClassLoader(self._loader)

    def cancel_jobs(self) -> None:
        if (context := self._contexts.getActive()).isDefined():
            context.get().cancelAllJobs()

    def is_quiet(self) -> bool:
        """Whether no task, no stream and no call but this one is under way."""
        threads = get_method(self._java.Thread.getAllStackTraces(), "values")()
        stacks = self._java.java.util.Arrays.deepToString(threads.toArray())
        return stacks.count(_FRAME_OF_A_CALL) <= 1 and not any(frame in stacks for frame in _FRAMES_OF_WORK)

    def clear(self) -> None:
        java, spark = self._java, self._spark
        self._door.shutdown()
        if (context := self._contexts.getActive()).isDefined():  # The borrower may have stopped or replaced it.
            context.get().stop()
        for thread in java.Thread.getAllStackTraces().keySet().toArray():
            if thread.getName().startswith(_ENDLESS_THREAD):
                thread.interrupt()
        spark.sql.classic.SparkSession.clearDefaultSession()
        _scala_object(spark.sql.delta, "DeltaLog").unsetCache()
        _scala_object(spark.sql.execution.datasources, "FileStatusCache").resetForTesting()
        _scala_object(spark.sql.execution.streaming.state, "StateStore").stop()
        _scala_object(spark.util, "AccumulatorContext").clear()
        _scala_object(spark.util, "Utils").clearLocalRootDirs()
        java.org.apache.hadoop.fs.FileSystem.closeAll()
        java.System.setProperties(self._properties.clone())
        java.java.util.TimeZone.setDefault(self._zone)
        java.java.util.Locale.setDefault(self._locale)
        _set_variables(java, self._variables)

    def collect_garbage(self) -> None:
        gc.collect()  # py4j's handles lie in cycles, and each keeps its Java object, such as a stopped context.
        self._java.System.gc()

    def heap(self) -> tuple[int, int]:
        """The bytes in use, and the most that there can be."""
        runtime = self._java.Runtime.getRuntime()
        return runtime.totalMemory() - runtime.freeMemory(), runtime.maxMemory()


def session_on_loan(port: int, secret: str, environment: Mapping[str, str], python: Path) -> SparkSession:
    """`environment` is what a JVM of the process's own would get on top of the process's."""
    with mock.patch.dict(os.environ, PYSPARK_GATEWAY_PORT=str(port), PYSPARK_GATEWAY_SECRET=secret):
        gateway = launch_gateway()
    java, context = gateway.jvm, JavaObject(_CONTEXT, gateway._gateway_client)
    with mock.patch.dict(os.environ, environment, PYSPARK_PYTHON=str(python)):
        _set_variables(java, {_as_java_reads(name): _as_java_reads(value) for name, value in os.environ.items()})
        _set_folder(java, context, os.getcwd())
        return first_session(gateway, context)


def _as_java_reads(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")


def _set_variables(java: Any, variables: Mapping[str, str]) -> None:
    """Python workers inherit these, and SQL reads them as `${env:NAME}`."""
    read_only = java.System.getenv()
    own = _field(read_only.getClass(), "m").get(read_only)
    own.clear()
    own.putAll(variables)


def _set_folder(java: Any, context: Any, folder: str) -> None:
    """Java cannot change its directory, but Hadoop, java.io and java.nio each resolve paths against a copy of it."""
    java.System.setProperty("user.dir", folder)
    hadoop = java.org.apache.hadoop.fs.FileSystem
    hadoop.closeAll()
    hadoop.get(context.hadoopConfiguration())  # The first to ask chooses the class of the one that is cached.
    # File's own field for it has another name in each Java.
    fields = java.java.io.File(folder).getClass().getDeclaredFields()
    holder = next(field for field in fields if field.getType().getName() == "java.io.FileSystem")
    old_files = _field(holder.getDeclaringClass(), holder.getName()).get(None)
    _field(old_files.getClass(), "userDir").set(old_files, folder)
    new_files = java.java.nio.file.FileSystems.getDefault()
    unix = java.java.lang.Class.forName("sun.nio.fs.UnixFileSystem")
    _field(unix, "defaultDirectory").set(new_files, os.fsencode(folder))
    _field(unix, "needToResolveAgainstDefaultDirectory").set(new_files, True)


def _field(java_class: Any, name: str) -> Any:
    field = java_class.getDeclaredField(name)
    field.setAccessible(True)
    return field


def _scala_object(package: Any, name: str) -> Any:
    return getattr(getattr(package, f"{name}$"), "MODULE$")
