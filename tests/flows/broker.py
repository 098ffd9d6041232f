"""Apache Kafka's own broker, in KRaft mode, on loopback."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sdp_meta.local.installation import cache_folder, java_command
from sdp_meta.local.jars import resolve

KAFKA = "org.apache.kafka:kafka_2.13:3.9.2"
HOST = "127.0.0.1"
_START_SECONDS = 180
_SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{host}:{controller}
controller.listener.names=CONTROLLER
listeners=OPEN://{host}:{open},LOGIN://{host}:{login},CONTROLLER://{host}:{controller}
listener.security.protocol.map=OPEN:PLAINTEXT,LOGIN:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=OPEN
sasl.enabled.mechanisms=PLAIN
listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
user_{user}="{password}";
log.dirs={data}
log.cleaner.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
"""


@dataclass(frozen=True)
class Broker:
    open: str
    with_login: str


@contextmanager
def running_broker(folder, *, user, password):
    ports = dict(zip(("open", "login", "controller"), _free_ports(3), strict=True))
    settings, log = folder / "server.properties", folder / "broker.log"
    data = (folder / "data").as_posix()
    settings.write_text(_SETTINGS.format(host=HOST, data=data, user=user, password=password, **ports))
    java = [java_command(), "-Xmx384m", "-XX:TieredStopAtLevel=1", "-cp", f"{_jars()}{os.sep}*"]
    with log.open("wb") as output:
        logged = {"stdout": output, "stderr": output}
        formatting = ["kafka.tools.StorageTool", "format", "-t", "MkU3OEVBNTcwNTJENDM2Qk", "-c", settings]
        assert subprocess.run([*java, *formatting], check=False, **logged).returncode == 0, log.read_text()
        process = subprocess.Popen([*java, "kafka.Kafka", settings], **logged)
        try:
            _wait_for(ports["open"], process, log)
            yield Broker(f"{HOST}:{ports['open']}", f"{HOST}:{ports['login']}")
        finally:
            process.kill()
            process.wait()


def _jars():
    folder = cache_folder() / KAFKA.replace(":", "-")
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Renamed once whole, so that a broken download is not taken for the cache.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            resolve([KAFKA], Path(scratch, "jars"), transitive=True)
            Path(scratch, "jars").rename(folder)
    return folder


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def _wait_for(port, process, log):
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.2)
    raise AssertionError(f"The broker did not start:\n{log.read_text()}")
