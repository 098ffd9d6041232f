"""Python environments of their own, built with uv. None of them can import the checkout."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import uv
import yaml

from tests.documented import ROOT

_INHERITED_BY_MISTAKE = (
    "PYTHONPATH",
    "PYTHONDONTWRITEBYTECODE",
    "VIRTUAL_ENV",
    "SPARK_",
    "PYSPARK_",
    "DATABRICKS_",
    "PYTEST_",
)


@dataclass
class Environment:
    folder: Path

    @classmethod
    def create(cls, folder, *requirements, python=sys.executable):
        environment = cls(folder)
        if environment.uv("python", "find", "--no-project", python, status=None).returncode:
            pytest.skip(f"needs Python {python} on PATH")
        environment.uv("venv", "--no-project", "--python", python, folder)
        environment.install(*requirements)
        return environment

    @classmethod
    def current(cls):
        return cls(Path(sys.executable).parent.parent)

    @property
    def variables(self):
        kept = {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED_BY_MISTAKE)}
        kept["SDP_META_CLASS_ARCHIVE"] = "off"  # Each environment would record its own, and use it twice.
        return kept | {"PATH": f"{self.folder / 'bin'}{os.pathsep}{kept['PATH']}", "UV_PYTHON_DOWNLOADS": "never"}

    def uv(self, *arguments, **options):
        return self.run(uv.find_uv_bin(), "--native-tls", *arguments, **options)

    def install(self, *requirements, cwd=None):
        self.uv("pip", "install", "--python", self.folder / "bin/python", *requirements, cwd=cwd)

    def versions(self):
        listed = self.uv("pip", "freeze", "--python", self.folder / "bin/python").stdout
        return {line.split("==")[0].split(" @")[0]: line.partition("==")[2] for line in listed.splitlines()}

    def run(self, *command, cwd=None, status=0, **variables):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=cwd or self.folder.parent,
            env=self.variables | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert status in (None, done.returncode), f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done

    def build_bundle(self, root):
        """Run the artifact's own command, and return what `../dist/*.whl` then matches."""
        (artifact,) = yaml.safe_load((root / "databricks.yml").read_text())["artifacts"].values()
        self.run("sh", "-c", artifact["build"], cwd=root / artifact["path"])
        return sorted((root / "dist").glob("*.whl"))


def copy_of_checkout(folder):
    """So that a build leaves nothing in the real one."""
    for package in ("sdp_meta", "demo"):
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__", "out"))
    for file in (ROOT / "pyproject.toml", ROOT / "README.md", ROOT / "databricks.yml", *ROOT.glob("LICEN[CS]E*")):
        shutil.copy(file, folder)
    return folder
