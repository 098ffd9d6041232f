"""The process that owns the resident JVM. Its main thread lends and tends the JVM, and others answer the socket."""

import fcntl
import os
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.jvm import spark_jars
from sdp_meta.local.resident.identity import differences, identity
from sdp_meta.local.resident.kept_jvm import KeptJvm, LostJvmError
from sdp_meta.local.resident.wire import ANSWER_SECONDS, FORMAT, KeeperLine, Message, state_folder

IDLE_SECONDS = 30 * 60
_LOOK_SECONDS = 2


class Keeper:
    """`state` is starting, ready, busy or cleaning. The clock is the wall's, which also runs while a laptop sleeps."""

    def __init__(self, jars: list[Path], clock: Callable[[], float] = time.time) -> None:
        self._class_path, self._clock = jars, clock
        self._identity = identity(jars)
        self._changed = threading.Condition()
        self._arrivals: queue.SimpleQueue[KeeperLine] = queue.SimpleQueue()
        self._kept: KeptJvm | None = None
        self._state = "starting"
        self._borrower: KeeperLine | None = None
        self._warmer: subprocess.Popen[bytes] | None = None
        self._idle_since = clock()
        self._uses = 0
        self._last_refusal: str | None = None

    def run(self, listener: socket.socket) -> None:
        """Until it has been idle for long. A JVM that dies or hangs while nobody uses it is not replaced."""
        threading.Thread(target=self._answer_all, args=(listener,), daemon=True).start()
        try:
            jvm = self._new_jvm()
            while (line := self.next_borrower(jvm)) is not None:
                with line:
                    jvm.check()
                    self._uses += 1
                    is_kept = self._lend(jvm, line)
                if not (is_kept and self._renewed(jvm)):
                    jvm = self._new_jvm()
        finally:
            if self._warmer:
                self._warmer.kill()
            if self._kept:
                self._kept.stop()

    def _new_jvm(self) -> KeptJvm:
        self._become("starting")
        self._kept = jvm = KeptJvm(self._class_path)
        with self._changed:
            command = [sys.executable, "-m", "sdp_meta.local.resident.warm_up"]
            self._warmer = warmer = subprocess.Popen(command)
        while warmer.poll() is None:
            with suppress(queue.Empty), self._arrivals.get(timeout=0.1) as line:
                self._lend(jvm, line)
        if warmer.returncode:
            raise SdpMetaError("Spark's warm-up failed.")
        jvm.renew()
        self._warmer = None
        return jvm

    def next_borrower(self, jvm: KeptJvm) -> KeeperLine | None:
        self._become("ready")
        while self._clock() - self._idle_since < IDLE_SECONDS:
            with suppress(queue.Empty):
                return self._arrivals.get(timeout=_LOOK_SECONDS)
            jvm.check()
        return None

    def _lend(self, jvm: KeptJvm, line: KeeperLine) -> bool:
        """Serve one lease, and tell whether the JVM outlived it."""
        locks: dict[int, int] = {}
        try:
            line.send({"port": jvm.port, "secret": jvm.secret})
            while (message := line.receive(None))["do"] != "return":
                if message["do"] == "hold":
                    locks[message["lock"]] = message["descriptor"]
                elif message["do"] == "drop":
                    os.close(locks.pop(message["lock"]))
                else:
                    jvm.halt()
                line.send({})
            jvm.halt()
            is_kept = True
        except (OSError, LostJvmError):
            is_kept = False
        except BaseException:
            jvm.stop()
            raise
        if not is_kept:
            jvm.stop()
        for descriptor in locks.values():  # Only now, when nothing can write any more.
            os.close(descriptor)
        self._become("cleaning" if is_kept and not self._warmer else "starting")
        with suppress(OSError):
            line.send({})
        return is_kept

    def _renewed(self, jvm: KeptJvm) -> bool:
        try:
            jvm.renew()
        except LostJvmError as error:
            print(f"Spark is replaced, since {error}.", file=sys.stderr)
            return False
        return True

    def _become(self, state: str) -> None:
        with self._changed:
            self._state, self._borrower, self._idle_since = state, None, self._clock()
            self._changed.notify_all()

    def _answer_all(self, listener: socket.socket) -> None:
        while True:
            line = KeeperLine(listener.accept()[0])
            threading.Thread(target=self._answer, args=(line,), daemon=True).start()

    def _answer(self, line: KeeperLine) -> None:
        with suppress(OSError):
            question = line.receive(ANSWER_SECONDS)
            if question.get("do") != "borrow":
                line.send(self._status(question))
            elif reason := self._refusal(line, question):
                self._last_refusal = reason
                line.send({"refused": reason})
            else:
                return
        line.connection.close()

    def _refusal(self, line: KeeperLine, question: Message) -> str | None:
        """None if the client was let in."""
        if different := self._differences(question):
            return f"it differs in {', '.join(different)}"
        line.send({})  # The client now knows that it is worth waiting.
        line.receive(ANSWER_SECONDS)
        with self._changed:
            self._changed.wait_for(lambda: self._state != "cleaning" and not self._has_dead_borrower())
            if self._state == "ready":
                self._state, self._borrower = "busy", line
            elif self._state == "busy":
                return "another process was using it"
            elif not (self._warmer and self._warmer.pid == line.peer):
                return "it was still starting"
            self._arrivals.put(line)
        return None

    def _differences(self, question: Message) -> list[str]:
        if question.get("format") != FORMAT:
            return ["the version of sdp-meta"]
        return differences(self._identity, question.get("identity", self._identity))

    def _has_dead_borrower(self) -> bool:
        if self._borrower is None:
            return False
        hang_ups = select.poll()
        hang_ups.register(self._borrower.connection, select.POLLHUP)
        return bool(hang_ups.poll(0))

    def _status(self, question: Message) -> Message:
        with self._changed:
            self._changed.wait_for(lambda: not self._has_dead_borrower())
            return {
                "state": self._state,
                "pid": os.getpid(),
                "jvm_pid": self._kept and self._kept.pid,
                "borrower_pid": self._borrower and self._borrower.peer,
                "uses": self._uses,
                "heap_bytes": self._kept and self._kept.heap_bytes,
                "stops_in_seconds": None if self._borrower else round(IDLE_SECONDS + self._idle_since - self._clock()),
                "differences": self._differences(question),
                "last_refusal": self._last_refusal,
            }


def main() -> None:
    """It exits with 0 if another keeper has the folder."""
    folder = state_folder()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("It was stopped."))
    with (folder / "lock").open("w") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        os.truncate(folder / "log", 0)
        try:
            keeper = Keeper(spark_jars())
            (folder / "socket").unlink(missing_ok=True)
            listener.bind(str(folder / "socket"))
            listener.listen(socket.SOMAXCONN)
            keeper.run(listener)
        except (SdpMetaError, LostJvmError) as error:
            sys.exit(str(error))
        finally:
            (folder / "socket").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
