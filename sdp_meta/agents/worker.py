"""A worker process: it reads a call from each line of its input, and writes the answer as a line of its output.

It keeps the libraries that it has imported, and its JVM. It forgets the project's modules after each call, and every
other file is read anew in any case.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any
from unittest import mock

from sdp_meta.agents.answers import ProjectAnswers
from sdp_meta.agents.confinement import Confinement
from sdp_meta.errors import is_expected, reason
from sdp_meta.local import plain_session
from sdp_meta.local.internals.gateway import has_jvm
from sdp_meta.local.runtime.users_modules import LIBRARIES, forget


def work(allowed: list[str]) -> None:
    calls, replies = _private_streams()
    waiting: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls, waiting, tempfile.gettempdir()), daemon=True).start()
    # A cached module is trusted if it has its source's size and second.
    sys.dont_write_bytecode = True
    confinement = Confinement(Path.cwd(), [Path(folder) for folder in allowed])
    confinement.enforce()
    answers = ProjectAnswers(confinement)
    while True:
        tool, arguments = json.loads(waiting.get())
        with _leaving_no_trace():
            reply = _reply(answers, tool, arguments)
        replies.write(json.dumps(reply | {"is_spent": _has_lost_spark()}, default=str).encode() + b"\n")
        replies.flush()


def _private_streams() -> tuple[IO[bytes], IO[bytes]]:
    """The user's code then reads nothing, and prints to the server's log."""
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return calls, replies


def _listen(calls: IO[bytes], waiting: "SimpleQueue[bytes]", scratch: str) -> None:
    """The input ends when the server does, even if that is killed in the middle of a call."""
    for line in calls:
        waiting.put(line)
    try:
        shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


@contextmanager
def _leaving_no_trace() -> Iterator[None]:
    modules, folder = set(sys.modules), os.getcwd()
    with mock.patch.dict(os.environ), mock.patch.object(sys, "path", list(sys.path)):
        yield
        forget(modules, LIBRARIES)
    os.chdir(folder)


def _reply(answers: ProjectAnswers, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"answer": getattr(answers, tool)(**arguments)}
    except SystemExit as error:
        return {"error": f"The project's Python called sys.exit({error.code!r})."}
    except Exception as error:
        if not is_expected(error):
            traceback.print_exc()
        return {"error": reason(error)}


def _has_lost_spark() -> bool:
    """It may run out of memory, or be stopped by the user's code, and a process can start only one."""
    try:
        if sys.modules.get("pyspark") and has_jvm():
            plain_session()
    except Exception:
        return True
    return False
