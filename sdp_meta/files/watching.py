"""What every `--watch` is made of: files' stamps, the wait for a save, and the user's modules, forgotten."""

import os
import sys
import sysconfig
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from sdp_meta.files.paths import SOURCE_SUFFIXES

_POLL_SECONDS = 0.1
_LIBRARIES = (Path(__file__).parents[1], *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_IN_A_LIBRARY = tuple(f"{folder}{os.sep}" for folder in _LIBRARIES)
Stamp = tuple[int, ...]


def stamp_of(status: os.stat_result) -> Stamp:
    """The time of the last change comes first. A save by rename may keep the other time and the size."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def wait_for_a_settled_change(seen: Mapping[str, object], look: Callable[[], Mapping[str, object]]) -> None:
    """Until two looks in a row agree with each other and not with `seen`, since a save takes several steps."""
    previous = seen
    while (current := look()) == seen or current != previous:
        previous = current
        time.sleep(_POLL_SECONDS)


def bundle_files(root: Path, warehouse: Path) -> Iterator[Path]:
    """All settings and sources, since a bundle with a mistake cannot tell which it uses."""
    yield from root.glob(".databricks/bundle/*/variable-overrides.json")
    for folder, below, names in os.walk(root):
        if "pyvenv.cfg" in names or Path(folder) == warehouse:
            below.clear()
            continue
        below[:] = [name for name in below if not name.startswith(".") and name != "node_modules"]
        yield from (Path(folder, name) for name in names if name.lower().endswith((*SOURCE_SUFFIXES, ".yml", ".yaml")))


def is_of_a_library(path: str) -> bool:
    path += os.sep
    return path.startswith(_IN_A_LIBRARY) or f"{os.sep}site-packages{os.sep}" in path


def forget_users_modules(known: Collection[str]) -> set[Path]:
    """Those that are not `known` will be imported anew. It returns their files."""
    new = {name: getattr(module, "__dict__", {}) for name, module in sys.modules.copy().items() if name not in known}
    own = {name: module.get("__file__") for name, module in new.items() if _is_the_users(module)}
    for name in own:
        del sys.modules[name]
        package, _, last = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(last, None)  # `from package import` looks there first.
    return {Path(file) for file in own.values() if file}


def _is_the_users(module: Mapping[str, Any]) -> bool:
    """A package with no __init__.py has only its folders to tell by."""
    try:
        places = [module["__file__"]] if module.get("__file__") else list(module.get("__path__") or ())
    except KeyError:  # It finds them through the package above it, which has failed to import.
        return True
    return bool(places) and not any(map(is_of_a_library, places))
