"""The server's hold on a worker process, which is started when it is needed and ended with all that it started."""

import asyncio
import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sdp_meta.agents.bounds import Answer
from sdp_meta.errors import SdpMetaError

IDLE_SECONDS = 15 * 60
_LONGEST_REPLY = 2**27
# With the server's import path, since Python would put the project's folder before all else.
_PROGRAM = (
    "import sys; cut = sys.argv.index('--'); sys.path[:] = sys.argv[1:cut];"
    "from sdp_meta.agents.worker import work; work(sys.argv[cut + 1:])"
)
_LEADS_TO_A_WORKSPACE = ("DATABRICKS_", "SPARK_REMOTE", "SPARK_CONNECT_", "SPARK_API_MODE")


class WorkerProcess:
    def __init__(self, project: Path, allowed: Sequence[Path], *, idle_seconds: float = IDLE_SECONDS) -> None:
        self._project, self._allowed, self._idle_seconds = project, allowed, idle_seconds
        self._turn = asyncio.Lock()
        self._running: tuple[asyncio.subprocess.Process, str] | None = None
        """With its temporary folder."""
        self._idle: asyncio.TimerHandle | None = None

    async def call(self, tool: str, arguments: Mapping[str, Any], *, seconds: float) -> Answer:
        """One at a time, and its time starts with its turn. A call that is late or cancelled ends the process."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                reply = await asyncio.wait_for(self._exchange(tool, arguments), seconds)
            except BaseException as error:
                self.stop()
                if isinstance(error, asyncio.TimeoutError):
                    advice = "Ask for less, or give a higher timeout_seconds."
                    raise SdpMetaError(f"It was stopped after {seconds:g} seconds. {advice}") from None
                raise
            if reply["is_spent"]:
                self.stop()
            self._idle = asyncio.get_running_loop().call_later(self._idle_seconds, self.stop)
        if "error" in reply:
            raise SdpMetaError(reply["error"])
        answer: Answer = reply["answer"]
        return answer

    def stop(self) -> None:
        """A worker only reads the warehouse, so it has nothing to finish."""
        if self._running:
            (process, scratch), self._running = self._running, None
            # If it has ended, its number may be another's by now, and its JVM ends without help.
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            shutil.rmtree(scratch, ignore_errors=True)

    async def _exchange(self, tool: str, arguments: Mapping[str, Any]) -> Any:
        process = await self._process()
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps([tool, arguments]).encode() + b"\n")
        try:
            return json.loads(await process.stdout.readuntil())
        except asyncio.LimitOverrunError:
            raise SdpMetaError(f"The answer is larger than {_LONGEST_REPLY >> 20} MiB. Ask for less.") from None
        except asyncio.IncompleteReadError:
            raise SdpMetaError(
                "The process that ran this call ended without an answer: the project's Python may have ended it, or "
                "memory ran out. The server's log has what it printed, and the next call starts another."
            ) from None

    async def _process(self) -> asyncio.subprocess.Process:
        if self._running and self._running[0].returncode is None:
            return self._running[0]
        self.stop()
        scratch = tempfile.mkdtemp(prefix="sdp-meta-")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path), "--", *map(str, self._allowed)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=self._project,
            env=_environment(scratch),
            start_new_session=True,
            limit=_LONGEST_REPLY,
        )
        self._running = process, scratch
        return process


def _environment(scratch: str) -> dict[str, str]:
    """Without a workspace's address or profile, so that a client in the project's code finds none by default."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_LEADS_TO_A_WORKSPACE)}
    # A resident Spark serves one client, and a worker would keep it from the user's commands.
    return kept | {"DATABRICKS_CONFIG_FILE": os.devnull, "TMPDIR": scratch, "SDP_META_RESIDENT": "off"}
