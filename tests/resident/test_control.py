"""What is decided without a JVM."""

import json
import os
import socket
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from sdp_meta.cli import main
from sdp_meta.local import jvm
from sdp_meta.local.resident import keeper, lease, wire
from sdp_meta.local.resident.identity import differences, identity


@pytest.fixture
def folder(monkeypatch):
    with tempfile.TemporaryDirectory() as made:
        monkeypatch.setenv("SDP_META_RESIDENT", made)
        yield Path(made)


def spark(*words):
    return CliRunner().invoke(main, ["spark", *words])


def test_with_none_running_status_fails_and_stop_does_not_and_neither_starts_one(folder):
    status, stop = spark("status", "--format", "json"), spark("stop")
    assert (status.exit_code, json.loads(status.output)["state"]) == (1, "stopped")
    assert (stop.exit_code, stop.output) == (0, "No resident Spark was running.\n")
    assert list(folder.iterdir()) == []


def test_the_socket_of_a_dead_keeper_is_no_keeper(folder):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(folder / "socket"))
    assert "No resident Spark is running" in spark("status").output
    assert spark("stop").output == "No resident Spark was running.\n"
    assert lease.borrowed_session([], {}) is None


def test_a_keeper_that_says_nothing_is_passed_over(folder, monkeypatch):
    monkeypatch.setattr(lease, "refusal", None)
    monkeypatch.setitem(wire.KeeperLine.ask.__kwdefaults__, "seconds", 0.01)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(folder / "socket"))
        silent.listen()
        assert lease.borrowed_session([], {}) is None
    assert lease.refusal == "it does not answer"


def test_a_folder_that_others_can_reach_is_neither_used_nor_trusted(folder):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        folder.chmod(0o750)
        assert "mode 700" in spark("start").output
        assert wire.KeeperLine.dial() is None
        folder.chmod(0o700)
        with wire.KeeperLine.dial() as line:
            assert (wire.private_folder(), line.peer) == (folder, os.getpid())


@pytest.mark.parametrize(
    ("value", "said"), [("off", "Unset it"), ("/" + "x" * 120, "a shorter one"), (f"{__file__}/x", "Set SDP_META")]
)
def test_start_names_the_way_out_of_a_folder_that_cannot_be(monkeypatch, value, said):
    monkeypatch.setenv("SDP_META_RESIDENT", value)
    result = spark("start")
    assert (result.exit_code, said in result.output) == (1, True), result.output


def test_on_windows_start_says_so_and_nothing_looks_for_one(folder, monkeypatch):
    monkeypatch.setattr(wire, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.delattr(socket, "AF_UNIX")
    assert "use WSL" in spark("start").output
    assert lease.borrowed_session([], {}) is None


def test_each_installation_has_a_folder_of_its_own(monkeypatch):
    monkeypatch.delenv("SDP_META_RESIDENT")
    ours = wire.state_folder()
    monkeypatch.setattr(sys, "prefix", "/another")
    assert wire.state_folder() != ours


def test_an_identity_names_what_differs_and_shows_no_value(tmp_path, monkeypatch):
    (jar := tmp_path / "a.jar").touch()
    before = identity([jar])
    monkeypatch.setenv("SDP_META_SECRET_A_B", "travels with each use")
    assert differences(before, identity([jar])) == []
    os.utime(jar, (0, 0))
    monkeypatch.setenv("SDP_META_JAVA_OPTIONS", "-Dpassword=hunter2")
    monkeypatch.setenv("TZ", "Asia/Kathmandu")
    umask = os.umask(0o177)
    after = identity([jar])
    os.umask(umask)
    assert differences(before, after) == ["the jars", "the umask", "SDP_META_JAVA_OPTIONS", "TZ"]
    assert "hunter2" not in json.dumps(after)


def test_the_keeper_waits_thirty_idle_minutes_for_a_borrower(folder, monkeypatch):
    minutes = []
    monkeypatch.setattr(keeper, "_LOOK_SECONDS", 0)
    waiting = keeper.Keeper([], clock=lambda: 60.0 * len(minutes))
    minutes.extend(range(100))  # A long use does not count.
    assert waiting.next_borrower(SimpleNamespace(check=lambda: minutes.append(0))) is None
    assert len(minutes) == 130


@pytest.mark.parametrize(
    ("is_terminal", "seconds", "refusal", "said"),
    [
        (True, 9, None, "`sdp-meta spark start` keeps Spark warm, so that the next command is quicker.\n"),
        (True, 9, "it differs in TZ", "The resident Spark was not used: it differs in TZ.\n"),
        (True, -99, None, ""),
        (False, 9, None, ""),
    ],
)
def test_only_a_slow_command_in_a_terminal_mentions_it(
    folder, monkeypatch, capsys, is_terminal, seconds, refusal, said
):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(lease, "refusal", refusal)
    jvm._mention_the_resident(time.monotonic() - seconds)
    assert capsys.readouterr().err == said
