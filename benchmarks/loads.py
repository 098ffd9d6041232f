"""Direct loads into a table of a million rows: ours, sparksneeze and Delta by hand, on one Spark."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from pyspark.sql import DataFrame, SparkSession

import sdp_meta
from benchmarks import data
from benchmarks.measuring import Figure, race, seconds
from sdp_meta import strategies
from sdp_meta.local import plain_session
from sdp_meta.local.internals.gateway import activate

ROWS, _WARM_UP_ROWS = 1_000_000, 50_000
_OF_A_MERGE = 1.15
_DELETION_VECTORS = "spark.databricks.delta.properties.defaults.enableDeletionVectors"
Load = Callable[[str, DataFrame, str], object]


def _ours(kind: str, source: DataFrame, path: str) -> None:
    sdp_meta.load(source, path, getattr(strategies, kind)(**({} if kind == "Append" else {"key": "id"})))


def _sparksneeze(kind: str, source: DataFrame, path: str) -> None:
    from sparksneeze import sparksneeze, strategy

    logging.disable(logging.WARNING)
    chosen = getattr(strategy, kind)(**({} if kind == "Append" else {"key": "id"}))
    result = sparksneeze(source, path, chosen).run(source.sparkSession)
    assert result.success, result.message


def _by_hand(kind: str, source: DataFrame, path: str) -> None:
    spark, table = source.sparkSession, f"delta.`{path}`"
    if kind == "Historize":
        stamps = ("current_timestamp() AS valid_from", "timestamp(NULL) AS valid_to", "true AS _META_active")
        source = source.selectExpr("*", f"xxhash64({', '.join(source.columns[1:])}) AS row_hash", *stamps)
    if kind == "Append" or not Path(path).exists():
        source.write.format("delta").mode("append").save(path)
        return
    source.createOrReplaceTempView("source")
    if kind == "Upsert":
        spark.sql(f"""MERGE INTO {table} t USING source s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
        return
    close = "UPDATE SET _META_active = false, valid_to = current_timestamp()"
    spark.sql(f"""MERGE INTO {table} t USING (
            SELECT id AS merge_key, * FROM source UNION ALL
            SELECT NULL, s.* FROM source s JOIN {table} o ON s.id = o.id AND o._META_active AND s.row_hash != o.row_hash
        ) s ON t.id = s.merge_key AND t._META_active
        WHEN MATCHED AND t.row_hash != s.row_hash THEN {close}
        WHEN NOT MATCHED THEN INSERT *
        WHEN NOT MATCHED BY SOURCE AND t._META_active THEN {close}""")


def _second_load(load: Callable[[DataFrame, str], object], first: Path, source: DataFrame) -> tuple[float, object]:
    """Into a copy of the first load's table. The result is all its rows and its current ones, hashed."""
    path = shutil.copytree(first, first.with_name(uuid4().hex))
    taken = seconds(lambda: load(source, str(path)))
    table = source.sparkSession.read.load(str(path), "delta")
    current = table.where("_META_active") if "_META_active" in table.columns else table
    result = data.digest(table, source.columns), data.digest(current, source.columns)
    source.sparkSession.catalog.clearCache()
    shutil.rmtree(path)
    return taken, result


def _contenders(
    spark: SparkSession, kind: str, loads: Mapping[str, Load], folder: Path, rows: int
) -> dict[str, Callable[[], tuple[float, object]]]:
    old, new = (
        data.stored(data.before(spark, rows), folder / "old"),
        data.stored(data.after(spark, rows), folder / "new"),
    )
    for name, load in loads.items():
        load(kind, old, str(folder / name))
    return {name: partial(_second_load, partial(load, kind), folder / name, new) for name, load in loads.items()}


def _times(kind: str, loads: Mapping[str, Load], *, deletion_vectors: bool = False) -> dict[str, float]:
    activate(spark := plain_session())
    if deletion_vectors:
        spark.conf.set(_DELETION_VECTORS, "true")
    with TemporaryDirectory() as folder:
        for warm_up in _contenders(spark, kind, loads, Path(folder, "small"), _WARM_UP_ROWS).values():
            warm_up()
        contenders = _contenders(spark, kind, loads, Path(folder, "large"), ROWS)
        for name in loads:
            detail = spark.sql(f"DESCRIBE DETAIL delta.`{Path(folder, 'large', name)}`").collect()[0]
            assert ("deletionVectors" in detail["tableFeatures"]) == deletion_vectors, name
        return race(contenders)


def _figures(kind: str, by_hand: str, at_least: float, at_most: float | None = None) -> Iterator[Figure]:
    times = _times(kind, {"ours": _ours, "sparksneeze": _sparksneeze, "hand": _by_hand})
    work = f"{kind}, 1M rows by 11 columns"
    yield Figure(work, times["ours"], "sparksneeze", times["sparksneeze"], at_least=at_least)
    yield Figure(work, times["ours"], by_hand, times["hand"], at_most=at_most)


def _keyed_figures(kind: str, at_least: float) -> Iterator[Figure]:
    yield from _figures(kind, "one MERGE", at_least, _OF_A_MERGE)
    times = _times(kind, {"ours": _ours, "hand": _by_hand}, deletion_vectors=True)
    yield Figure(f"{kind}, with deletion vectors", times["ours"], "one MERGE", times["hand"], at_most=_OF_A_MERGE)


historize = partial(_keyed_figures, "Historize", 2.5)
upsert = partial(_keyed_figures, "Upsert", 2)
append = partial(_figures, "Append", "a bare append", 3)
