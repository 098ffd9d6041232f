"""Where the keeper listens, and the messages to and from it: a line of JSON each, and one answer to each question."""

import hashlib
import json
import os
import socket
import stat
import struct
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sdp_meta
from sdp_meta.errors import SdpMetaError
from sdp_meta.local.installation import cache_folder

FORMAT = 1
FOLDER_VARIABLE = "SDP_META_RESIDENT"
ANSWER_SECONDS = 5.0
"""A keeper answers a greeting at once, so one that takes longer is hung."""
PATIENCE_SECONDS = 60.0
"""For an answer that waits for the JVM. The keeper gives up on the JVM well before."""
PACKAGE = Path(sdp_meta.__file__).resolve().parent

Message = dict[str, Any]


def why_unavailable() -> str | None:
    if sys.platform not in ("linux", "darwin"):
        return "A resident Spark needs Linux or macOS. On Windows, use WSL."
    if os.environ.get(FOLDER_VARIABLE) == "off":
        return f"{FOLDER_VARIABLE} is off. Unset it to use a resident Spark."
    return None


def state_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).absolute()
    installation = hashlib.sha256(repr((os.getuid(), sys.prefix, PACKAGE)).encode()).hexdigest()[:10]
    return cache_folder() / f"resident-{installation}"


def is_private(folder: Path) -> bool:
    """Whoever listens there gets the client's environment, and whoever connects can run code."""
    found = folder.stat()
    return found.st_uid == os.getuid() and not found.st_mode & (stat.S_IRWXG | stat.S_IRWXO)


class KeeperLine:
    """One end of a connection. It raises an OSError when the other end is gone, silent or talks nonsense."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    @classmethod
    def dial(cls) -> "KeeperLine | None":
        """None if no keeper listens. Only a live process can, so whatever a dead one left behind misleads nobody."""
        if why_unavailable():
            return None
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(ANSWER_SECONDS)
        try:
            if not is_private(state_folder()):
                raise PermissionError
            connection.connect(str(state_folder() / "socket"))
        except OSError:
            connection.close()
            return None
        return cls(connection)

    def __enter__(self) -> "KeeperLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    @property
    def peer(self) -> int:
        """The process at the other end, as the kernel knows it."""
        local_peer_pid = (0, 2)  # macOS's SOL_LOCAL and LOCAL_PEERPID, which Python does not name.
        level, option = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else local_peer_pid
        return int(struct.unpack_from("i", self.connection.getsockopt(level, option, 12))[0])

    def send(self, message: Mapping[str, object], descriptors: Sequence[int] = ()) -> None:
        line = json.dumps({"format": FORMAT, **message}).encode() + b"\n"
        sent = socket.send_fds(self.connection, [line], descriptors) if descriptors else 0
        if rest := line[sent:]:
            self.connection.sendall(rest)

    def receive(self, seconds: float | None) -> Message:
        """A descriptor that came with the message is under the key `descriptor`."""
        self.connection.settimeout(seconds)
        line, passed = b"", {}
        while not line.endswith(b"\n"):
            more, descriptors, _, _ = socket.recv_fds(self.connection, 65536, 1)
            if not more:
                raise ConnectionResetError("The other end has gone.")
            line += more
            if descriptors:
                os.set_inheritable(descriptors[0], False)
                passed["descriptor"] = descriptors[0]
        try:
            return {**json.loads(line), **passed}
        except (ValueError, TypeError):
            raise ConnectionError("The other end sent no message.") from None

    def ask(self, verb: str, *, seconds: float = ANSWER_SECONDS, **details: object) -> Message:
        self.send({"do": verb, **details})
        return self.receive(seconds)


def private_folder() -> Path:
    """The state folder, made if need be."""
    if reason := why_unavailable():
        raise SdpMetaError(reason)
    folder, way_out = state_folder(), f"Set {FOLDER_VARIABLE} to"
    if len(os.fsencode(folder / "socket")) > 100:
        raise SdpMetaError(f"{folder} is too long a path for a socket. {way_out} a shorter one.")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SdpMetaError(f"{folder} cannot be made: {error.strerror}. {way_out} another folder.") from None
    if not is_private(folder):
        raise SdpMetaError(f"Other users can reach {folder}. {way_out} a new folder, or to one of yours with mode 700.")
    return folder
