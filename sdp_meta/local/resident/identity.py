"""All that a JVM takes in as it starts and cannot be told later. A client that differs in any of it runs cold."""

import hashlib
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from sdp_meta.local.installation import java_command
from sdp_meta.local.resident.wire import PACKAGE

_START_VARIABLES = (
    *("SDP_META_MEMORY", "SDP_META_JAVA_OPTIONS"),
    *("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "LD_LIBRARY_PATH"),
    *("TZ", "LANG", "LC_ALL", "LC_CTYPE", "LC_MESSAGES"),
    *("SPARK_SUBMIT_OPTS", "SPARK_DIST_CLASSPATH", "SPARK_LOCAL_DIRS", "SPARK_LOCAL_HOSTNAME", "SPARK_USER"),
    *("PYSPARK_SUBMIT_ARGS", "PYSPARK_PIN_THREAD", "PYSPARK_UDS_MODE", "PYSPARK_GATEWAY_PORT"),
    *("HADOOP_HOME", "HADOOP_CONF_DIR", "HADOOP_USER_NAME"),
)
# The keeper runs these, and `jvm.py` holds Spark's settings. In an editable install they change under one version.
_KEEPERS_CODE = ("__init__.py", "jvm.py", "internals/gateway.py", "internals/lending.py", "resident/*.py")


def start_variables() -> dict[str, str]:
    """Those that Java or Spark reads as it starts."""
    found = {name: os.environ[name] for name in _START_VARIABLES if name in os.environ}
    if log := os.environ.get("SDP_META_SPARK_LOG"):
        found["SDP_META_SPARK_LOG"] = os.path.abspath(log)
    return found


def identity(jars: list[Path]) -> dict[str, str]:
    """For each part's name, a digest: an option may hold a password."""
    code = sorted(file for pattern in _KEEPERS_CODE for file in (PACKAGE / "local").glob(pattern))
    parts = {
        "the installation": (sys.prefix, PACKAGE),
        "the version of sdp-meta": [file.read_bytes() for file in code],
        "the jars": [_stamp(jar) for jar in jars],
        "Java": _stamp(Path(java_command())),
        "the time zone": (time.tzname, time.timezone),
        "the umask": _umask(),
        **start_variables(),
    }
    return {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in parts.items()}


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    return [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]


def _stamp(file: Path) -> tuple[Path, float]:
    return file.resolve(), file.stat().st_mtime


def _umask() -> int:
    os.umask(mask := os.umask(0o077))  # It can only be read by setting it.
    return mask
