"""databricks.yml and the files that it includes, merged as the Databricks CLI merges them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sdp_meta.errors import SdpMetaError

_ROOT_FILES = ("databricks.yml", "databricks.yaml")


class BundleError(SdpMetaError):
    """The bundle cannot be read, or lacks what was asked of it."""


@dataclass(frozen=True)
class Bundle:
    file: Path
    settings: dict[str, Any]

    @property
    def root(self) -> Path:
        return self.file.parent

    @property
    def target_names(self) -> list[str]:
        return list(section(self.settings, "targets"))


def find_bundle(start: Path) -> Path:
    """The nearest databricks.yml, in this folder or above it."""
    start = start.absolute()
    for folder in (start, *start.parents):
        for name in _ROOT_FILES:
            if (folder / name).is_file():
                return folder / name
    raise BundleError(
        f"There is no databricks.yml in {start} or above it. `sdp-meta init DIR` makes a project with one."
    )


def read_bundle(start: Path, *, leave_out: Collection[Path] = ()) -> Bundle:
    file = find_bundle(start)
    settings = read_settings(file)
    patterns = settings.get("include") or []
    if not isinstance(patterns, list) or not all(
        isinstance(p, str) and p and not Path(p).is_absolute() for p in patterns
    ):
        raise BundleError(f"{file}: include must be a list of relative paths or patterns.")
    for included in dict.fromkeys(path for pattern in patterns for path in sorted(file.parent.glob(pattern))):
        if included != file and included not in leave_out:
            settings = merged(settings, read_settings(included))
    return Bundle(file, settings)


def read_settings(file: Path) -> dict[str, Any]:
    """Every scalar is kept as the text that was written: a variable of 007 or `no` is not a number or a flag."""
    try:
        with file.open("rb") as stream:
            settings = yaml.load(stream, _TextLoader) or {}
    except yaml.YAMLError as error:
        raise BundleError(f"{file} is not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        raise BundleError(f"{file} must be a map of settings.")
    return settings


class _TextLoader(yaml.SafeLoader):
    pass


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def merged(base: Any, override: Any) -> Any:
    """Maps merge by key, lists are joined, and any other value is replaced."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: merged(base.get(key), value) for key, value in override.items()}
    if isinstance(base, list) and isinstance(override, list):
        return base + override
    return base if override is None else override


def section(settings: dict[str, Any], *path: str) -> dict[str, Any]:
    """The map at a path of keys. It is empty if it is not set."""
    for depth, key in enumerate(path, 1):
        settings = settings.get(key) or {}
        if not isinstance(settings, dict):
            raise BundleError(f"In the bundle, {'.'.join(path[:depth])} must be a map.")
    return settings
