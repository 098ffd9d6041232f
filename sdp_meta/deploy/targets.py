"""One target of a bundle, with its `${...}` references resolved as far as that can be done without a workspace."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdp_meta.deploy.bundle_files import Bundle, BundleError, merged, read_bundle, section
from sdp_meta.errors import did_you_mean

_REFERENCE = re.compile(r"\$\{([A-Za-z_][\w-]*(?:\.[\w-]+|\[\d+\])*)\}")
_KNOWN_ONLY_ONLINE = re.compile(r"workspace\.|bundle\.(git\.|uuid$)|resources\.[\w-]+\.[\w-]+\.(id|url)$")


class NeedsWorkspaceError(BundleError):
    """The value is not a mistake, but only a deployment knows it."""


def placeholder_references(settings: dict[str, Any]) -> dict[str, str]:
    """What fills `{name}` in onboarding files and migrations: the bundle's schema, volume or variable of that name."""
    return (
        {name: f"${{var.{name}}}" for name in section(settings, "variables")}
        | {key: f"${{resources.volumes.{key}.volume_path}}" for key in section(settings, "resources", "volumes")}
        | {key: f"${{resources.schemas.{key}.name}}" for key in section(settings, "resources", "schemas")}
    )


@dataclass(frozen=True)
class Target:
    name: str
    settings: dict[str, Any]
    """The bundle's, with the target's own laid over them."""

    @property
    def placeholders(self) -> dict[str, str]:
        """The value of each placeholder that is text and is known offline."""
        values = {}
        for name, reference in placeholder_references(self.settings).items():
            with suppress(NeedsWorkspaceError):
                values[name] = self.resolve(reference)
        return {name: value for name, value in values.items() if isinstance(value, str)}

    @property
    def env(self) -> str:
        """The variable `env`, or else the target's name."""
        return self.resolve("${var.env}") if "env" in section(self.settings, "variables") else self.name

    def resolve(self, value: Any, _trail: tuple[str, ...] = ()) -> Any:
        """The value, at any depth, with its references filled in."""
        if isinstance(value, dict):
            return {key: self.resolve(item, _trail) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolve(item, _trail) for item in value]
        if not isinstance(value, str):
            return value
        if whole := _REFERENCE.fullmatch(value):
            return self._follow(whole[1], _trail)
        return _REFERENCE.sub(lambda found: str(self._follow(found[1], _trail)), value)

    def _follow(self, reference: str, trail: tuple[str, ...]) -> Any:
        if reference in trail:
            raise BundleError(f"The bundle's references go in a circle: {' -> '.join((*trail, reference))}.")
        trail = (*trail, reference)
        if volume := re.fullmatch(r"(resources\.volumes\.[\w-]+)\.volume_path", reference):
            parts = (self._follow(f"{volume[1]}.{field}", trail) for field in ("catalog_name", "schema_name", "name"))
            return "/".join(("/Volumes", *parts))
        value: Any = self.settings
        for step in re.findall(r"[\w-]+", re.sub(r"^variables\.([\w-]+)\.value", r"var.\1", reference)):
            value = self._step(self.resolve(value, trail) if isinstance(value, str) else value, step, reference)
        return self.resolve(value, trail)

    def _step(self, value: Any, step: str, reference: str) -> Any:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            return value[int(step)]
        keys = value if isinstance(value, dict) else {}
        if keys.get(step) is not None:
            return keys[step]
        if reference.startswith("var.") and step in keys:
            advice = f"Set BUNDLE_VAR_{step} in the environment."
            raise NeedsWorkspaceError(f"The variable '{step}' has no value in the target '{self.name}'. {advice}")
        if _KNOWN_ONLY_ONLINE.match(reference):
            raise NeedsWorkspaceError(f"Only a workspace knows ${{{reference}}}.")
        raise BundleError(f"The bundle refers to ${{{reference}}}, and has no '{step}'.{did_you_mean(step, keys)}")


def read_target(start: Path, name: str) -> Target:
    """A target of the nearest bundle. Development mode's prefix on schema names needs the user, and is left out."""
    return target_of(read_bundle(start), name)


def target_of(bundle: Bundle, name: str) -> Target:
    if name not in (known := bundle.target_names):
        advice = f"Its targets are: {', '.join(known) or 'none'}.{did_you_mean(name, known)}"
        raise BundleError(f"{bundle.file} has no target '{name}'. {advice}")
    own = section(bundle.settings, "targets", name)
    overrides = {key: value for key, value in own.items() if key != "variables"} | {"bundle": {"target": name}}
    return Target(name, merged(bundle.settings, overrides) | {"var": _variables(bundle, name)})


def _variables(bundle: Bundle, target: str) -> dict[str, Any]:
    """In the CLI's order: the environment, the file of overrides, the target, the default."""
    declared = section(bundle.settings, "variables")
    own = section(bundle.settings, "targets", target, "variables")
    for name in own.keys() - declared.keys():
        raise BundleError(
            f"The target '{target}' sets '{name}', which is not under variables.{did_you_mean(name, declared)}"
        )
    values = {name: _value_of(own.get(name, definition)) for name, definition in declared.items()}
    values |= _overrides(bundle.root / ".databricks" / "bundle" / target / "variable-overrides.json")
    return {name: os.environ.get(f"BUNDLE_VAR_{name}", values[name]) for name in declared}


def _value_of(definition: Any) -> Any:
    is_long_form = isinstance(definition, dict) and definition.keys() <= {"default", "description", "type", "lookup"}
    return definition.get("default") if is_long_form else definition


def _overrides(file: Path) -> Mapping[str, Any]:
    if not file.is_file():
        return {}
    try:
        return dict(json.loads(file.read_bytes(), parse_int=str, parse_float=str))
    except (ValueError, TypeError) as error:
        raise BundleError(f"{file} must be a JSON object of variables: {error}") from error
