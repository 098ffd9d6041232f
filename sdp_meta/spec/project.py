"""The `[tool.sdp-meta]` table of the user's pyproject.toml."""

import sys
from pathlib import Path
from typing import Any

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.files.mounts import is_remote

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

NAME_THE_FILES = "Name the FILES, as files, folders or globs, or set `files` under [tool.sdp-meta] in pyproject.toml."
NO_FILES_OR_PIPELINE = f"{NAME_THE_FILES} For a bundle's pipeline, use --pipeline KEY."
FILES_AND_PIPELINE = "A pipeline has its files from the bundle. Give FILES or --pipeline, not both."
GROUPS = "groups"
_KINDS: dict[str, type] = {
    "files": list,
    "pipeline": str,
    "root-path": str,
    "env": str,
    "catalog": str,
    "schema": str,
    "warehouse": str,
    "migrations-dir": str,
    "var": dict,
    "mount": dict,
    "conf": dict,
    "functions": dict,
    GROUPS: dict,
}
_KIND_NAMES: dict[type, str] = {list: "a list of paths", str: "a string", dict: "a table"}


def project_table(start: Path) -> tuple[Path, dict[str, Any]]:
    """The nearest pyproject.toml, and its settings as they are written."""
    file = next((f for folder in (start, *start.parents) if (f := folder / "pyproject.toml").is_file()), None)
    if file is None:
        return start / "pyproject.toml", {}
    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
    except ValueError as error:
        raise SdpMetaError(f"{file}: {error}") from error
    if not (isinstance(tools, dict) and isinstance(settings := tools.get("sdp-meta", {}), dict)):
        raise SdpMetaError(f"{file}: tool.sdp-meta must be a table. Write [tool.sdp-meta] above its settings.")
    for key, value in settings.items():
        if key not in _KINDS:
            raise SdpMetaError(f"{file}: [tool.sdp-meta] has no setting '{key}'.{did_you_mean(key, _KINDS)}")
        if not isinstance(value, _KINDS[key]):
            raise SdpMetaError(f"{file}: '{key}' in [tool.sdp-meta] must be {_KIND_NAMES[_KINDS[key]]}.")
    return file, settings


def project_settings(start: Path) -> dict[str, Any]:
    """The settings of the nearest pyproject.toml that are defaults of flags, with their paths made absolute."""
    file, settings = project_table(start)
    return {key: _setting(key, value, file) for key, value in settings.items() if key != GROUPS}


def _setting(key: str, value: Any, file: Path) -> Any:
    def anchored(path: object) -> str:
        return str(path) if is_remote(str(path)) else str(file.parent / str(path))

    if isinstance(value, list):
        return [anchored(path) for path in value]
    if key in ("warehouse", "migrations-dir", "root-path"):
        return anchored(value)
    if isinstance(value, dict):
        return {name: anchored(item) if key == "mount" else item for name, item in _flattened(value).items()}
    return value


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """TOML reads `spark.sql.x = 1` as nested tables, where its author meant one dotted name."""
    flat: dict[str, str] = {}
    for name, item in table.items():
        if isinstance(item, dict):
            flat |= _flattened(item, f"{prefix}{name}.")
        else:
            flat[prefix + name] = str(item).lower() if isinstance(item, bool) else str(item)
    return flat
