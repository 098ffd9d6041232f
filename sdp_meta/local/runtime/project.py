"""A project's own modules: importable on the driver and in workers, and fresh in each update."""

import importlib
import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from pyspark import cloudpickle
from pyspark.sql import SparkSession

from sdp_meta.local.internals.gateway import first_in_workers
from sdp_meta.local.runtime import users_modules
from sdp_meta.local.runtime.mounted_paths import import_folders, mounted_paths
from sdp_meta.local.runtime.notebook import GLOBALS
from sdp_meta.local.runtime.surroundings import Surroundings
from sdp_meta.local.runtime.users_modules import LIBRARIES


@contextmanager
def python_project(around: Surroundings, folders: Sequence[Path]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(sys.path.__setitem__, slice(None), list(sys.path))
        # The working directory will change.
        sys.path[:] = [*map(str, dict.fromkeys(folders)), *map(os.path.abspath, sys.path)]
        stack.callback(sys.modules.update, {name: sys.modules.pop(name) for name in _namesakes(folders)})
        stack.callback(_forget, around, set(sys.modules))
        # A cached module is trusted if it has its source's size and second.
        stack.enter_context(mock.patch.object(sys, "dont_write_bytecode", True))
        # Spark's own asks the JVM, which has no active session in a flow's thread.
        stack.enter_context(mock.patch.object(SparkSession, "getActiveSession", staticmethod(lambda: around.spark)))
        stack.enter_context(mounted_paths(around))
        stack.enter_context(_workers_prepared(around))
        importlib.invalidate_caches()
        yield


def _forget(around: Surroundings, known: set[str]) -> None:
    for file in users_modules.forget(known, LIBRARIES):
        around.mounts.resolve(file)  # This is how --watch learns what a run has read.


def _namesakes(folders: Sequence[Path]) -> list[str]:
    """Modules that were imported from elsewhere, and would hide this project's."""
    modules = sys.modules.copy()

    def hides(name: str) -> bool:
        stems = [folder.joinpath(*name.split(".")) for folder in folders]
        own = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()]
        places = {Path(place).resolve() for place in users_modules.places_of(modules[name])}
        return bool(own) and not places & {file.resolve() for file in own}

    users = (name for name, module in modules.items() if users_modules.is_users(module, LIBRARIES))
    packages = {name.partition(".")[0] for name in users if name != "__main__" and hides(name)}
    return [name for name in modules if name.partition(".")[0] in packages]


def _workers_prepared(around: Surroundings) -> AbstractContextManager[object]:
    update = uuid.uuid4().hex
    cloudpickle.register_pickle_by_value(users_modules)
    return first_in_workers(users_modules.prepare_worker, lambda: (update, import_folders(around), LIBRARIES, GLOBALS))
