"""The SDK's own client, on the stdio of a real `sdp-meta mcp`, for tests that are not async."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from click.testing import CliRunner
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from sdp_meta.cli import main
from tests.documented import ROOT

COMMAND = (sys.executable, "-c", "from sdp_meta.cli import main; main()")
ENVIRONMENT = {"PYTHONPATH": str(ROOT)}


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def start(self, tool, **arguments):
        """A future, which can be cancelled. A busy machine must not make a call late."""
        patience = {} if tool == "describe_key" else {"timeout_seconds": 3600}
        return self._portal.start_task_soon(self._client.call_tool, tool, patience | arguments)

    def ask(self, tool, **arguments):
        result = self.start(tool, **arguments).result()
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.start(tool, **arguments).result()
        assert result.is_error, result.content[0].text
        assert "Traceback" not in result.content[0].text
        return result.content[0].text


@contextmanager
def serving(project, *flags, command=COMMAND, **environment):
    server = StdioServerParameters(
        command=command[0],
        args=[*command[1:], "mcp", *map(str, flags)],
        cwd=project,
        env={**os.environ, **ENVIRONMENT, **environment},
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(stdio_client(server))) as client:
        yield Agent(portal, client)


def new_project(folder):
    project = folder / "shop"
    assert CliRunner().invoke(main, ["init", str(project)]).exit_code == 0
    return project


def printed_by(project, *arguments):
    """The command's JSON, from a process that has imported no other project's code."""
    command = [*COMMAND, *arguments, "--format", "json"]
    done = subprocess.run(command, cwd=project, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@contextmanager
def edited(file, old, new):
    before = file.read_text()
    assert old in before
    file.write_text(before.replace(old, new))
    try:
        yield
    finally:
        file.write_text(before)


def until(condition):
    """The deadline only keeps a failing test from hanging."""
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def running_in(group):
    """The programs of a process group."""
    lines = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat=,comm="], text=True).splitlines()
    rows = (line.split(maxsplit=2) for line in lines)
    return [Path(name).name for pgid, state, name in rows if int(pgid) == group and not state.startswith("Z")]


def noted_group(note):
    """Of the process that ran `NOTES_ITS_GROUP`."""
    return int(until(lambda: note.exists() and note.read_text()))


NOTES_ITS_GROUP = "import os, pathlib; pathlib.Path({!r}).write_text(str(os.getpgrp()))"
