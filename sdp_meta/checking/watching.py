"""Validate again whenever something changes that the last validation read.

Python's audit events tell which files were opened and which folders were listed, by us, by the import system or by the
user's own code, and also those that were missing. Each is stamped just before it is read, so a save during a check
leads to another. Python has no event for a mere test of whether a file exists, so those files are named here.
"""

import gc
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from sdp_meta.checking.flags import Flags
from sdp_meta.errors import SdpMetaError
from sdp_meta.files.watching import Stamp, bundle_files, stamp_of, wait_for_a_settled_change
from sdp_meta.local.runtime.users_modules import LIBRARIES, forget
from sdp_meta.spec.documents import SUFFIXES
from sdp_meta.spec.project import project_settings
from sdp_meta.spec.source_files import BUNDLE_FILES

_EVENTS = ("open", "os.listdir", "os.scandir")
_NOT_THE_USERS = (*LIBRARIES, "/proc/", "/sys/")


def watch_project(given: Flags, on_idle: Callable[[], object] = lambda: None) -> Iterator[Flags]:
    """The flags, and then again after each change. The caller validates each before it asks for the next."""
    sys.dont_write_bytecode = True  # A cached module is trusted if it has its source's size and second.
    known_modules, import_path, reads = set(sys.modules), sys.path[:], _reads()
    while True:
        began = time.time_ns()
        reads.start()
        for folder in (Path.cwd(), *Path.cwd().parents):
            reads.note(folder / "pyproject.toml")
        flags = given
        with suppress(SdpMetaError, OSError):  # The validation reports it.
            flags = given.over(project_settings(Path.cwd()))
        if flags.migrations_dir:
            reads.note(flags.migrations_dir)
        try:
            yield given
        finally:
            states = reads.stop()
            forget(known_modules, LIBRARIES)
            sys.path[:] = import_path
        on_idle()
        gc.collect()
        _wait_for_a_change(states, began, (flags.warehouse or Path("warehouse")).absolute())


def _wait_for_a_change(states: dict[str, object], began: int, warehouse: Path) -> None:
    """A bundle is found, and finds its files, by tests of what exists."""
    roots = {Path(path).parent for path in states if os.path.basename(path) in BUNDLE_FILES}
    candidates = [folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in BUNDLE_FILES]

    def of_bundles() -> dict[str, Stamp]:
        files = [*candidates, *(file for root in roots for file in bundle_files(root, warehouse))]
        return {str(file): stamp_of(status) for file in files if (status := _status(file))}

    seen = {file: stamp for file, stamp in of_bundles().items() if stamp[0] < began}
    wait_for_a_settled_change(seen | states, lambda: of_bundles() | {path: _state(path) for path in states})


class _Reads:
    """The state of each file and folder when it was first read."""

    def __init__(self) -> None:
        self._is_listening = False
        self._states: dict[str, object] = {}
        self._written: set[str] = set()

    def start(self) -> None:
        self._states, self._written, self._is_listening = {}, set(), True

    def stop(self) -> dict[str, object]:
        """Without what the check writes itself, such as a log, which would start one check after another."""
        self._is_listening = False
        return {path: state for path, state in self._states.items() if path not in self._written}

    def note(self, file: str | Path) -> None:
        path = os.path.abspath(file)
        if path not in self._states and not f"{path}{os.sep}".startswith(_NOT_THE_USERS):
            self._states[path] = None  # To list a folder is an event too.
            self._states[path] = _state(path)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_listening and event in _EVENTS and isinstance(arguments[0], str | bytes | os.PathLike):
            path = os.fsdecode(arguments[0])
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._written.add(os.path.abspath(path))
                return
            with suppress(ValueError):  # It is no cached module.
                path = source_from_cache(path)
            self.note(path)


@cache
def _reads() -> _Reads:
    """One for the process, since an audit hook cannot be removed."""
    sys.addaudithook((reads := _Reads()).hear)
    return reads


def _state(path: str) -> object:
    """A file's stamp, or the names in a folder without those that editors and Python leave there."""
    if (status := _status(path)) is None or any(os.path.samestat(status, each) for each in _own_output()):
        return None
    if stat.S_ISDIR(status.st_mode):
        with suppress(OSError):
            return {
                name
                for name in os.listdir(path)
                if not name.startswith((".", "__pycache__")) or name.endswith(SUFFIXES)
            }
    return stamp_of(status) if stat.S_ISREG(status.st_mode) else None


def _status(path: str | Path) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        return os.stat(path)
    return None


@cache
def _own_output() -> tuple[os.stat_result, ...]:
    """It may go to a file among the onboarding files."""
    return os.fstat(1), os.fstat(2)
