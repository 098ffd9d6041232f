"""Hadoop's local file system, without its `chmod` process for every file and folder.

Hadoop starts one whenever its native library is missing, as it is from pip's Spark: about 20 for each small stream.
The subclass is compiled once, by the Janino that ships with Spark, so no JDK is needed. Files follow the umask.
"""

import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.installation import cache_folder, java_command, spark_home

CLASS_NAME = "SdpMetaFileSystem1"
"""The cache knows it by name, so a change to the source needs the next number."""
_SOURCE = f"""
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

public class {CLASS_NAME} extends org.apache.hadoop.fs.RawLocalFileSystem {{
    public void setPermission(Path path, FsPermission permission) {{}}
}}
"""


def file_system_jar() -> Path:
    jar, jars = cache_folder() / "jars" / f"{CLASS_NAME}.jar", spark_home() / "jars"
    if jar.is_file():
        return jar
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch:
        Path(scratch, f"{CLASS_NAME}.java").write_text(_SOURCE, encoding="utf-8")
        compiler = [java_command(), "-cp", str(jars / "*"), "org.codehaus.commons.compiler.samples.CompilerDemo"]
        arguments = ["-classpath", str(next(jars.glob("hadoop-client-api-*.jar"))), f"{CLASS_NAME}.java"]
        done = subprocess.run([*compiler, *arguments], cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SdpMetaError(f"Spark's own compiler failed on {CLASS_NAME}: {done.stdout}{done.stderr}")
        with zipfile.ZipFile(draft := Path(scratch, "draft.jar"), "w") as archive:
            archive.write(Path(scratch, f"{CLASS_NAME}.class"), f"{CLASS_NAME}.class")
        os.replace(draft, jar)
    return jar
