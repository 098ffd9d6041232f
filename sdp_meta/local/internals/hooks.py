"""Which of pyspark's and Delta's methods see the warehouse's names, mounts and refusals."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from delta.tables import DeltaTable, DeltaTableBuilder
from pyspark.sql import Catalog, DataFrameReader, DataFrameWriter, DataFrameWriterV2, GroupedData, SparkSession
from pyspark.sql.classic.dataframe import DataFrame
from pyspark.sql.conf import RuntimeConfig
from pyspark.sql.functions import builtin
from pyspark.sql.streaming import DataStreamReader, DataStreamWriter
from pyspark.sql.types import DataType
from pyspark.sql.udf import UDFRegistration

from sdp_meta.files.mounts import as_pattern
from sdp_meta.local import kafka
from sdp_meta.local.connectors import read_stand_in
from sdp_meta.local.internals.gateway import active_session
from sdp_meta.local.internals.lenient_hooks import install_lenient_hooks
from sdp_meta.local.internals.patching import Hook, HookedCall, Told, note, told, wrap
from sdp_meta.local.internals.writer_hooks import FILE_METHODS, install_ownership_checks
from sdp_meta.local.layout import may_name_a_table
from sdp_meta.local.results import PipelineError
from sdp_meta.local.session.policies import as_seen
from sdp_meta.local.session.rewriting import Rewriter
from sdp_meta.local.session.shim import (
    EVERY_PHASE,
    Phase,
    SessionShim,
    StreamInput,
    current_definition,
    defining,
    refuse_in,
    shim_of,
    stream_stored_table,
)
from sdp_meta.local.session.small_reads import for_collecting
from sdp_meta.local.session.statements import run_statement
from sdp_meta.local.store.delta_log import DeltaLog
from sdp_meta.sql.names import as_spark_reads, quote

_IN_DATASETS: tuple[Phase, ...] = ("dataset function",)
_PATH_OPTIONS = ("path", "basepath", "checkpointlocation")


@functools.cache
def install_hooks() -> None:
    _install_names()
    _install_readers_and_writers()
    _install_delta_tables()
    wrap(DataFrame, "collect", functools.partial(_collect, DataFrame.collect))
    install_ownership_checks()
    install_lenient_hooks()
    _install_refusals()


def _install_names() -> None:
    wrap(SparkSession, "sql", _sql)
    wrap(DataFrame, "selectExpr filter where", _expressions)
    wrap(DataFrame, "mergeInto", _named("MergeIntoTable"))
    wrap(DataFrame, "writeTo", _named("SaveAsTable"))
    wrap(DataFrameWriter, "saveAsTable insertInto", _named("SaveAsTable"))
    wrap(DataStreamWriter, "toTable", _stream_to_table)
    wrap(Catalog, "getTable listColumns refreshTable getTableProperties", _named("DescribeRelation"))
    wrap(Catalog, "createTable", _named("CreateTableHeader"))
    wrap(Catalog, "dropTable truncateTable", _named("DropTable"))
    wrap(Catalog, "tableExists", _table_exists)
    wrap(Catalog, "databaseExists", _schema_exists)
    wrap(Catalog, "listTables", _list_tables)
    wrap(Catalog, "currentCatalog", lambda call: call.shim.catalog.current.catalog)
    wrap(Catalog, "currentDatabase", lambda call: call.shim.catalog.current.schema)
    wrap(Catalog, "setCurrentCatalog", lambda call, name: call.shim.spark.sql(f"USE CATALOG {quote(name)}") and None)
    wrap(Catalog, "setCurrentDatabase", lambda call, name: call.shim.spark.sql(f"USE {quote(name)}") and None)
    # `expr` is usually imported before the shim starts, so the function that it calls is wrapped instead.
    builtin._invoke_function = functools.partial(_invoke_function, builtin._invoke_function)


def _install_readers_and_writers() -> None:
    wrap(SparkSession, "table", lambda call, name: call.receiver.read.table(name))
    wrap(DataFrameReader, "table", _batch_table)
    wrap(DataFrameReader, "load", _load)
    wrap(DataFrameReader, "jdbc", _jdbc)
    wrap(DataFrameReader, FILE_METHODS.replace("parquet", ""), _files)
    wrap(DataFrameReader, "parquet", lambda call, *paths, **options: call.original(*_patterns(call, paths), **options))
    wrap(DataStreamReader, "table", _stream_table)
    wrap(DataStreamReader, "load", _load_stream)
    wrap(DataStreamReader, FILE_METHODS, _file_stream)
    wrap(DataStreamReader, "schema", _remember_schema)
    wrap(DataFrameWriter, f"save {FILE_METHODS}", _mounted)
    wrap(DataStreamWriter, "start", _mounted)
    wrap(DataFrameWriter, "mode", _remembering("mode"))
    wrap(DataStreamWriter, "outputMode", _remembering("outputMode"))
    for owner in (DataFrameReader, DataStreamReader, DataFrameWriter, DataStreamWriter):
        wrap(owner, "format", _remembering("format"))
    for builder in (DataFrameReader, DataStreamReader, DataFrameWriter, DataStreamWriter, DataFrameWriterV2):
        if builder is not DataFrameWriterV2:
            wrap(builder, "option", _mounted_option)
        wrap(builder, "option", _remember_option)
        wrap(builder, "options", _one_by_one)
    wrap(DataFrameWriterV2, "tableProperty", _remember_option)


def _install_delta_tables() -> None:
    def by_name(shim: SessionShim, name: str) -> str:
        return Rewriter(shim).table(name, "DescribeRelation")

    def by_path(shim: SessionShim, path: str) -> str:
        return shim.mounts.resolve(path)

    for method, translate in (("forName", by_name), ("forPath", by_path), ("isDeltaTable", by_path)):
        setattr(DeltaTable, method, staticmethod(_delta_lookup(getattr(DeltaTable, method), translate)))
    wrap(DeltaTableBuilder, "tableName", _named("CreateTableHeader"))
    wrap(DeltaTableBuilder, "location", _mounted)


def _install_refusals() -> None:
    writes = "a definition only describes data. Write through a flow or a sink."
    _refuse(DataFrameWriter, f"save saveAsTable insertInto jdbc {FILE_METHODS}", EVERY_PHASE, writes)
    _refuse(
        DataFrameWriterV2, "create replace createOrReplace append overwrite overwritePartitions", EVERY_PHASE, writes
    )
    _refuse(DataStreamWriter, "start toTable", EVERY_PHASE, writes)
    _refuse(DataFrame, "mergeInto", EVERY_PHASE, writes)
    _refuse(DeltaTable, "merge update delete", EVERY_PHASE, writes)
    _refuse(Catalog, "createTable dropTable truncateTable createDatabase dropDatabase", EVERY_PHASE, writes)
    actions = "it runs while the graph is built, when upstream tables may still be empty."
    _refuse(DataFrame, "foreach", _IN_DATASETS, actions)
    _refuse(GroupedData, "pivot", _IN_DATASETS, "Databricks does not support it, since it needs the data to plan.")
    mutations = "it changes the session, which all flows share."
    _refuse(RuntimeConfig, "set unset", _IN_DATASETS, f"{mutations} Use spark_conf.")
    _refuse(DataFrame, "createTempView createOrReplaceTempView createOrReplaceGlobalTempView", _IN_DATASETS, mutations)
    _refuse(UDFRegistration, "register", _IN_DATASETS, mutations)


def _refuse(owner: type, methods: str, phases: tuple[Phase, ...], why: str) -> None:
    def hook(name: str, call: HookedCall, *args: Any, **kwargs: Any) -> Any:
        refuse_in(phases, f"{name}()", why)
        return call.original(*args, **kwargs)

    for name in methods.split():
        wrap(owner, name, functools.partial(hook, name))


def _sql(call: HookedCall, sql: str, args: Any = None, **frames: Any) -> Any:
    if args is not None:
        refuse_in(EVERY_PHASE, "spark.sql(args=...)", "Databricks refuses parameters there.")
    if not frames:
        return run_statement(call.shim, sql, lambda rewritten: call.original(rewritten, args))
    from pyspark.sql.sql_formatter import SQLStringFormatter

    formatter = SQLStringFormatter(call.receiver)
    try:
        with defining(None):
            formatted = formatter.format(sql, **frames)
        for frame, view in formatter._temp_views if "_metadata" in sql.lower() else ():
            formatted = formatted.replace(view, call.shim.relation(frame, [view]))
        return _sql(call, formatted, args)
    finally:
        formatter.clear()


def _collect(original: Callable[[Any], Any], call: HookedCall) -> Any:
    return original(for_collecting(call.receiver))


def _expressions(call: HookedCall, *expressions: Any) -> Any:
    if len(expressions) == 1 and isinstance(expressions[0], list):
        expressions = tuple(expressions[0])
    rewritten = Rewriter(call.shim).expression
    return call.original(*(rewritten(item) if isinstance(item, str) else item for item in expressions))


def _invoke_function(original: Callable[..., Any], name: str, *args: Any) -> Any:
    if name == "input_file_name" and current_definition():
        name, args = "expr", ("input_file_name()",)
    if name == "expr" and (shim := shim_of(active_session())):
        return original(name, Rewriter(shim).expression(args[0]))
    return original(name, *args)


def _named(rule: str) -> Hook:
    return lambda call, name, *args, **kwargs: call.original(Rewriter(call.shim).table(name, rule), *args, **kwargs)


def _stream_to_table(call: HookedCall, tableName: str, *args: Any, **kwargs: Any) -> Any:
    """Delta's `toTable` fails on a table in a schema with a location, so the path is used."""
    shim = call.shim
    name, table = Rewriter(shim).table(tableName, "SaveAsTable"), shim.catalog.current.table(tableName)
    is_elsewhere = shim.catalog.holds("table", table) and not (shim.layout.table(table) / "_delta_log").is_dir()
    if is_elsewhere or not shim.layout.schema(table.namespace).is_dir():
        return call.original(name, *args, **kwargs)
    return call.receiver.start(str(shim.layout.table(table)), *args, **kwargs)


