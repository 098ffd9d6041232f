"""Tell a user's modules from libraries, and forget them. Workers get this by value, so it uses only the stdlib."""

import importlib
import os
import sys
import sysconfig
from collections.abc import Collection, Sequence
from pathlib import Path
from types import ModuleType
from unittest import mock

LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (Path(__file__).parents[2], *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
)


def places_of(module: object) -> list[str]:
    """Its file or, for a package without one, its folders."""
    members = getattr(module, "__dict__", {})
    if file := members.get("__file__"):
        return [str(file)]
    try:
        return list(members.get("__path__", ()))
    except (KeyError, TypeError):  # Its parent is gone, or it only poses as a package.
        return []


def is_users(module: object, libraries: tuple[str, ...]) -> bool:
    """An extension module counts as a library, since it cannot be loaded twice."""
    places = places_of(module)
    return bool(places) and not any(
        place.startswith(libraries) or "site-packages" in place or place.endswith((".so", ".pyd")) for place in places
    )


def forget(known: Collection[str], libraries: tuple[str, ...]) -> list[str]:
    """Remove the user's modules but for the `known` ones, and give their files."""
    new = {name: each for name, each in sys.modules.copy().items() if name not in known and is_users(each, libraries)}
    # A package with no file has no folders either, once the one above it has failed to import.
    above = {name.rsplit(".", up)[0] for name in new for up in range(1, name.count(".") + 1)} - {*known}
    new |= {name: sys.modules[name] for name in above & sys.modules.keys() if not places_of(sys.modules[name])}
    files = [place for module in new.values() for place in places_of(module) if os.path.isfile(place)]
    for name, module in new.items():
        del sys.modules[name]
        parent, _, member = name.rpartition(".")
        if parent not in new and getattr(sys.modules.get(parent), "__dict__", {}).get(member) is module:
            delattr(sys.modules[parent], member)
    return files


def prepare_worker(update: str, folders: Sequence[str], libraries: tuple[str, ...], globals_: Sequence[str]) -> None:
    """Spark reuses a worker, which so may hold the modules of an earlier update or of another project."""
    state = vars(sys).setdefault("sdp_meta_worker", {"path": list(sys.path), "modules": set(sys.modules)})
    if state.get("update") != update:
        state["update"] = update
        forget(state["modules"], libraries)
        importlib.invalidate_caches()
    sys.path[:] = dict.fromkeys([*folders, *state["path"]])
    sys.dont_write_bytecode = True
    # A module that holds a UDF's function may also import these. The SDK's own runtime would try the network.
    runtime = ModuleType("databricks.sdk.runtime")
    vars(runtime).update(dict.fromkeys(globals_), udf=importlib.import_module("pyspark.sql.functions").udf)
    pipelines = vars(sys.modules["pyspark"])["pipelines"] = mock.Mock()
    sys.modules.update({runtime.__name__: runtime, "dlt": pipelines, "pyspark.pipelines": pipelines})
