"""A query from someone who may read the warehouse's tables, and do nothing else.

Spark runs a command as soon as it is given one, and opens a path while it analyses. So the text is judged first, by
Spark's grammar: one query, of tables that the warehouse has, and of functions that only compute. A stored view may
still lead anywhere, so the analysed plan is judged too, before a row is read.
"""

from collections.abc import Callable
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.local.internals.grammar import Reference, find_references
from sdp_meta.local.internals.query_parts import beyond_a_query, built_in_group, origins_of
from sdp_meta.local.layout import may_name_a_table, read_json
from sdp_meta.local.session.platform_calls import MEMBERSHIP
from sdp_meta.local.session.shim import SessionShim, shim_of
from sdp_meta.sql.literals import as_written
from sdp_meta.sql.names import as_short_as, fits, quote, split_name
from sdp_meta.sql.reader_calls import arguments_of, literal_in
from sdp_meta.sql.relations import PATH_FORMATS

CheckPath = Callable[[Path], object]
_NO_LOCAL_FILES = "A table or view in this query reads something other than local files. `sdp-meta sql` runs it."
# The other groups have functions that call Java, or that take a schema from a file or an address.
_COMPUTING_GROUPS = frozenset(
    f"{group}_funcs"
    for group in (
        *("agg", "array", "bitwise", "collection", "conditional", "conversion", "csv", "datetime", "generator", "hash"),
        *("json", "lambda", "map", "math", "predicate", "sketch", "st", "string", "struct", "url", "variant", "vector"),
        "window",
    )
)
_COMPUTING_FUNCTIONS = frozenset(
    (
        *("range", "typeof", "uuid", "version", "assert_true", "raise_error", "monotonically_increasing_id"),
        *("aes_encrypt", "aes_decrypt", "try_aes_decrypt", "input_file_name", "current_catalog", "current_schema"),
        *("current_database", "current_user", "session_user", "user", "xpath"),
        *(f"xpath_{kind}" for kind in ("string", "boolean", "short", "int", "long", "float", "double", "number")),
        *("iff", "getdate", "charindex", "event_log", *MEMBERSHIP),  # The shim's.
    )
)


def read_only_query(spark: SparkSession, sql: str, *, check_path: CheckPath) -> DataFrame:
    """`spark` is a warehouse's session. `check_path` raises for a file or folder that may not be read."""
    shim, sql = shim_of(spark), as_written(sql)
    assert shim is not None
    if excess := beyond_a_query(spark, sql):
        raise SdpMetaError(f"Only one query that reads tables is allowed here, not {excess}. `sdp-meta sql` runs it.")
    for reference in find_references(sql):
        if reference.kind in ("function", "table function"):
            _check_call(shim, sql, reference, check_path)
        elif reference.kind != "json path":
            _check_table(shim, reference.parts, check_path)
    frame = spark.sql(sql)
    for path in origins_of(frame):
        if path is None:
            raise SdpMetaError(_NO_LOCAL_FILES)
        check_path(path)
    return frame


def _check_table(shim: SessionShim, parts: tuple[str, ...], check_path: CheckPath) -> None:
    if not may_name_a_table(parts):
        raise SdpMetaError(f"Only tables may be read here, and {quote(*parts)} is no table's name.")
    name = shim.catalog.current.table(parts)
    external = shim.layout.definition("table", name)
    if external.is_file() and read_json(external)["provider"].lower() not in PATH_FORMATS:
        raise SdpMetaError(_NO_LOCAL_FILES)  # Its analysis would already connect.
    if shim.layout.has_table(name) or external.is_file():
        check_path(shim.catalog.location(name))
    elif not (shim.routines.get("view", name) or shim.is_event_log(parts) or name.parts[1] == "information_schema"):
        written, known = ".".join(parts), [str(table) for table in shim.layout.tables()]
        namesakes = [f" Did you mean '{table}'?" for table in known if fits(table, name.table)]
        hint = namesakes[0] if namesakes else did_you_mean(written, (as_short_as(written, table) for table in known))
        raise SdpMetaError(f"The warehouse has no table {name}.{hint} information_schema.tables lists them.")


def _check_call(shim: SessionShim, sql: str, call: Reference, check_path: CheckPath) -> None:
    name = ".".join(call.parts).lower()
    if name == "table_changes" and call.kind == "table function":
        positional, _ = arguments_of(sql[call.start : call.rule_stop])
        if (table := literal_in(positional[0]) if positional else None) is None:
            raise SdpMetaError("Give table_changes() its table's name as one plain literal.")
        _check_table(shim, split_name(table), check_path)
    elif name not in _COMPUTING_FUNCTIONS and (group := built_in_group(shim.spark, name)) not in _COMPUTING_GROUPS:
        is_stored = may_name_a_table(call.parts) and shim.routines.get(
            "function", shim.catalog.current.table(call.parts)
        )
        # A built-in function goes before a stored one of the same name.
        if group is not None or not is_stored:
            raise SdpMetaError(
                f"{name}() is not allowed here: it is neither a function of the warehouse, nor one of Spark's that "
                "only computes."
            )