def _patterns(call: HookedCall, paths: Any) -> Any:
    if isinstance(paths, list | tuple):
        return [_patterns(call, path) for path in paths]
    return as_pattern(call.shim.mounts.resolve(paths)) if isinstance(paths, str) else paths


def _files(call: HookedCall, path: Any = None, *args: Any, **kwargs: Any) -> Any:
    return call.original(_patterns(call, path), *args, **kwargs)


def _mounted(call: HookedCall, path: Any = None, *args: Any, **kwargs: Any) -> Any:
    return call.original(call.shim.mounts.resolve(path) if isinstance(path, str) else path, *args, **kwargs)


def _load(call: HookedCall, path: Any = None, format: str | None = None, *args: Any, **kwargs: Any) -> Any:
    """Delta alone takes a path as it is written."""
    settings = told(call.receiver)
    named = (format or settings.setting("format", "delta")).lower()
    options = settings.options | {key.lower(): str(value) for key, value in kwargs.items()}
    _note_source(named, path, options, streaming=False)
    if (rows := read_stand_in(call.shim.spark, call.shim.topics, named, options, streaming=False)) is not None:
        return rows
    if named == "kafka":
        call.receiver.options(**kwargs)
        if call.shim.topics is not None:
            return kafka.read_topic_folders(call.shim.spark, call.shim.topics, settings.options, streaming=False)
        kwargs = kafka.for_open_source(settings.options)
    is_delta = named == "delta"
    return (_mounted if is_delta and isinstance(path, str) else _files)(call, path, format, *args, **kwargs)


