"""What filelock keeps to itself."""

from typing import Any


def descriptor_of(held_lock: Any) -> int:
    return int(held_lock._context.lock_file_fd)
