import os
from dataclasses import dataclass

import pytest

from demo.launch_af_cloudfiles_demo import main
from tests.demo.fake_workspace import TOKEN, serving


@pytest.fixture
def workspace(monkeypatch, tmp_path):
    """The fake, as the only workspace that the SDK can find: the profile `fake`, and DEFAULT."""
    for name in [name for name in os.environ if name.startswith(("DATABRICKS_", "ARM_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("sdp_meta.deploy.launcher.following.POLL_SECONDS", 0)
    with serving() as fake:
        tokens = {"DEFAULT": TOKEN, "fake": TOKEN, "expired": "another-dummy"}
        profiles = (f"[{name}]\nhost = {fake.host}\ntoken = {key}\nauth_type = pat\n" for name, key in tokens.items())
        (tmp_path / "databrickscfg").write_text("".join(profiles))
        monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "databrickscfg"))
        yield fake


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def launcher(workspace, capsys):
    """Runs the script's `main` against the fake."""

    def run(*flags):
        status = 0
        try:
            main(list(flags))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
