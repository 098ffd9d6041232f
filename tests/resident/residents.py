"""A resident Spark in a folder of the test's own, and the processes that use it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from tests.documented import ROOT

PRELUDE = """
import json, os, sys
from sdp_meta.local import Warehouse, plain_session
spark = plain_session()
java = spark._jvm
print(java.ProcessHandle.current().pid(), flush=True)
"""


class Resident:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {"SDP_META_RESIDENT": folder, "PYTHONPATH": str(ROOT)}

    def popen(self, *arguments, cwd=None, **variables):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = self.environment | variables
        return subprocess.Popen([sys.executable, *arguments], cwd=cwd, env=environment, text=True, **pipes)

    def python(self, *arguments, exits=0, **options):
        process = self.popen(*arguments, **options)
        output, errors = process.communicate()
        assert process.returncode == exits, output + errors
        return output if exits == 0 else output + errors

    def spark(self, *words, **options):
        return self.python("-m", "sdp_meta", "spark", *words, **options)

    def status(self):
        return json.loads(self.popen("-m", "sdp_meta", "spark", "status", "--format", "json").communicate()[0])

    def until(self, state):
        deadline = time.monotonic() + 600
        while (found := self.status())["state"] != state:
            assert found["state"] != "stopped" and time.monotonic() < deadline, found
        return found

    def use(self, code, **options):
        """The lines that the code prints. It must have had the resident JVM."""
        jvm, *lines = self.python("-c", PRELUDE + code, **options).splitlines()
        assert int(jvm) == self.status()["jvm_pid"]
        return lines

    def cold(self, code, **options):
        """The same, on a JVM of the code's own."""
        return self.python("-c", PRELUDE + code, SDP_META_RESIDENT="off", **options).splitlines()[1:]


@contextmanager
def own_resident():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are too long for a socket.
        resident = Resident(folder)
        try:
            yield resident
        finally:
            resident.spark("stop")


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")
