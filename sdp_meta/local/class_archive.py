"""A class-data archive, which halves the JVM's start. It is a cache: a missing or stale one only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from sdp_meta.local.installation import cache_folder

_ARCHIVES_KEPT = 3


class ClassArchive:
    def __init__(self, *identity: object) -> None:
        """`identity` is everything that the JVM compares before it trusts an archive."""
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        self._file = cache_folder() / "classes" / f"{digest}.jsa"
        self._draft = self._file.with_suffix(f".{os.getpid()}")
        self.is_recording = False

    def java_options(self, *, record: bool) -> list[str]:
        """Use the archive or, if there is none and `record` is set, have the JVM write one as it exits."""
        if os.environ.get("SDP_META_CLASS_ARCHIVE") == "off":
            return []
        if self._file.is_file():
            with suppress(OSError):
                self._file.touch()  # The archives that were used last are kept.
            return [f'"-XX:SharedArchiveFile={self._file}"']
        if not (record and os.access(cache_folder(), os.W_OK)):
            return []
        self._file.parent.mkdir(exist_ok=True)
        self.is_recording = True
        return [f'"-XX:ArchiveClassesAtExit={self._draft}"']

    def publish(self) -> None:
        """Keep what a JVM that exited cleanly recorded, and forget the oldest archives."""
        if not self._draft.is_file():
            return
        self._draft.replace(self._file)
        newest_first = sorted(self._file.parent.iterdir(), key=_modified, reverse=True)
        for stale in newest_first[_ARCHIVES_KEPT:]:
            stale.unlink(missing_ok=True)


def _modified(file: Path) -> float:
    return file.stat().st_mtime