def _jdbc(call: HookedCall, url: str, table: str, *args: Any, **kwargs: Any) -> Any:
    rows = read_stand_in(call.shim.spark, call.shim.topics, "jdbc", {"url": url, "dbtable": table}, streaming=False)
    return call.original(url, table, *args, **kwargs) if rows is None else rows


def _table_exists(call: HookedCall, name: str, dbName: str | None = None) -> bool:
    return bool(call.original(Rewriter(call.shim).table(f"{dbName}.{name}" if dbName else name, "DescribeRelation")))


def _schema_exists(call: HookedCall, name: str) -> bool:
    return call.shim.layout.schema(call.shim.catalog.current.namespace(name)).is_dir()


def _list_tables(call: HookedCall, dbName: str | None = None, pattern: str | None = None) -> list[Any]:
    catalog = call.shim.catalog
    namespace = catalog.current.namespace(dbName) if dbName else catalog.current
    call.shim.spark.sql(f"SHOW TABLES IN {quote(namespace.catalog, namespace.schema)}")
    tables = call.original(catalog.physical_schema(namespace), pattern)
    return [t if t.isTemporary else t._replace(catalog=namespace.catalog, namespace=[namespace.schema]) for t in tables]


def _delta_lookup(original: Callable[..., Any], translate: Callable[[SessionShim, str], str]) -> Callable[..., Any]:
    def lookup(sparkSession: SparkSession, *args: Any, **kwargs: Any) -> Any:
        shim = shim_of(sparkSession)
        if shim is None:
            return original(sparkSession, *args, **kwargs)
        target, *rest = (*args, *kwargs.values())
        with shim.readable_errors():
            return original(sparkSession, translate(shim, target), *rest)

    return lookup


