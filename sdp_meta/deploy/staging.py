"""Sample data, copied to where a pipeline looks for new files."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sdp_meta.errors import SdpMetaError


def stage_sample_data(source: Path, destination: Path) -> list[Path]:
    """Stage a folder's files, or those that a Python script writes when given `--landing=DIR`. Returns the new ones."""
    if source.is_dir():
        return _copy_missing(source, destination)
    if source.suffix != ".py" or not source.is_file():
        raise SdpMetaError(f"There is no folder or script {source} to stage. A bundle leaves out what git ignores.")
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([sys.executable, source, f"--landing={folder}"], capture_output=True, text=True)
        if done.returncode:
            raise SdpMetaError(f"{source} failed, and nothing was staged:\n{done.stderr}")
        return _copy_missing(Path(folder), destination)


def _copy_missing(source: Path, destination: Path) -> list[Path]:
    """A file that is already there may have been read, so it stays as it is."""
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
