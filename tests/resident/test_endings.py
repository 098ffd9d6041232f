"""Clients, JVMs and keepers that end badly."""

import fcntl
import os
import signal

import pytest

from tests.documented import ROOT
from tests.resident.residents import PRELUDE, is_running, own_resident

pytestmark = pytest.mark.slow

SLEEPER = """
import threading, time
with Warehouse("warehouse") as warehouse:
    warehouse.spark.conf.set("spark.sql.execution.interruptOnCancel", os.environ["CAN_BE_CANCELLED"])
    query = warehouse.spark.sql("SELECT reflect('java.lang.Thread', 'sleep', 600000L + id) FROM range(1)")
    threading.Thread(target=query.collect, daemon=True).start()
    while not spark._jsc.sc().statusTracker().getExecutorInfos()[0].numRunningTasks():
        time.sleep(0.05)
    print(warehouse._layout.lock, flush=True)
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def shared():
    with own_resident() as made:
        yield made


@pytest.fixture
def resident(shared):
    shared.spark("start")
    return shared


def test_ctrl_c_cancels_a_query_and_keeps_the_jvm(resident, tmp_path):
    client = resident.popen("-c", PRELUDE + SLEEPER, cwd=tmp_path, CAN_BE_CANCELLED="true")
    jvm, _ = int(client.stdout.readline()), client.stdout.readline()
    client.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in client.communicate()[1]
    assert resident.until("ready")["jvm_pid"] == jvm


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT], ids=["killed", "Ctrl-C"])
def test_a_client_takes_its_queries_with_it_before_the_lock_is_free(resident, tmp_path, sign):
    client = resident.popen("-c", PRELUDE + SLEEPER, cwd=tmp_path, CAN_BE_CANCELLED="false")
    jvm, lock = int(client.stdout.readline()), client.stdout.readline().strip()
    status = resident.status()
    assert status["jvm_pid"] == jvm
    with open(tmp_path / lock) as file:
        if sign == signal.SIGKILL:
            os.kill(status["pid"], signal.SIGSTOP)  # However slow the keeper is.
            try:
                client.kill()
                client.wait()
                with pytest.raises(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            finally:
                os.kill(status["pid"], signal.SIGCONT)
        else:
            client.send_signal(sign)
        fcntl.flock(file, fcntl.LOCK_EX)
        assert not is_running(jvm)
    client.communicate()
    assert resident.status()["state"] == "starting"


def test_the_kill_test_passes_through_it(resident, tmp_path):
    before = resident.status()
    test = "tests/local/test_crashes.py::test_a_killed_process_is_refused_company_and_loses_nothing"
    resident.python("-m", "pytest", test, f"--basetemp={tmp_path}", cwd=ROOT)
    assert resident.status()["uses"] > before["uses"]
    assert not is_running(before["jvm_pid"])


def test_a_dead_jvm_is_noticed_and_the_command_runs_cold(resident):
    os.kill(resident.status()["jvm_pid"], signal.SIGKILL)
    assert resident.python("-c", PRELUDE + "print(spark.range(3).count())").splitlines()[1] == "3"
    assert resident.status()["state"] == "stopped"


def test_a_hung_keeper_is_named_and_stop_ends_it(shared):
    start = shared.popen("-m", "sdp_meta", "spark", "start")
    while not (status := shared.status())["pid"]:
        assert start.poll() is None
    os.kill(status["pid"], signal.SIGSTOP)
    assert "does not answer. Run `sdp-meta spark stop` first" in start.communicate()[1]
    assert shared.spark("stop") == "Stopped the resident Spark.\n"
    assert not is_running(status["pid"])


def test_a_jvm_that_cannot_start_says_why(shared):
    shared.spark("stop")
    assert "lots" in shared.spark("start", exits=1, SDP_META_MEMORY="lots")
    assert shared.status()["state"] == "stopped"
