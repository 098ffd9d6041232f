"""One warm test: bronze with a rule, SCD 2 silver, two updates. Ours, and the same by hand on tuned delta-spark."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.measuring import Figure, race
from sdp_meta.local import plain_session
from sdp_meta.local.jvm import tune_for_small_data
from sdp_meta.testing import LocalPipeline

SCHEMA = "id INT, v STRING, seq INT"
UPDATES = [
    [{"id": 1, "v": "a", "seq": 1}, {"id": 2, "v": "x", "seq": 1}, {"id": None, "v": "bad", "seq": 1}],
    [{"id": 1, "v": "b", "seq": 2}, {"id": 3, "v": "y", "seq": 2}],
]
ENTRY = {
    "data_flow_id": "1",
    "data_flow_group": "all",
    "source_format": "cloudFiles",
    "source_details": {"source_path": "/Volumes/main/raw/in", "source_schema": SCHEMA},
    "bronze_reader_options": {"cloudFiles.format": "json"},
    "bronze_database": "bronze",
    "bronze_table": "events",
    "bronze_data_quality_expectations": {"expect_or_drop": {"has_id": "id IS NOT NULL"}},
    "silver_database": "silver",
    "silver_table": "history",
    "silver_cdc_apply_changes": {"keys": ["id"], "sequence_by": "seq", "scd_type": 2, "except_column_list": ["seq"]},
}
_MERGE = """MERGE INTO delta.`{silver}` t USING (
        SELECT id AS merge_key, * FROM changes UNION ALL
        SELECT NULL, c.* FROM changes c JOIN delta.`{silver}` o ON c.id = o.id AND o.__END_AT IS NULL AND c.v != o.v
    ) s ON t.id = s.merge_key AND t.__END_AT IS NULL
    WHEN MATCHED AND t.v != s.v THEN UPDATE SET __END_AT = s.seq
    WHEN NOT MATCHED THEN INSERT (id, v, __START_AT, __END_AT) VALUES (s.id, s.v, s.seq, NULL)"""


def _ours(root: Path) -> list[tuple]:
    (root / "onboarding.json").write_text(json.dumps([ENTRY]))
    with LocalPipeline(root / "onboarding.json", folder=root, project=root) as pipeline:
        for rows in UPDATES:
            pipeline.land("events", rows)
            pipeline.run()
        return [tuple(row.values()) for row in pipeline.rows("history")]


def _by_hand(root: Path) -> list[tuple]:
    spark, (source, bronze, silver) = plain_session(), (root / name for name in ("in", "bronze", "silver"))
    spark.conf.set("spark.sql.shuffle.partitions", "1")
    spark.sql(f"CREATE TABLE delta.`{silver}` (id INT, v STRING, __START_AT INT, __END_AT INT) USING delta")
    source.mkdir()

    def merge(batch, _: int) -> None:
        batch.createOrReplaceTempView("changes")
        batch.sparkSession.sql(_MERGE.format(silver=silver))

    def writer(stream, name: str):
        return stream.writeStream.trigger(availableNow=True).option("checkpointLocation", str(root / f"{name}.offsets"))

    for number, rows in enumerate(UPDATES):
        (source / f"{number}.json").write_text("\n".join(map(json.dumps, rows)))
        events = spark.readStream.schema(SCHEMA).json(str(source)).where("id IS NOT NULL")
        writer(events, "bronze").start(str(bronze), "delta").awaitTermination()
        writer(spark.readStream.load(str(bronze), "delta"), "silver").foreachBatch(merge).start().awaitTermination()
    return [tuple(row) for row in spark.read.load(str(silver), "delta").collect()]


def _timed(steps) -> tuple[float, object]:
    with TemporaryDirectory() as folder:
        started = perf_counter()
        rows = steps(Path(folder))
        return perf_counter() - started, sorted(rows, key=repr)


def scenario() -> Iterator[Figure]:
    tune_for_small_data()
    for warm_up in (_ours, _by_hand) * 2:
        _timed(warm_up)
    times = race({"ours": lambda: _timed(_ours), "hand": lambda: _timed(_by_hand)})
    yield Figure("A warm test scenario", times["ours"], "by hand on delta-spark", times["hand"], at_least=3)
