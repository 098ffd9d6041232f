"""What a batch query computes and from what, in terms that stay the same from one process to the next.

Spark has no such text. Its JSON of a plan has every class, literal and type, but no options, no TRY of a cast, and
nothing of a relation. Its printed trees have the first two, but not where a string ends, nor IGNORE NULLS. So both are
taken, and each relation is asked for its files. What is not known to be a function of these has no description.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sdp_meta.local.internals.calls import (
    LEAVES_WITHOUT_ROWS,
    as_java,
    as_python,
    cloned,
    delta_files,
    is_a,
    items_of,
    java_class,
    leaves_of,
    local_path,
    plans_in,
)

_CATALYST = "org.apache.spark.sql.catalyst."
_RELATION = "org.apache.spark.sql.execution.datasources.LogicalRelation"
_UNKNOWABLE = ("CURRENT_LIKE", "PYTHON_UDF", "SCALA_UDF", "VARIABLE_REFERENCE")
# Spark calls these deterministic. The first two may draw random numbers, and the others run a user's code.
_UNREPEATABLE = (".AesEncrypt", ".Sample", ".ScriptTransformation", ".PythonUDTF", ".PythonUDAF")
_WITH_A_LIST_OF_PATTERNS = ("LikeAll", "LikeAny")
_NAMES_A_FILE = re.compile("rowValidationXSDPath|avroSchemaUrl", re.IGNORECASE)
"""Options with which a reader opens a file that the plan does not list."""
# In characters, as printed. The JSON of a longer one may take more time than the query.
_LONGEST_PLAN = 30_000
# What names a thing that an id, or the plan below it, already tells.
_ONLY_NAMES = {"qualifier", "catalogTable", "desc", "dataframeId"}
_OUR_NUMBERS = re.compile(r"(?<=sdp_view_)\d+|(?<=sdp_schema_)\d+")
_MADE_UP = re.compile(
    rf"{_OUR_NUMBERS.pattern}|#\d+|(?<=CommonExpressionId\()\d+|(?<=lambda )\w+|(?<=FileSource\[).*/sdp-meta-\w+(?=\])"
)
"""Those, the ids of columns, the names of lambda variables, and the empty folder that stands in for a stream."""


@dataclass(frozen=True)
class DescribedQuery:
    text: list[object]
    files: list[Path]
    delta_tables: list[Path]


class _Unknowable(Exception):
    pass


def next_expression_id() -> int:
    """Spark numbers the columns of all plans in the order in which it makes them."""
    return int(java_class(_CATALYST + "expressions.NamedExpression").newExprId().id())


def printing_session(spark: SparkSession) -> SparkSession:
    """A copy in which a plan is printed whole."""
    return cloned(spark, {"spark.sql.debug.maxToStringFields": str(2**31 - 1)})


def outline(frame: DataFrame, printing: SparkSession) -> str:
    """Enough to tell whether a query resolves as another did, but not whether it gives the same rows. It is quick."""
    with _active(printing):
        text = _with_own_cte_ids(frame._jdf.queryExecution().analyzed()).treeString()
    return _MADE_UP.sub("", text)


def described(frame: DataFrame, printing: SparkSession, *, built_since: int) -> DescribedQuery | None:
    """None if it is huge, reads the clock, is random, runs a user's code, or reads more than local files and tables.

    A plan does not show the ANSI mode in which each part was built. So it is also None if a part is older than the
    expression id `built_since`, from when on the caller knows the settings.
    """
    query = DescribedQuery([], [], [])
    try:
        with _active(printing):
            plan = _with_own_cte_ids(frame._jdf.queryExecution().analyzed())
            if len(plan.treeString()) > _LONGEST_PLAN:
                return None
            _require_repeatable(plan)
            for leaf in leaves_of(plan):
                _add_input(query, leaf)
            query.text.append(_Renumbering(built_since).of(plan.toJSON()))
            query.text.append(_OUR_NUMBERS.sub("", plan.canonicalized().treeString()))
            query.text.extend(_MADE_UP.sub("", text) for part in plans_in(plan) for text in _expression_trees(part))
            # Text that holds only a time of day is cast to a timestamp of today.
            times = java_class(_CATALYST + "util.DateTimeUtils")
            zone = frame.sparkSession._jsparkSession.sessionState().conf().sessionLocalTimeZone()
            query.text.append(times.currentDate(times.getZoneId(zone)))
    except (_Unknowable, Py4JError, PySparkException):  # Not every plan has JSON. A real fault shows when it runs.
        return None
    return None if _NAMES_A_FILE.search(json.dumps(query.text)) else query


@contextmanager
def _active(spark: SparkSession) -> Iterator[None]:
    """A plan takes its settings from the thread's session."""
    sessions = java_class("org.apache.spark.sql.SparkSession")
    before = sessions.getActiveSession()
    sessions.setActiveSession(spark._jsparkSession)
    try:
        yield
    finally:
        sessions.setActiveSession(before.get()) if before.isDefined() else sessions.clearActiveSession()


