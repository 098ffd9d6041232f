"""A client's side: this process's lease, if it has one, and the locks that must outlast its queries."""

import atexit
import os
import shlex
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sdp_meta.local.resident.identity import identity
from sdp_meta.local.resident.wire import PATIENCE_SECONDS, KeeperLine, Message, state_folder, why_unavailable

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_line: KeeperLine | None = None
_holder = 0
_locks: set[int] = set()
_talking = threading.RLock()
refusal: str | None = None
"""Why this process has a JVM of its own, though a keeper is running."""


def borrowed_session(jars: list[Path], environment: Mapping[str, str]) -> "SparkSession | None":
    """The first session of the resident JVM, or None if this process must start its own."""
    global _line, _holder, refusal
    if (line := KeeperLine.dial()) is None:
        return None
    try:
        answer = line.ask("borrow", identity=identity(jars))
        if "refused" not in answer:
            answer = line.ask("enter", seconds=PATIENCE_SECONDS)
    except OSError:
        answer = {"refused": "it does not answer"}
    if "refused" in answer:
        refusal = answer["refused"]
        line.connection.close()
        return None
    with _talking:
        _line, _holder = line, os.getpid()
        atexit.register(_tell, {"do": "return"})
        for lock in _locks:
            _tell({"do": "hold", "lock": lock}, lock)
    from sdp_meta.local.internals.lending import session_on_loan

    return session_on_loan(answer["port"], answer["secret"], environment, _python_for_workers())


def share_lock(descriptor: int) -> Callable[[], None]:
    """Should this process die, the `flock` lasts until its queries have ended. The result ends that arrangement."""
    if why_unavailable():
        return lambda: None
    with _talking:
        _locks.add(lock := os.dup(descriptor))
        _tell({"do": "hold", "lock": lock}, lock)
    return partial(_drop, lock)


def end_queries() -> None:
    """Return once the resident JVM does nothing more for this process. If it will not stop, it is killed."""
    _tell({"do": "halt"})


def wait_for_dead_clients_locks() -> None:
    """The keeper answers once it has closed the locks of a client that is gone."""
    with suppress(OSError):
        if line := KeeperLine.dial():
            with line:
                line.ask("status")


def _drop(lock: int) -> None:
    with _talking:
        _locks.remove(lock)
        os.close(lock)
        _tell({"do": "drop", "lock": lock})


def _tell(message: Message, *descriptors: int) -> None:
    global _line
    with _talking:
        if _line is None or _holder != os.getpid():  # A forked child has its parent's connection.
            return
        line, _line = _line, None  # If Ctrl-C comes between question and answer, nothing more can be said on it.
        with suppress(OSError):
            line.send(message, descriptors)
            line.receive(PATIENCE_SECONDS)
            _line = line


def _python_for_workers() -> Path:
    """A worker would inherit the folder that the JVM's process is in, and nothing can move that."""
    script = state_folder() / "python"
    text = f'#!/bin/sh\ncd {shlex.quote(os.getcwd())}\nexec {shlex.quote(sys.executable)} "$@"\n'
    script.write_bytes(os.fsencode(text))
    script.chmod(0o700)
    return script
