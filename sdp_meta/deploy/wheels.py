"""The wheels that a deployment ships.

Serverless reuses an environment whose versions are unchanged, and a bundle's `dynamic_version` does not reach
pipelines. So every build gets a higher version, and the job and the pipeline cannot run different code.
"""

import subprocess
import sys
import tempfile
from datetime import datetime, timezone
from importlib.util import find_spec
from pathlib import Path

from sdp_meta.deploy.wheel_format import Wheel
from sdp_meta.errors import SdpMetaError

_BRINGS_SPARK = "Databricks has its own Spark, and installing another ends a serverless session"
_UNWANTED = {
    "pyspark": _BRINGS_SPARK,
    "delta_spark": _BRINGS_SPARK,
    "databricks_connect": _BRINGS_SPARK,
    "sdp_meta": "the bundle ships it as a wheel, and the name could fetch another project from an index",
}


def installed_wheel(folder: Path) -> Path:
    """Write a wheel of the sdp-meta that is running, under a rising version. It needs no network and no build tool."""
    return _stamped(Wheel.of_sdp_meta()).write(folder)


def build_wheels(project: Path) -> list[Path]:
    """Replace the wheels in dist/ with sdp-meta's and, if the project is a Python package, its own."""
    wheels = {"sdp_meta": Wheel.of_sdp_meta()}
    if _is_package(project):
        own = _built(project)
        _refuse_unshippable(own)
        wheels[own.name] = own
    for earlier in (project / "dist").glob("*.whl"):
        earlier.unlink()
    return [_stamped(wheel).write(project / "dist") for wheel in wheels.values()]


def _stamped(wheel: Wheel) -> Wheel:
    return wheel.with_local_version(f"{datetime.now(timezone.utc):%Y%m%d%H%M%S%f}"[:-3])


def _is_package(project: Path) -> bool:
    """A pyproject.toml may be there only for `[tool.sdp-meta]`."""
    file = project / "pyproject.toml"
    return (project / "setup.py").is_file() or (file.is_file() and b"[build-system]" in file.read_bytes())


def _built(project: Path) -> Wheel:
    """By way of a source archive, so that no file left in build/ gets in."""
    if (builder := find_spec("build")) is None or builder.origin is None:
        raise SdpMetaError(f"Building the package in {project} needs `build`: pip install build")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "build", "--outdir", folder, str(project.absolute())]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise SdpMetaError(f"The package in {project} did not build:\n{done.stdout}{done.stderr}".rstrip())
        return Wheel.read(next(Path(folder).glob("*.whl")))


def _refuse_unshippable(wheel: Wheel) -> None:
    if not wheel.is_pure:
        raise SdpMetaError(f"{wheel.name} is not pure Python, and serverless may be ARM or x86 from run to run.")
    for name in wheel.requirements:
        if name in _UNWANTED:
            raise SdpMetaError(
                f"{wheel.name} must not depend on {name.replace('_', '-')}: {_UNWANTED[name]}. "
                "Move it from `dependencies` to your development requirements."
            )
