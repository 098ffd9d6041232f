import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from sdp_meta.local import UpdateOptions, Warehouse
from sdp_meta.runner import RunRequest, watch
from tests.local.pipelines import land, rows

PIPELINE = """
import dlt
import settings

@dlt.table
def numbers():
    return spark.readStream.schema("id INT").json("/Volumes/c/s/v").selectExpr("id", f"{settings.TAG} AS tag")
"""


def test_only_the_first_round_refreshes_and_a_change_during_a_round_is_not_missed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    options = UpdateOptions(full_refresh=True, full_refresh_tables=["t"])
    rounds = watch(RunRequest(files=["onboarding.yml"], warehouse=tmp_path / "warehouse", options=options))
    first = next(rounds)
    first.mounts.resolve(str(tmp_path / "in"))
    threading.Event().wait(0.02)  # File times come from a coarser clock.
    land(tmp_path / "in", {"id": 1})
    second = next(rounds).options
    assert (first.options.full_refresh, second.full_refresh, second.full_refresh_tables) == (True, False, ())


def running_in_group(group):
    """Spark's launcher may leave a dead shell under the JVM, which the system clears in its own time."""
    listed = subprocess.run(["ps", "-A", "-o", "pgid=,stat=,comm="], capture_output=True, text=True, check=True).stdout
    processes = (line.split(maxsplit=2) for line in listed.splitlines())
    return [name for its_group, state, name in processes if int(its_group) == group and not state.startswith("Z")]


@pytest.mark.slow
def test_a_watch_follows_input_and_code_survives_a_mistake_and_leaves_no_jvm(tmp_path):
    (tmp_path / "pipeline.py").write_text(PIPELINE)
    (settings := tmp_path / "settings.py").write_text("TAG = 1")
    land(tmp_path / "in", {"id": 1})
    command = [sys.executable, "-m", "sdp_meta", "run", "pipeline.py", "--watch", "--mount", "/Volumes/c/s/v=in"]
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    (deadline := threading.Timer(600, os.killpg, (process.pid, signal.SIGKILL))).start()

    def next_round(_=None):
        lines = []
        while not (line := process.stderr.readline()).startswith("Watching"):
            assert line, lines
            lines.append(line)
        return "".join(lines)

    try:
        assert "1 row," in next_round()
        assert "SyntaxError" in next_round(settings.write_text("TAG = ("))
        assert "0 rows" in next_round(settings.write_text("TAG = 2"))
        assert "1 row," in next_round(land(tmp_path / "in", {"id": 2}))
    finally:
        os.killpg(process.pid, signal.SIGINT)
        rest = process.communicate()[1]
        deadline.cancel()
    assert (process.returncode, rest.splitlines()[0], "Traceback" in rest) == (0, "Stopped.", False)
    assert running_in_group(process.pid) == []
    with Warehouse(Path(tmp_path, "warehouse")) as warehouse:
        assert rows(warehouse, "numbers") == [(1, 1), (2, 2)]
