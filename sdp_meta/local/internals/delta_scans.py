"""A query with plain Parquet files in the place of Delta tables."""

from collections.abc import Callable, Sequence
from typing import Any

from pyspark.sql import DataFrame

from sdp_meta.local.internals.calls import as_java, as_python, delta_files, items_of, java, java_class, leaves_of

FilesOf = Callable[[str, str], Sequence[str] | None]
"""Given a table's address, and its schema as the query knows it: the paths to read, or None to leave it to Delta."""
_DEEPEST = 50


def with_files_for_tables(frame: DataFrame, files_of: FilesOf) -> DataFrame:
    """The frame itself if no table is replaced. Those in a subquery, or deep in a plan, never are."""
    session, plan = frame.sparkSession._jsparkSession, frame._jdf.logicalPlan()
    # Spark finds cached rows by their plan.
    if not any(map(delta_files, leaves_of(plan))) or not session.sharedState().cacheManager().isEmpty():
        return frame

    def rebuilt(node: Any, depth: int) -> Any:
        """None if nothing below it changes."""
        if depth > _DEEPEST:
            return None
        if not (children := list(items_of(node.children()))):
            return _as_parquet(session, node, files_of)
        new = [rebuilt(child, depth + 1) for child in children]
        merged = [child if each is None else each for child, each in zip(children, new, strict=True)]
        return node.withNewChildren(java().PythonUtils.toSeq(merged)) if any(new) else None

    if (plan := rebuilt(plan, 0)) is None:
        return frame
    return DataFrame(java_class("org.apache.spark.sql.classic.Dataset").ofRows(session, plan), frame.sparkSession)


def _as_parquet(session: Any, leaf: Any, files_of: FilesOf) -> Any:
    if (table := delta_files(leaf)) is None or table.isTimeTravelQuery():
        return None
    relation = leaf.relation()
    schema = relation.dataSchema()
    # A further column is `_metadata`, which Delta fills from its log.
    if leaf.output().size() != schema.size() or as_python(as_java(relation.options())).keys() - {"path"}:
        return None
    if (files := files_of(table.path().toUri().toString(), table.metadata().schemaString())) is None:
        return None
    rows = session.read().schema(schema).parquet(java().PythonUtils.toSeq(list(files)))
    parquet = rows.logicalPlan().collectLeaves().head()
    return parquet.copy(parquet.relation(), leaf.output(), parquet.catalogTable(), False, parquet.stream())
