"""Run a user's SQL statement or script against the warehouse's catalog."""

import re
import shutil
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from sdp_meta.local.session import refusals
from sdp_meta.local.session.definition import defining
from sdp_meta.local.session.references import Reference, code_only, find_references
from sdp_meta.local.session.rewriting import DEFINING_RULES, DROPPING_RULES, Rewriter, is_temporary
from sdp_meta.local.session.routines import Routine
from sdp_meta.local.table_name import Namespace
from sdp_meta.names import split_name, sql_string

if TYPE_CHECKING:
    from sdp_meta.local.session.shim import SessionShim

_USE_CATALOG = re.compile(r"\s*(?:USE|SET)\s+CATALOG\s+([^\s;]+)[\s;]*", re.IGNORECASE)
_SHOW_CATALOGS = re.compile(r"\s*SHOW\s+CATALOGS[\s;]*", re.IGNORECASE)
_SHOW_SCHEMAS = re.compile(r"\s*SHOW\s+(?:SCHEMAS|DATABASES)(?:\s+(?:IN|FROM)\s+([^\s;]+))?[\s;]*", re.IGNORECASE)
_PRINTS_NAMES = re.compile(r"\s*(SHOW|DESC|DESCRIBE|EXPLAIN)\s+(?!HISTORY\s)", re.IGNORECASE)
_REJECTED = re.compile(r"PARSE_SYNTAX_ERROR|UNSUPPORTED|_LEGACY_ERROR|Operation not allowed|not support", re.IGNORECASE)


def run_statement(shim: "SessionShim", sql: str, execute: Callable[[str], DataFrame]) -> DataFrame:
    code = code_only(sql)
    references = find_references(shim.spark, sql)
    changes_data = any(refusals.DATA_CHANGING_RULES.fullmatch(reference.rule) for reference in references)
    refusals.refuse_commands_in_definitions(code, changes_data=changes_data)
    if (answer := _about_catalogs(shim, code)) is not None:
        return execute(answer)
    rewritten = Rewriter(shim, shim.catalog.current).statement(sql, references)
    try:
        result = execute(rewritten)
    except PySparkException as error:
        _keep_catalog_changes(shim, sql, references, succeeded=False)
        if _REJECTED.search(str(error)) and (explained := refusals.databricks_only_error(code)):
            raise explained from error
        raise
    _keep_catalog_changes(shim, sql, references, succeeded=True)
    return _with_users_names(shim, result) if _PRINTS_NAMES.match(code) else result


def _about_catalogs(shim: "SessionShim", code: str) -> str | None:
    """A query that answers a statement about catalogs, of which Spark knows nothing."""
    if use := _USE_CATALOG.fullmatch(code):
        _use(shim, Namespace(split_name(use[1])[0], "default"), create=True)
        return "SELECT 1 AS result WHERE false"
    if _SHOW_CATALOGS.fullmatch(code):
        return _listing("catalog", sorted({namespace.catalog for namespace in shim.catalog.layout.namespaces()}))
    if show := _SHOW_SCHEMAS.fullmatch(code):
        catalog = split_name(show[1])[0].lower() if show[1] else shim.catalog.current.catalog
        return _listing("databaseName", [n.schema for n in shim.catalog.layout.namespaces() if n.catalog == catalog])
    return None


def _listing(column: str, values: Sequence[str]) -> str:
    return f"SELECT explode(CAST(array({', '.join(map(sql_string, values))}) AS array<string>)) AS {column}"


def _use(shim: "SessionShim", namespace: Namespace, *, create: bool = False) -> None:
    refusals.refuse_in(("dataset function",), "USE", "it changes the session, which all flows share.")
    if create:
        shim.catalog.layout.schema(namespace).mkdir(parents=True, exist_ok=True)
    shim.catalog.use(namespace)


def _keep_catalog_changes(shim: "SessionShim", sql: str, references: list[Reference], *, succeeded: bool) -> None:
    """Store what happened to views and functions. A script may have failed part-way, so Spark's catalog decides."""
    catalog, routines = shim.catalog, shim.routines
    for reference, following in zip(references, [*references[1:], None], strict=False):
        if reference.rule in ("Use", "UseNamespace") and succeeded:
            _use(shim, catalog.current.namespace(reference.parts))
        elif reference.rule == "DropNamespace":
            namespace = catalog.current.namespace(reference.parts)
            if not catalog.layout.schema(namespace).is_dir():
                shutil.rmtree(catalog.layout.definitions(namespace), ignore_errors=True)
        elif reference.rule in DEFINING_RULES + DROPPING_RULES and not is_temporary(sql, reference):
            _keep_routine(shim, sql, reference, succeeded=succeeded)
        elif reference.rule == "RenameTable" and following and succeeded:
            old_name = catalog.current.table(reference.parts)
            if view := routines.get("view", old_name):
                routines.put("view", catalog.current.table(following.parts), view)
                routines.remove("view", old_name)


def _keep_routine(shim: "SessionShim", sql: str, reference: Reference, *, succeeded: bool) -> None:
    kind = "function" if reference.kind == "function" else "view"
    current = shim.catalog.current
    name = current.table(reference.parts)
    if not shim.catalog.holds(kind, name):
        shim.routines.remove(kind, name)
    elif reference.rule in DEFINING_RULES and not shim.catalog.layout.has_table(name):
        only_if_new = re.search(r"\bEXISTS\s+$", code_only(sql)[: reference.start], re.IGNORECASE) or not succeeded
        if not (only_if_new and shim.routines.get(kind, name)):
            body = sql[reference.stop : reference.rule_stop]
            shim.routines.put(kind, name, Routine(body, current.catalog, current.schema))


def _with_users_names(shim: "SessionShim", result: DataFrame) -> DataFrame:
    """SHOW and DESCRIBE give a few rows of text, in which Spark prints its own names."""
    with defining(None):
        rows = [tuple(row) for row in result.collect()]
    is_text = [isinstance(field.dataType, StringType) for field in result.schema]
    readable = [
        tuple(shim.catalog.readable(cell) if text and cell else cell for cell, text in zip(row, is_text, strict=True))
        for row in rows
    ]
    return result if readable == rows else shim.spark.createDataFrame(readable, result.schema)
