"""Start the keeper, ask how it is, and stop it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.installation import cache_folder, java_command
from sdp_meta.local.jvm import spark_jars
from sdp_meta.local.resident.identity import identity, start_variables
from sdp_meta.local.resident.wire import FOLDER_VARIABLE, PACKAGE, KeeperLine, private_folder

# The keeper gets these, the JVM's own and no others, since any other may be a secret.
_KEPT_VARIABLES = ("PATH", "HOME", "TMPDIR", "PYTHONHOME", "SDP_META_CLASS_ARCHIVE")
_STOP_SECONDS = 10


@dataclass(frozen=True)
class ResidentStatus:
    state: str
    """stopped, starting, ready, busy, cleaning or hung."""
    pid: int | None = None
    jvm_pid: int | None = None
    borrower_pid: int | None = None
    uses: int = 0
    heap_bytes: int | None = None
    stops_in_seconds: int | None = None
    differences: list[str] = field(default_factory=list)
    """What keeps the process that asked from using it."""
    last_refusal: str | None = None


def status() -> ResidentStatus:
    if (line := KeeperLine.dial()) is None:
        return ResidentStatus("stopped")
    with line:
        keeper, ours = line.peer, identity(spark_jars())
        try:
            answer = line.ask("status", identity=ours)
        except TimeoutError:
            return ResidentStatus("hung", keeper)
        except OSError:
            return ResidentStatus("stopped")
    return ResidentStatus(**{each.name: answer[each.name] for each in fields(ResidentStatus) if each.name in answer})


def start() -> ResidentStatus:
    """Return when Spark is warm. One that is already running is left as it is."""
    folder, keeper = private_folder(), None
    spark_jars()  # They are fetched with the user's mirror, and in the user's sight.
    while (found := status()).state not in ("ready", "busy") or found.differences:
        if found.differences or found.state == "hung":
            fault = f"differs in {', '.join(found.differences)}" if found.differences else "does not answer"
            raise SdpMetaError(f"A resident Spark is running, and {fault}. Run `sdp-meta spark stop` first.")
        if found.state == "stopped" and (keeper is None or keeper.poll() is not None):
            if keeper and keeper.returncode:
                said = (folder / "log").read_text(errors="replace")[-2000:].strip()
                raise SdpMetaError(f"The resident Spark did not start, and commands will run cold.\n{said}".strip())
            keeper = _spawn(folder)
        time.sleep(0.25)
    return found


def stop() -> bool:
    """Tell whether one was running. The kernel names the process that listens, so no other can be hit."""
    if (line := KeeperLine.dial()) is None:
        return False
    with line:
        if not (keeper := line.peer):
            raise SdpMetaError("The resident Spark runs in another container. Stop it there.")
    for sign in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(keeper, sign)
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            if not _is_listening(keeper):
                return True
            time.sleep(0.05)
    raise SdpMetaError(f"The resident Spark, process {keeper}, does not end.")


def _is_listening(keeper: int) -> bool:
    if (line := KeeperLine.dial()) is None:
        return False
    with line:
        return line.peer == keeper


def _spawn(folder: Path) -> subprocess.Popen[bytes]:
    environment = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ} | {
        **start_variables(),
        FOLDER_VARIABLE: str(folder),
        "SDP_META_CACHE": str(cache_folder()),
        "PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *map(os.path.abspath, _python_path())]),
    }
    if "JAVA_HOME" in os.environ:
        environment["JAVA_HOME"] = str(Path(java_command()).absolute().parents[1])
    command = [sys.executable, "-m", "sdp_meta.local.resident.keeper"]
    with (folder / "log").open("ab") as log:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def _python_path() -> list[str]:
    return [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
