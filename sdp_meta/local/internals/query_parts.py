"""What Spark's grammar and its analyser say of a statement that is meant only to read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sdp_meta.local.internals.calls import LEAVES_WITHOUT_ROWS, delta_files, is_a, java, leaves_of, local_path
from sdp_meta.local.internals.grammar import ParseTree, rule_of

_PLAIN_RELATIONS = ("TableName", "AliasedQuery", "AliasedRelation", "InlineTableDefault2", "TableValuedFunction")
_CLAUSES = {"transformClause": "TRANSFORM ... USING", "optionsClause": "a reader's options"}
_WITH_GENERATORS = ("generator_funcs", "json_funcs", "variant_funcs")
_LEAVES_WITHOUT_FILES = ("LocalRelation", "LogicalRDD", *LEAVES_WITHOUT_ROWS)


def beyond_a_query(spark: SparkSession, sql: str) -> str | None:
    """What makes the text more than one query whose names are all written out. A syntax error raises."""
    tree = ParseTree(sql)
    if tree.has_errors:
        spark._jsparkSession.sessionState().sqlParser().parsePlan(sql)
        return "this statement"  # One of Delta's own.
    if tree.find("singleCompoundStatement"):
        return "a script"
    if [rule_of(node) for node in tree.find("statement")] != ["StatementDefault"]:
        return "this statement"
    found = [tree.text(node) for node in tree.find("relationPrimary") if rule_of(node) not in _PLAIN_RELATIONS]
    found += [words for rule, words in _CLAUSES.items() if tree.find(rule)]
    # The word alone may name a column.
    found += ["IDENTIFIER()" for word in tree.find("IDENTIFIER_KW") if word.getParent().getChildCount() > 1]
    # The grammar does not take this name for a function's.
    lateral = (tree.text(node) for node in tree.find("lateralView/qualifiedName"))
    found += [f"LATERAL VIEW {name}" for name in lateral if built_in_group(spark, name) not in _WITH_GENERATORS]
    return next(iter(found), None)


def built_in_group(spark: SparkSession, function: str) -> str | None:
    """Where Spark's manual lists it, such as `string_funcs`. None if it is not built in."""
    catalyst = java().org.apache.spark.sql.catalyst
    for registry in (catalyst.analysis.FunctionRegistry, catalyst.analysis.TableFunctionRegistry):
        if (info := registry.builtin().lookupFunction(catalyst.FunctionIdentifier(function))).isDefined():
            return str(info.get().getGroup())
    return None


def origins_of(frame: DataFrame) -> Iterator[Path | None]:
    """The paths that it reads, also through views and in subqueries. None stands for a source that is no local file."""
    for leaf in leaves_of(frame._jdf.queryExecution().analyzed()):
        if leaf.nodeName() not in _LEAVES_WITHOUT_FILES:
            addresses = _addresses(leaf)
            yield from [None] if addresses is None else map(local_path, addresses)


def _addresses(leaf: Any) -> list[str] | None:
    """Of a Delta table only the folder, since listing its files is a job."""
    if (files := delta_files(leaf)) is not None:
        return [files.path().toUri().toString()]
    if leaf.nodeName() != "LogicalRelation":
        return None
    if is_a(relation := leaf.relation(), "DeltaCDFRelation"):
        return [relation.snapshotWithSchemaMode().snapshot().deltaLog().dataPath().toUri().toString()]
    return list(relation.inputFiles()) if is_a(relation, "HadoopFsRelation") else None