def _remembering(name: str) -> Hook:
    def hook(call: HookedCall, value: Any) -> Any:
        note(told(call.receiver).settings, name, value)
        return call.original(value)

    return hook


def _remember_schema(call: HookedCall, schema: Any) -> Any:
    told(call.receiver).schema = DataType.fromDDL(schema) if isinstance(schema, str) else schema  # type: ignore[assignment]
    return call.original(schema)


def _remember_option(call: HookedCall, key: str, value: Any) -> Any:
    note(told(call.receiver).options, key, value)
    return call.original(key, value)


def _mounted_option(call: HookedCall, key: str, value: Any) -> Any:
    is_unused = key.lower() == "checkpointlocation" and isinstance(call.receiver, DataFrameReader | DataStreamReader)
    is_path = key.lower() in _PATH_OPTIONS and value is not None and not is_unused
    return call.original(key, call.shim.mounts.resolve(str(value)) if is_path else value)


def _one_by_one(call: HookedCall, **options: Any) -> Any:
    for key, value in options.items():
        call.receiver.option(key, value)
    return call.receiver


def _batch_table(call: HookedCall, name: str) -> Any:
    shim, parts, options = call.shim, as_spark_reads(name), told(call.receiver).options
    if (dataset := shim.read_pipeline_dataset(parts, streaming=False, options=options)) is not None:
        return dataset
    rows, parts = call.original(Rewriter(shim).table(name)), shim.without_live(parts)
    if shim.groups is None or not may_name_a_table(parts) or shim.is_temporary_view(parts):
        return rows
    return as_seen(shim, shim.catalog.current.table(parts), rows, options)


def _stream_table(call: HookedCall, name: str) -> Any:
    shim, parts, options = call.shim, as_spark_reads(name), told(call.receiver).options
    if (dataset := shim.read_pipeline_dataset(parts, streaming=True, options=options)) is not None:
        return dataset
    parts = shim.without_live(parts)
    is_path = len(parts) == 2 and "/" in parts[1]
    if not is_path and not shim.is_temporary_view(parts):
        table = shim.catalog.current.table(parts)
        if shim.layout.has_table(table):
            return as_seen(shim, table, stream_stored_table(shim, table, options), options)
    _note_stream(StreamInput(None))
    return call.original(Rewriter(shim).table(name))


def _file_stream(call: HookedCall, path: str, *args: Any, **kwargs: Any) -> Any:
    _note_stream(StreamInput(None))
    return _files(call, path, *args, **kwargs)


def _load_stream(
    call: HookedCall, path: str | None = None, format: str | None = None, schema: Any = None, **more: Any
) -> Any:
    reader, settings = call.receiver.options(**more), told(call.receiver)
    if format is not None:
        reader.format(format)
    if schema is not None:
        reader.schema(schema)
    format = settings.setting("format", "delta")
    _note_source(format, path, settings.options, streaming=True)
    if format == "cloudfiles":
        return _auto_loader(path or settings.options.get("path"), settings)
    if format == "kafka":
        _note_stream(StreamInput(None))
        if call.shim.topics is not None:
            return kafka.read_topic_folders(call.shim.spark, call.shim.topics, settings.options, streaming=True)
        reader.options(**kafka.for_open_source(settings.options))
        return call.original()
    if (rows := read_stand_in(call.shim.spark, call.shim.topics, format, settings.options, streaming=True)) is not None:
        return rows
    local_path = path and call.shim.mounts.resolve(path)
    is_delta = local_path and format == "delta"
    _note_stream(_delta_input(Path(str(local_path))) if is_delta else StreamInput(None))
    return call.original(local_path if is_delta else _patterns(call, path))


def _auto_loader(path: str | None, settings: Told) -> Any:
    definition = current_definition()
    if definition is None or definition.phase != "dataset function":
        raise PipelineError("The local Auto Loader (cloudFiles) works only inside a pipeline's dataset function.")
    if not path:
        raise PipelineError("Auto Loader needs a path: pass it to load().")
    return definition.auto_loader(path, settings.schema, settings.options)


def _delta_input(folder: Path) -> StreamInput:
    mark = DeltaLog.newest_commit_mark(folder)
    return StreamInput(mark, sum(file.stat().st_size for file in folder.rglob("*.parquet")))


def _note_source(kind: str, path: object, options: Mapping[str, str], *, streaming: bool) -> None:
    if definition := current_definition():
        definition.note_source(
            kind, path if isinstance(path, str) else options.get("path", ""), options, streaming=streaming
        )


def _note_stream(stream: StreamInput) -> None:
    if definition := current_definition():
        definition.note_stream(stream)
