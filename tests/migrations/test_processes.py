"""Runners that are real processes, each with a JVM of its own."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from deltalake import DeltaTable

from sdp_meta.migrations import MigrationError, migrate
from tests.migrations.chains import chain, ledger_of, write

pytestmark = pytest.mark.slow

# Each runner waits, with Spark started, until it is told to go. So they really do meet at an empty warehouse.
RUNNER = """
import json, sys, time
from pathlib import Path
from sdp_meta.local.jvm import tune_for_small_data
from sdp_meta.migrations import get_spark, migrate

tune_for_small_data()
spark = get_spark(warehouse="warehouse")
spark.sql("SELECT 1").collect()
print("ready", flush=True)
for folder in sys.stdin:
    applied = migrate(spark, folder.strip(), catalog="shop", schema="ref", lease_seconds=8)
    print(json.dumps([file.revision for file in applied]), flush=True)
"""


@pytest.fixture
def runners(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    started = [
        subprocess.Popen([sys.executable, "-c", RUNNER], cwd=tmp_path, env=environment, start_new_session=True, **pipes)
        for _ in range(2)
    ]
    yield started
    for runner in started:
        kill(runner)


def kill(runner):
    if runner.poll() is None:
        os.killpg(runner.pid, signal.SIGKILL)
        runner.communicate()


def rows_in(table):
    """By the log alone, which takes no core from the runners."""
    return sum(DeltaTable(table).get_add_actions().column("num_records").to_pylist())


def test_two_runners_apply_each_file_once_and_a_killed_one_loses_its_lease(runners, tmp_path, request):
    folder = chain(tmp_path / "m", a="create table runs as select 'a' as file", b="insert into runs values ('b')")
    assert [runner.stdout.readline() for runner in runners] == ["ready\n"] * 2
    for runner in runners:
        print(folder, file=runner.stdin)
    assert sorted(json.loads(runner.stdout.readline()) for runner in runners) == [[], ["a", "b"]]
    schema = tmp_path / "warehouse" / "shop" / "ref"
    assert rows_in(schema / "runs") == 2

    kill(runners[0])
    write(folder, "c", "b", "select reflect('java.lang.Thread', 'sleep', 600000L)")
    before = rows_in(schema / "_sdp_meta_migrations")
    print(folder, file=runners[1].stdin)
    while rows_in(schema / "_sdp_meta_migrations") < before + 2:  # Started, and renewed once.
        assert runners[1].poll() is None
        time.sleep(0.5)
    kill(runners[1])

    spark = request.getfixturevalue("warehouse").spark
    with pytest.raises(MigrationError, match=r"c\.sql \(revision c\) was started by .* and has no outcome"):
        migrate(spark, folder, catalog="shop", schema="ref", output_dir=None)
    entries = ledger_of(spark, "shop", "ref").read().entries
    assert [entry.sequence for entry in entries] == list(range(1, len(entries) + 1))
    assert (entries[-1].event, entries[-1].revision) == ("renewed", "c")
