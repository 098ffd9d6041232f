"""A jar that stands before Hadoop's own, and spares every local job two costs.

- Hadoop starts a `chmod` process for every file and folder whenever its native library is missing, as it is from pip's
  Spark: about 20 for each small stream. Our file system leaves files to the umask. It is compiled once, by the Janino
  that ships with Spark, so no JDK is needed.
- Every read and write copies and serialises all of Hadoop's settings, and most are the defaults of YARN and MapReduce,
  which never run here. Empty files hide those.
"""

import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.installation import cache_folder, java_command, spark_home

_JAR_NAME = "sdp-meta-hadoop-1.jar"
"""The cache knows it by name, so a change to its content needs the next number."""
_HIDDEN_DEFAULTS = ("yarn-default.xml", "mapred-default.xml")
FILE_SYSTEM = "SdpMetaFileSystem"
_SOURCE = f"""
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

public class {FILE_SYSTEM} extends org.apache.hadoop.fs.RawLocalFileSystem {{
    public void setPermission(Path path, FsPermission permission) {{}}
}}
"""


def hadoop_jar() -> Path:
    jar, jars = cache_folder() / "jars" / _JAR_NAME, spark_home() / "jars"
    if jar.is_file():
        return jar
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch:
        Path(scratch, f"{FILE_SYSTEM}.java").write_text(_SOURCE, encoding="utf-8")
        compiler = [java_command(), "-cp", str(jars / "*"), "org.codehaus.commons.compiler.samples.CompilerDemo"]
        arguments = ["-classpath", str(next(jars.glob("hadoop-client-api-*.jar"))), f"{FILE_SYSTEM}.java"]
        done = subprocess.run([*compiler, *arguments], cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SdpMetaError(f"Spark's own compiler failed on {FILE_SYSTEM}: {done.stdout}{done.stderr}")
        with zipfile.ZipFile(draft := Path(scratch, "draft.jar"), "w") as archive:
            archive.write(Path(scratch, f"{FILE_SYSTEM}.class"), f"{FILE_SYSTEM}.class")
            for name in _HIDDEN_DEFAULTS:
                archive.writestr(name, "<configuration/>")
        os.replace(draft, jar)
    return jar
