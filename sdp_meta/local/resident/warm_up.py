"""A new JVM's first borrower. It does a little of all that commands do, so that they find it loaded and compiled."""

import os
import tempfile
from pathlib import Path

from sdp_meta.local import Warehouse, pipeline_files

_ROUNDS = 2
_PIPELINE = """
import dlt
from pyspark.sql import functions as F


def landed(kind):
    reader = spark.readStream.format("cloudFiles").option("cloudFiles.format", kind).option("header", "true")
    reader = reader.option("rescuedDataColumn", "_rescued_data").schema("id BIGINT, name STRING, at TIMESTAMP")
    return reader.load(f"in/{kind}")


dlt.create_streaming_table("bronze", expect_all_or_drop={"has_id": "id IS NOT NULL"})
dlt.append_flow(target="bronze", name="csv")(lambda: landed("csv"))
dlt.append_flow(target="bronze", name="json")(lambda: landed("json"))
dlt.view(lambda: spark.readStream.table("bronze").withColumn("name", F.lower(F.trim("name"))), name="changes")
dlt.create_streaming_table("silver")
dlt.create_auto_cdc_flow("silver", "changes", keys=["id"], sequence_by="at", stored_as_scd_type=2)
dlt.table(lambda: spark.sql("SELECT name, count(*) AS n FROM silver WHERE __END_AT IS NULL GROUP BY name"), name="gold")
"""
_STATEMENTS = (
    "CREATE TABLE IF NOT EXISTS names (id BIGINT, name STRING)",
    "INSERT INTO names VALUES (1, 'a')",
    "SELECT count(*) FROM names JOIN silver USING (id)",
    "SELECT to_json(struct(*)), cast(n AS STRING) FROM gold LIMIT 51",
)


def warm_up(folder: Path) -> None:
    (pipeline := folder / "pipeline.py").write_text(_PIPELINE)
    for day in range(1, _ROUNDS + 1):
        files = {
            "csv": f"id,name,at\n1,A,2025-01-0{day}T08:00:00Z\n",
            "json": f'{{"id": 2, "name": "B", "at": "2025-01-0{day}T08:00:00Z"}}\n',
        }
        for kind, text in files.items():
            (folder / "in" / kind).mkdir(parents=True, exist_ok=True)
            (folder / "in" / kind / f"{day}.{kind}").write_text(text)
        with Warehouse(folder / "warehouse") as warehouse:
            if not (update := warehouse.update(pipeline_files([pipeline]))).ok:
                raise SystemExit("\n".join(str(flow.error) for flow in update.flows if flow.error))
            for statement in _STATEMENTS:
                warehouse.spark.sql(statement).collect()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="sdp-meta-") as scratch:
        os.chdir(scratch)  # Its relative paths also prove that this Java can be given a working folder.
        warm_up(Path(scratch))
