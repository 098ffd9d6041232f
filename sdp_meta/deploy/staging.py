"""Sample data, copied to where a pipeline looks for new files."""

import shutil
from pathlib import Path

from sdp_meta.errors import SdpMetaError


def stage_files(source: Path, destination: Path) -> list[Path]:
    """Copy the files that the destination lacks, and return them. One that is there may have been read, so it stays."""
    if not source.is_dir():
        raise SdpMetaError(f"There is no folder {source} to stage. A bundle does not upload what git ignores.")
    copied = []
    for file in sorted(source.rglob("*")):
        copy = destination / file.relative_to(source)
        if file.is_file() and not copy.exists():
            _copy_whole(file, copy)
            copied.append(copy)
    return copied


def _copy_whole(file: Path, copy: Path) -> None:
    """Part of a file would pass for a delivery on the next run."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copyfile(file, copy)
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
