"""Run again whenever metadata, pipeline code or input changes, on one warm Spark."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from sdp_meta.deploy.bundles import find_bundle
from sdp_meta.files.mounts import Mounts, read_metadata
from sdp_meta.files.watching import Stamp, bundle_files, stamp_of, wait_for_a_settled_change
from sdp_meta.local.runtime.users_modules import LIBRARIES, forget
from sdp_meta.runner.request import RunRequest, files_under, without_glob
from sdp_meta.spec.folders import matching, may_be_onboarding
from sdp_meta.spec.source_files import is_source

Stamps = dict[str, Stamp]


class _RecordingMounts(Mounts):
    """Every path that a run opens passes through here, whether metadata or hand-written code names it."""

    def __init__(self, mounts: Mounts) -> None:
        super().__init__(mounts.folders)
        self.opened: set[Path] = set()

    def resolve(self, path: str) -> str:
        resolved = super().resolve(path)
        self.opened.add(Path(without_glob(resolved.removeprefix("file:"))).absolute())
        return resolved

    def read_bytes(self, path: str) -> bytes:
        """Of a folder of metadata only the onboarding files are watched: it may hold a log, or the whole project."""
        if not (file := Path(super().resolve(path)).absolute()).is_dir():
            self.opened.add(file)
        return read_metadata(str(file))


def watch(request: RunRequest, on_idle: Callable[[], object] = lambda: None) -> Iterator[RunRequest]:
    """The request, and then the request again after each change. The caller runs each before it asks for the next."""
    # A cached module is trusted if it has its source's size and second.
    sys.dont_write_bytecode = True
    plain, mounts, known_modules = request.mounts, _RecordingMounts(request.mounts), set(sys.modules)
    request, warehouse = replace(request, mounts=mounts), Path(request.warehouse).absolute()
    report = request.report and str(request.report.absolute())
    code: set[Path] = {request.migrations_dir} if request.migrations_dir else set()
    bundle_root = find_bundle(request.pipeline.folder).parent if request.pipeline else None

    def sources() -> Stamps:
        matches = (path for file in request.files for path in matching(str(file), plain.read_bytes))
        listed = {Path(plain.resolve(path)) for path in matches if may_be_onboarding(path) or is_source(path)}
        listed |= set(bundle_files(bundle_root, warehouse)) if bundle_root else set()
        listed = {path for path in listed if not path.is_relative_to(warehouse)}
        folders = {Path.cwd(), request.root_path or Path.cwd()}
        folders |= {Path(file).absolute().parent for file in (*request.files, *(() if bundle_root else listed))}
        # A module that failed to import is known to nobody.
        nearby = (
            file for folder in folders for pattern in ("*.py", "*/*.py", "src/*/*.py") for file in folder.glob(pattern)
        )
        found = _stamps({*mounts.opened, *listed, *code, *nearby}, skip=warehouse)
        return {
            file: stamp
            for file, stamp in found.items()
            if file != report and not file.startswith(f"{warehouse}{os.sep}")
        }

    def tables() -> Stamps:
        return {str(log): (log.stat().st_mtime_ns, 0) for log in warehouse.glob("*/*/*/_delta_log")}

    while True:
        began = time.time_ns()
        yield request
        code |= set(map(Path, forget(known_modules, LIBRARIES)))
        request = replace(request, options=replace(request.options, full_refresh=False, full_refresh_tables=()))
        # What changed during the run may have been missed by it.
        seen = {file: stamp for file, stamp in sources().items() if stamp[0] < began} | tables()
        on_idle()
        wait_for_a_settled_change(seen, lambda: sources() | tables())


def _stamps(paths: set[Path], *, skip: Path) -> Stamps:
    return {file: stamp_of(status) for file, status in files_under(paths, skip=skip)}
