"""Nothing lost, nothing doubled. Copy k of each kind of table fails at the kth file that its update publishes."""

import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest

from sdp_meta import SdpMetaError
from sdp_meta.local import Warehouse, pipeline_files
from tests.local.pipelines import json_stream, land, rows, succeeded

SCHEMA = "id INT, v STRING, seq INT"
BOUNDARIES = {"append": 7, "cdc": 7, "snapshots": 3, "view": 4}
TABLES = [f"{kind}_{k}" for kind, count in BOUNDARIES.items() for k in range(count + 1)]


class Faults:
    """Every durable step of the shim is an `os.replace` or an `os.link`. Copy 0 is left alone."""

    def __init__(self, monkeypatch):
        self.armed, self.seen = False, Counter()
        for name in ("replace", "link"):
            monkeypatch.setattr(os, name, self._failing(getattr(os, name)))

    def _failing(self, publish):
        def publish_or_fail(draft, file):
            if self.armed and (table := re.search(r"/main/default/(\w+_(\d))/", str(file))):
                self.seen[table[1]] += 1
                if self.seen[table[1]] == int(table[2]):
                    raise OSError("the power went")
            publish(draft, file)

        return publish_or_fail


def test_a_fault_at_every_commit_boundary_changes_no_result(warehouse, tmp_path, monkeypatch):
    source, faults = tmp_path / "in", Faults(monkeypatch)

    def declare(spark):
        import dlt

        def next_snapshot(last):
            file = source / f"{(last or 0) + 1}.json"
            return (spark.read.schema(SCHEMA).json(str(file)), int(file.stem)) if file.exists() else None

        dlt.view(lambda: json_stream(spark, source, SCHEMA), name="events")
        for name in TABLES:
            if name.startswith("append"):
                dlt.table(lambda: dlt.read_stream("events"), name=name)
            elif name.startswith("view"):
                dlt.table(lambda: spark.read.schema(SCHEMA).json(str(source)), name=name)
            elif name.startswith("cdc"):
                dlt.create_streaming_table(name)
                dlt.apply_changes(name, "events", ["id"], "seq", stored_as_scd_type=2)
            else:
                dlt.create_streaming_table(name)
                dlt.apply_changes_from_snapshot(name, next_snapshot, ["id"], stored_as_scd_type=2)

    def deliver(day):
        land(source, {"id": 0, "v": f"day {day}", "seq": day}, {"id": day, "v": "new", "seq": day}, name=f"{day}.json")

    def crash():
        faults.armed, faults.seen = True, Counter()
        result = warehouse.update(declare)
        faults.armed = False
        assert {kind: faults.seen[f"{kind}_0"] for kind in BOUNDARIES} == BOUNDARIES
        assert all((flow.status == "FAILED") != flow.name.endswith("_0") for flow in result.flows)

    deliver(1)
    crash()
    succeeded(warehouse.update(declare))
    deliver(2)
    crash()
    deliver(3)
    succeeded(warehouse.update(declare))

    undisturbed = {kind: rows(warehouse, f"{kind}_0") for kind in BOUNDARIES}
    assert [len(table) for table in undisturbed.values()] == [6, 6, 6, 6]
    for name in TABLES:
        assert rows(warehouse, name) == undisturbed[name.partition("_")[0]], name


KILLABLE = """
import dlt, os, time
from pathlib import Path

@dlt.table
def bronze():
    options = {"cloudFiles.format": "json", "cloudFiles.maxFilesPerTrigger": 1}
    return spark.readStream.format("cloudFiles").options(**options).schema("id INT, seq INT").load(
        str(Path(__file__).with_name("in")))

dlt.create_streaming_table("silver")
dlt.apply_changes("silver", "bronze", ["id"], "seq", stored_as_scd_type=2)
"""


@pytest.mark.slow
def test_a_killed_process_is_refused_company_and_loses_nothing(tmp_path):
    (tmp_path / "pipeline.py").write_text(KILLABLE)
    for seq in range(12):
        land(tmp_path / "in", {"id": 1, "seq": seq})
    command = [sys.executable, "-m", "sdp_meta", "run", "pipeline.py"]
    process = subprocess.Popen(command, cwd=tmp_path, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        while not (tmp_path / f"warehouse/main/default/bronze/_delta_log/{2:020}.json").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        with pytest.raises(SdpMetaError, match="in use by another run"):
            Warehouse(tmp_path / "warehouse")
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL

    with Warehouse(tmp_path / "warehouse") as warehouse:
        assert len(rows(warehouse, "bronze")) < 12
        succeeded(warehouse.update(pipeline_files([tmp_path / "pipeline.py"])))
        assert sorted(rows(warehouse, "bronze")) == [(1, seq) for seq in range(12)]
        history = sorted(rows(warehouse, "silver", "__START_AT", "__END_AT"))
        assert history == [(seq, seq + 1 if seq < 11 else None) for seq in range(12)]
