"""Ten small streaming tables from one pipeline file: `sdp-meta run`, cold and watching, and `spark-pipelines run`."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.dataset
import pyspark
import yaml

from benchmarks.measuring import REPEATS, Figure, race, seconds

FEEDS = range(5)
PIPELINE = """
from pyspark import pipelines as dp
from pyspark.sql import SparkSession

spark = SparkSession.active()


def declare(n):
    @dp.table(name=f"bronze_{n}")
    def bronze():
        return spark.readStream.schema("id INT, amount INT").json(f"ROOT/in/{n}")

    @dp.table(name=f"silver_{n}")
    def silver():
        return spark.readStream.table(f"bronze_{n}").where("amount > 10").selectExpr("id", "amount * 2 AS doubled")


for n in range(5):
    declare(n)
"""
OURS = [sys.executable, "-m", "sdp_meta", "run", "pipeline.py"]
_LOOPBACK = ("spark.driver.host", "spark.driver.bindAddress", "spark.connect.grpc.binding.address")
PEER = ["spark-pipelines", *(f"--conf={key}=127.0.0.1" for key in _LOOPBACK), "--conf=spark.ui.enabled=false", "run"]
_PEER_ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(Path(pyspark.__file__).parent)}


def _land(root: Path, feed: int, name: str) -> None:
    (root / f"in/{feed}").mkdir(parents=True, exist_ok=True)
    (root / f"in/{feed}/{name}.json").write_text("\n".join(json.dumps({"id": n, "amount": n}) for n in range(100)))


def _project(root: Path) -> None:
    for feed in FEEDS:
        _land(root, feed, "first")
    (root / "pipeline.py").write_text(PIPELINE.replace("ROOT", str(root)))
    spec = {"name": "bench", "storage": (root / "checkpoints").as_uri()}
    spec |= {
        "libraries": [{"glob": {"include": "pipeline.py"}}],
        "configuration": {"spark.sql.shuffle.partitions": "2"},
    }
    (root / "spark-pipeline.yml").write_text(yaml.safe_dump(spec))


def _silver(tables: Path) -> list[list[int]]:
    """Both sides only append, so a table's rows are those of its Parquet files."""
    columns = (pyarrow.dataset.dataset(tables / f"silver_{n}").to_table()["doubled"] for n in FEEDS)
    return [sorted(column.to_pylist()) for column in columns]


def _cold_run(command: list[str], tables: str) -> tuple[float, object]:
    with TemporaryDirectory() as folder:
        _project(Path(folder))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | _PEER_ENVIRONMENT}
        return seconds(lambda: subprocess.run(command, cwd=folder, check=True, **quiet)), _silver(Path(folder, tables))


def _watching() -> tuple[float, float]:
    """The median times from a new file, and from an edit, to the end of the next update."""
    with TemporaryDirectory() as folder:
        _project(root := Path(folder))
        code = root / "pipeline.py"
        process = subprocess.Popen([*OURS, "--watch"], cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

        def until_idle(_: object = None) -> None:
            while not (line := process.stderr.readline()).startswith(b"Watching"):
                assert line and not line.startswith((b"Error", b"failed")), line

        try:
            until_idle()
            files = [seconds(lambda n=n: until_idle(_land(root, 0, str(n)))) for n in range(REPEATS)]
            edits = [
                seconds(
                    lambda n=n: until_idle(code.write_text(code.read_text().replace('"id", ', f'"id", "1 AS c{n}", ')))
                )
                for n in range(REPEATS)
            ]
        finally:
            process.terminate()
            process.wait()
        assert len(_silver(root / "warehouse/main/default")[0]) == 89 * (1 + REPEATS)
    return median(files), median(edits)


def cold() -> Iterator[Figure]:
    _cold_run(OURS, "warehouse/main/default")  # The jars and the class archive are made once per machine.
    times = race(
        {"ours": lambda: _cold_run(OURS, "warehouse/main/default"), "peer": lambda: _cold_run(PEER, "spark-warehouse")}
    )
    yield Figure("Cold run, 10 streaming tables", times["ours"], "spark-pipelines", times["peer"], at_least=2)
    for change, taken in zip(("one new file", "one edit"), _watching(), strict=True):
        yield Figure(f"The same under --watch, {change}", taken, "spark-pipelines", times["peer"], at_least=10)
