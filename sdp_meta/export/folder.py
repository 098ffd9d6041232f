"""An export on disk. A file's first line holds a checksum of its path and of the rest, and so tells whose it is.

Only a file that still has the checksum is ever replaced or removed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal

from sdp_meta.compiler.selection import Selection
from sdp_meta.errors import SdpMetaError
from sdp_meta.export.sources import Export, folder_of

State = Literal["current", "missing", "changed", "left over"]
_FIRST_LINE = "# Written by `sdp-meta export` ({}). To make this file your own, delete this line.\n"
_MARK = re.compile(rb"# Written by `sdp-meta export` .*\n")


@dataclass(frozen=True)
class FileState:
    path: str
    state: State
    is_edited: bool = False
    """It is not as an export wrote it."""


def compare_folder(export: Export, folder: Path, selection: Selection | None = None) -> list[FileState]:
    """A file is left over only in the folders of the selection's groups and layers."""
    wanted, states = _contents(export), []
    for path in sorted({*wanted, *_paths_within(folder, selection or Selection.of())}):
        found = _read(folder / path)
        mark = _MARK.match(found or b"")
        is_edited = found is not None and not (mark and found == _signed(path, found[mark.end() :]))
        if path in wanted:
            state: State = "missing" if found is None else "current" if found == wanted[path] else "changed"
            states.append(FileState(path, state, is_edited))
        elif mark:
            states.append(FileState(path, "left over", is_edited))
    return states


def write_folder(export: Export, folder: Path, selection: Selection | None = None) -> list[FileState]:
    """Gives the states that it found. It changes nothing if a file is in its way."""
    states, wanted = compare_folder(export, folder, selection), _contents(export)
    if edited := [each for each in states if each.is_edited]:
        raise SdpMetaError("\n".join([*(_refusal(folder, each) for each in edited), "Nothing was written."]))
    for each in states:
        file = folder / each.path
        if each.state == "left over":
            file.unlink()
            with suppress(OSError):  # A folder that holds anything else stays.
                file.parent.rmdir()
                file.parent.parent.rmdir()
        elif each.state != "current":
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(wanted[each.path])
    return states


def _refusal(folder: Path, file: FileState) -> str:
    if file.state == "left over":
        return (
            f"{folder / file.path} was edited, and no entry gives it. Remove it, or keep it and delete its first line."
        )
    return f"{folder / file.path} is not as an export wrote it. Move it away, or export to another folder."


def _contents(export: Export) -> dict[str, bytes]:
    return {file.path: _signed(file.path, file.text.encode()) for file in export.files}


def _signed(path: str, text: bytes) -> bytes:
    checksum = sha256(path.encode(errors="replace") + b"\n" + text).hexdigest()[:12]
    return _FIRST_LINE.format(checksum).encode() + text


def _paths_within(folder: Path, selection: Selection) -> Iterator[str]:
    for layer, wanted in selection.by_layer.items():
        for pattern in [folder_of(group, layer) for group in wanted.groups] or [f"*/{layer}"]:
            yield from (file.relative_to(folder).as_posix() for file in folder.glob(f"{pattern}/*.py"))


def _read(file: Path) -> bytes | None:
    """With the line ends that it had before a checkout. A link or a folder counts as a file that is not ours."""
    if file.is_symlink() or file.is_dir():
        return b""
    return file.read_bytes().replace(b"\r\n", b"\n") if file.exists() else None
