import sys

import pytest

from sdp_meta.local.runtime.users_modules import LIBRARIES, forget
from tests.checking.projects import FILES, write
from tests.deploy.conftest import cli, pristine_project

__all__ = ["cli", "pristine_project"]


@pytest.fixture
def estate(tmp_path, monkeypatch):
    """A valid project with a file of each kind, as the working folder, in a repository's subfolder."""
    write(folder := tmp_path / "repo" / "my project", FILES)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    known = set(sys.modules)
    yield folder
    forget(known, LIBRARIES)
