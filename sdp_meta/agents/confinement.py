"""The folders that a tool may work in.

A path can come from an argument, the settings, an onboarding file, a bundle's `include`, a scenario or a link in any
folder. All of them end in opening a file or listing a folder, so that is where they are checked. Only what sdp_meta
itself opens is checked: imports, libraries and the project's own Python are not.
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from types import FrameType
from typing import Any

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.installation import cache_folder

_EVENTS = frozenset(("open", "os.scandir", "os.listdir"))
# These open a file for whoever calls them.
_GO_BETWEENS = ("pathlib", "shutil", "os", "glob", "sdp_meta.local.runtime")


class OutsideError(SdpMetaError):
    """No OSError, which a reader might take for a file that is simply not there."""


class Confinement:
    def __init__(self, project: Path, allowed: Sequence[Path] = ()) -> None:
        self.project = project.resolve()
        self._folders = [self.project, *(folder.resolve() for folder in allowed)]

    def checked(self, path: str | Path) -> Path:
        """The path with its links followed. A relative one starts at the project."""
        real = Path(os.path.realpath(self.project / path))
        if not any(map(real.is_relative_to, self._folders)):
            raise OutsideError(
                f"{path} leads outside the project's folder, {self.project}. Move it inside, or have the user start "
                "the server with --allow DIR."
            )
        return real

    def enforce(self) -> None:
        """For the rest of this process, whose temporary folder must be its own."""
        spark_log = os.environ.get("SDP_META_SPARK_LOG") or os.devnull
        software = [find_spec(name) for name in ("sdp_meta", "pyspark")]
        places = [tempfile.gettempdir(), str(cache_folder()), spark_log]
        places += [folder for package in software if package for folder in package.submodule_search_locations or ()]
        ours = [Path(os.path.realpath(place)) for place in places]
        ours += [folder / "pyproject.toml" for folder in self.project.parents]

        def check(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS and isinstance(arguments[0], str | bytes | os.PathLike) and _is_ours(sys._getframe(1)):
                path = os.path.join(os.getcwd(), os.fsdecode(arguments[0]))
                if not any(map(Path(os.path.realpath(path)).is_relative_to, ours)):
                    self.checked(path)

        sys.addaudithook(check)


def _is_ours(frame: FrameType | None) -> bool:
    while frame:
        module = f"{frame.f_globals.get('__name__')}."
        if not any(module.startswith(f"{name}.") for name in _GO_BETWEENS):
            return module.startswith("sdp_meta.")
        frame = frame.f_back
    return False