def _with_own_cte_ids(plan: Any) -> Any:
    return java_class(_CATALYST + "normalizer.NormalizeCTEIds").apply(plan)


def _expression_trees(plan: Any) -> Iterator[str]:
    """A line for each expression. In the plan's own text, a call of a SQL function hides its body."""
    together, nodes = java_class(_CATALYST + "expressions.CreateArray"), [plan]
    while nodes:
        yield together((node := nodes.pop()).expressions(), False).treeString()
        nodes += items_of(node.children())


def _require_repeatable(plan: Any) -> None:
    patterns = java_class(_CATALYST + "trees.TreePattern")
    inlining, dating = (
        java_class(f"{_CATALYST}optimizer.{rule}") for rule in ("ReplaceExpressions", "SpecialDatetimeValues")
    )
    for part in plans_in(plan):
        if not part.deterministic() or any(part.containsPattern(getattr(patterns, name)()) for name in _UNKNOWABLE):
            raise _Unknowable
        # CAST('now' AS TIMESTAMP) reads the clock too.
        inlined = inlining.apply(part)
        if not dating.apply(inlined).fastEquals(inlined):
            raise _Unknowable


def _add_input(query: DescribedQuery, leaf: Any) -> None:
    kind = leaf.nodeName()
    if kind in LEAVES_WITHOUT_ROWS or (kind == "LocalRelation" and leaf.data().isEmpty()):
        return
    if kind != "LogicalRelation" or not is_a(relation := leaf.relation(), "HadoopFsRelation"):
        raise _Unknowable
    if (table := delta_files(leaf)) is not None and not table.isTimeTravelQuery():
        query.delta_tables.append(folder := _local(table.path().toUri().toString()))
        query.text.append(str(folder))
    elif is_a(location := relation.location(), "InMemoryFileIndex"):
        files = as_python(location.inputFiles())
        query.files.extend(map(_local, files))
        # Spark reads as much of a file as there was when it listed it.
        query.text.extend([sorted(files), location.sizeInBytes()])
    else:
        raise _Unknowable
    options = as_python(as_java(relation.options()))
    schemas = relation.dataSchema().json(), relation.partitionSchema().json()
    query.text.extend([relation.fileFormat().getClass().getName(), options, schemas])


def _local(address: str) -> Path:
    if (path := local_path(address)) is None:
        raise _Unknowable
    return path


class _Renumbering:
    """A plan's JSON with its ids counted from 0, and without the names that the session made up."""

    def __init__(self, lowest_id: int) -> None:
        self._lowest_id = lowest_id
        self._ids: dict[int, int] = {}

    def of(self, text: str) -> object:
        return json.loads(text, object_hook=self._node)

    def _node(self, node: dict[str, Any]) -> object:
        if "jvmId" in node and "product-class" in node:
            if node["id"] < self._lowest_id:
                raise _Unknowable
            return self._ids.setdefault(node["id"], len(self._ids))
        if "num-children" not in node:
            return node
        kind = node["class"]
        # The text of a list does not tell ['a, b'] from ['a', 'b'].
        is_nested = kind.endswith(".Literal") and isinstance(node["dataType"], dict) and node["value"] is not None
        is_vague = is_nested or kind.endswith(_WITH_A_LIST_OF_PATTERNS)
        if is_vague or kind.endswith(_UNREPEATABLE) or not kind.startswith((_CATALYST, _RELATION)):
            raise _Unknowable
        if kind.endswith(".NamedLambdaVariable"):
            del node["name"]
        elif kind.endswith(".SubqueryAlias"):
            node["identifier"] = _OUR_NUMBERS.sub("", json.dumps(node["identifier"]))
        return {key: value for key, value in node.items() if key not in _ONLY_NAMES}
