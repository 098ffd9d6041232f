"""Pure-Python wheels, read from a file or from an installation, and written under a new version."""

import base64
import csv
import hashlib
import io
import re
import zipfile
from dataclasses import dataclass, replace
from email.message import Message
from email.parser import HeaderParser
from importlib import metadata
from pathlib import Path

import sdp_meta

_PURE_WHEEL = b"Wheel-Version: 1.0\nGenerator: sdp-meta\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "_", distribution).lower()


@dataclass(frozen=True)
class Wheel:
    files: dict[str, bytes]
    """By path. Those of `NAME-VERSION.data` start with `.data/`, and those of `.dist-info` likewise."""

    @classmethod
    def read(cls, file: Path) -> "Wheel":
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if not name.endswith(("/", ".dist-info/RECORD"))]
            return cls({re.sub(r"^[^/]+(?=\.(dist-info|data)/)", "", name): archive.read(name) for name in names})

    @classmethod
    def of_sdp_meta(cls) -> "Wheel":
        """The code that is running, whether it came from a wheel, a git URL or an editable checkout."""
        package, installed = Path(sdp_meta.__file__).parent, metadata.distribution("sdp-meta")
        own = (path for path in sorted(package.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
        files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in own}
        information = {
            "METADATA": installed.read_text("METADATA") or installed.read_text("PKG-INFO"),
            "entry_points.txt": installed.read_text("entry_points.txt"),
        }
        for licence in installed.metadata.get_all("License-File", []):
            information[f"licenses/{licence}"] = installed.read_text(f"licenses/{licence}")
        files |= {f".dist-info/{name}": text.encode() for name, text in information.items() if text}
        return cls(files | {".dist-info/WHEEL": _PURE_WHEEL})

    def headers(self, file: str = "METADATA") -> Message:
        return HeaderParser().parsestr(self.files[f".dist-info/{file}"].decode())

    @property
    def name(self) -> str:
        return normalized(self.headers()["Name"])

    @property
    def is_pure(self) -> bool:
        return "py3-none-any" in self.headers("WHEEL").get_all("Tag", [])

    @property
    def requirements(self) -> list[str]:
        """The names of what is installed with it when no extra is asked for."""
        lines = [line for line in self.headers().get_all("Requires-Dist", []) if not re.search(r";.*\bextra\b", line)]
        return [normalized(re.split(r"[^\w.-]", line, maxsplit=1)[0]) for line in lines]

    def with_local_version(self, label: str) -> "Wheel":
        line = f"Version: {self.headers()['Version'].partition('+')[0]}+{label}".encode()
        text = re.sub(rb"(?m)^Version: [^\r\n]*", line, self.files[".dist-info/METADATA"], count=1)
        return replace(self, files=self.files | {".dist-info/METADATA": text})

    def write(self, folder: Path) -> Path:
        stem = f"{self.name}-{self.headers()['Version']}"
        files = {re.sub(r"^(?=\.(dist-info|data)/)", stem, name): content for name, content in self.files.items()}
        record = f"{stem}.dist-info/RECORD"
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(file := folder / f"{stem}-py3-none-any.whl", "w") as archive:
            for name, content in (files | {record: _record(files, record)}).items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return file


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    def digest(content: bytes) -> str:
        return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")

    text = io.StringIO()
    rows = [(name, digest(content), len(content)) for name, content in files.items()]
    csv.writer(text, lineterminator="\n").writerows([*rows, (own_name, "", "")])
    return text.getvalue().encode()
