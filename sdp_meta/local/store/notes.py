"""A result that is kept beside a digest of all that it follows from. A lost or damaged note only costs the work."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sdp_meta.errors import SdpMetaError
from sdp_meta.files.watching import Stamp, stamp_of
from sdp_meta.local.layout import read_json, write_json

_FORMAT_VERSION = 1


class Note:
    def __init__(self, file: Path, facts: object) -> None:
        """`facts` are JSON. They may hold a secret, so only their digest is stored."""
        self._file = file
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
        self._heading = {"format_version": _FORMAT_VERSION, "facts": digest}

    def recall(self) -> Any:
        """None, unless a result was kept for the same facts."""
        with suppress(OSError, SdpMetaError):
            stored = read_json(self._file)
            if isinstance(stored, dict) and self._heading.items() <= stored.items():
                return stored.get("result")
        return None

    def keep(self, result: object) -> None:
        write_json(self._file, {**self._heading, "result": result})


def stamps_of(files: Iterable[str | Path]) -> dict[str, Stamp]:
    """A missing file has none."""
    stamps = {}
    for file in map(str, files):
        with suppress(OSError):
            stamps[file] = stamp_of(os.stat(file))
    return stamps


def stamps_under(folder: Path) -> dict[str, Stamp]:
    return stamps_of(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
