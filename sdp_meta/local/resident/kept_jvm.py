"""The keeper's JVM. Whenever it is dead, hung or will not come to rest, it is killed and `LostJvmError` is raised."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sdp_meta.local.internals.lending import JAVA_OPTIONS, JvmFailure, Lender
from sdp_meta.local.jvm import JvmProcess

_CALL_SECONDS = 10
_REST_SECONDS = 3
_RENEWAL_SECONDS = 40
_FIRST_CONTEXT_SECONDS = 300


class LostJvmError(Exception):
    pass


class KeptJvm:
    def __init__(self, jars: list[Path]) -> None:
        # It keeps the optimising compiler, since any borrower may bring a large load.
        self._own = JvmProcess(jars, small_data=False, options=JAVA_OPTIONS)
        self.pid = self._own.process.pid
        self.heap_bytes = 0
        """In use after the last clean-up."""
        with self._within(_FIRST_CONTEXT_SECONDS):
            self._lender = Lender(self._own.gateway)
            self.port, self.secret = self._lender.open()

    def check(self) -> None:
        with self._within(_CALL_SECONDS):
            self._lender.heap()

    def halt(self) -> None:
        with self._within(_CALL_SECONDS):
            deadline = time.monotonic() + _REST_SECONDS
            while not self._lender.is_quiet():
                if time.monotonic() > deadline:
                    raise LostJvmError("a query would not stop")
                self._lender.cancel_jobs()
                time.sleep(0.05)

    def renew(self) -> None:
        """Forget the last borrower, and get ready for the next."""
        with self._within(_RENEWAL_SECONDS):
            self._lender.clear()
            self._empty_scratch()
            self.port, self.secret = self._lender.open()
            self._lender.collect_garbage()
            self.heap_bytes, most = self._lender.heap()
            if self.heap_bytes > most / 2:
                raise LostJvmError("half of its heap could not be freed")

    def kill(self) -> None:
        """Any thread may call it."""
        self._own.process.kill()

    def stop(self) -> None:
        self._own.stop()

    def _empty_scratch(self) -> None:
        for entry in self._own.scratch.iterdir():
            if entry == self._own.log:
                os.truncate(entry, 0)  # An error may have quoted a secret.
            elif entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        watchdog = threading.Timer(seconds, self.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        except LostJvmError:
            self.stop()
            raise
        except (JvmFailure, OSError) as error:
            self.stop()
            raise LostJvmError(f"its JVM failed: {error}") from error
        finally:
            watchdog.cancel()
