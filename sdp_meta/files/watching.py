"""What every `--watch` is made of: files' stamps, and the wait for a save."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from sdp_meta.files.paths import SOURCE_SUFFIXES

_POLL_SECONDS = 0.1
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
