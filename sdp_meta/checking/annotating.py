"""Annotations as lines for GitHub's runner, and for an editor."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sdp_meta.checking.flags import Flags
from sdp_meta.errors import SdpMetaError
from sdp_meta.errors.annotations import Annotation
from sdp_meta.files.mounts import Mounts
from sdp_meta.spec.project import project_settings

GITHUB_SHOWS = 10
"""Of each level, in one step."""
_LONGEST_TITLE = 255
_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_DATA = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTY = _IN_DATA | {ord(":"): "%3A", ord(","): "%2C"}
_BREAKS_A_LINE = re.compile(r"\s*[\x00-\x1f\x7f-\x9f\u2028\u2029]\s*")


def github_commands(annotations: Iterable[Annotation], given: Flags) -> Iterator[str]:
    """The gravest first, since a job has a limit too."""
    annotations, mounts = list(annotations), _mounts(given)
    for severity, level in _LEVELS.items():
        alike = [each for each in annotations if each.severity == severity]
        yield from (_command(level, each, mounts) for each in alike[:GITHUB_SHOWS])
        if rest := len(alike[GITHUB_SHOWS:]):
            yield f"GitHub shows {GITHUB_SHOWS} {level}s of a step. The log above has {rest:,} more."


def _command(level: str, annotation: Annotation, mounts: Mounts) -> str:
    properties: dict[str, object] = {"title": annotation.title[:_LONGEST_TITLE]}
    message, file = annotation.message, _local_file(annotation, mounts)
    if file and (name := _in_repository(file)):
        properties = {"file": name, "line": annotation.line, "col": annotation.column, **properties}
    else:
        message = _with_position(annotation)
    written = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{level} {written}::{message.translate(_IN_DATA)}"


def _in_repository(file: Path) -> str | None:
    """A checkout that was made without git has only the runner's word for its root."""
    roots = [folder for folder in (Path.cwd(), *Path.cwd().parents, *file.parents) if (folder / ".git").exists()]
    roots.append(Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve())
    return next((file.relative_to(root).as_posix() for root in roots if file.is_relative_to(root)), None)


def editor_lines(annotations: Iterable[Annotation], given: Flags) -> Iterator[str]:
    """One line each, as a compiler's. An editor drops what has no file, so that stands at the project's settings."""
    settings = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    fallback, mounts = next(filter(Path.is_file, settings), Path.cwd() / "pyproject.toml"), _mounts(given)
    for each in annotations:
        if file := _local_file(each, mounts):
            text = f"{file}:{each.line or 1}:{each.column or 1}: {each.title}: {each.message}"
        else:
            text = f"{fallback}:1:1: {each.title}: {_with_position(each)}"
        yield _BREAKS_A_LINE.sub(" ", text)


def _with_position(annotation: Annotation) -> str:
    position = ":".join(str(part) for part in (annotation.file, annotation.line) if part)
    return f"{position}: {annotation.message}" if position else annotation.message


def _local_file(annotation: Annotation, mounts: Mounts) -> Path | None:
    with suppress(SdpMetaError):  # It is remote, and has no mount.
        if annotation.file and os.path.isfile(path := mounts.resolve(annotation.file)):
            return Path(path).parent.resolve() / Path(path).name
    return None


def _mounts(given: Flags) -> Mounts:
    with suppress(SdpMetaError, OSError):  # That the settings cannot be read may be the very finding.
        given = given.over(project_settings(Path.cwd()))
    return Mounts(given.mounts)
