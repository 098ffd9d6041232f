"""Operating-system locks that make up for what Delta and Spark lack on a local disk.

Open-source Delta commits there by checking that a log file is absent and then renaming onto it. That is exclusive
within one JVM only: two processes can both win, and one commit is lost. Object stores and Databricks need none of this.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path | None, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Lock the folder itself, which leaves no file behind. The lock ends with the process, however that ends."""
    if sys.platform == "win32" or folder is None or not folder.is_dir():
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def is_locked(folder: Path | None) -> bool:
    try:
        with locked(folder, wait=False):
            return False
    except BlockingIOError:
        return True
