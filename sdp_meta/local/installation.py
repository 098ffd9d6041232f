"""Where Java, Spark and the cache are on this machine, and what to say when they are not."""

import os
import re
import shutil
import subprocess
from importlib import metadata, util
from pathlib import Path

from sdp_meta.errors import SdpMetaError

_OLDEST_JAVA = 17
_SPARK_RELEASE = "4.2."


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sdp-meta"
    return Path(os.environ.get("SDP_META_CACHE") or default).absolute()


def _installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def spark_home() -> Path:
    """The folder of the pip-installed Spark."""
    if _installed_version("databricks-connect"):
        raise SdpMetaError(
            "databricks-connect is installed here. It replaces pyspark's files and cannot run Spark locally: "
            "keep the [local] and [databricks] extras in separate environments."
        )
    version, package = _installed_version("pyspark"), util.find_spec("pyspark")
    if not (version and version.startswith(_SPARK_RELEASE) and package and package.origin):
        raise SdpMetaError(
            f"Running locally needs pyspark {_SPARK_RELEASE}x, and {version or 'none'} is installed. "
            'Install sdp-meta with its [local] extra: pip install ".[local]" in its checkout.'
        )
    return Path(package.origin).parent


def java_command() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    if java is None:
        place = f"JAVA_HOME is {home}, which has no bin/java" if home else "there is no java on the PATH"
        raise SdpMetaError(f"Spark needs Java {_OLDEST_JAVA} or newer, and {place}. Install a JDK or set JAVA_HOME.")
    return java


def checked_java_version() -> str:
    """The version of the Java that Spark will use, such as `17.0.15`."""
    java = java_command()
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "((\d+)[^"]*)"', banner)
    if version is None or int(version[2]) < _OLDEST_JAVA:
        found = f"is version {version[1]}" if version else f"says: {banner.strip()}"
        raise SdpMetaError(
            f"Spark needs Java {_OLDEST_JAVA} or newer, and {java} {found}. Set JAVA_HOME to a newer one."
        )
    return version[1]
