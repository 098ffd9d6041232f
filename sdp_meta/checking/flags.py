"""What a caller states, and how `[tool.sdp-meta]` and a bundle's target fill in the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sdp_meta.deploy.bundles import read_target
from sdp_meta.errors import SdpMetaError
from sdp_meta.spec.project import project_settings


class ChoiceOfFilesError(SdpMetaError):
    """The caller has not said which files it means."""


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The flags of the same names. One that is None or empty was not given."""

    files: Sequence[str] = ()
    target: str | None = None
    env: str | None = None
    catalog: str | None = None
    schema: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, str | Path] = field(default_factory=dict)
    conf: Mapping[str, str] = field(default_factory=dict)
    migrations_dir: Path | None = None
    pipeline: str | None = None
    root_path: Path | None = None
    warehouse: Path | None = None
    """These three are for `validate` alone."""

    def settled(self, folder: Path) -> "Flags":
        """What was given wins over the target, and the target over `[tool.sdp-meta]`. Both are read now."""
        settings = project_settings(folder)
        return self.over(read_target(folder, self.target).over(settings) if self.target else settings)

    def over(self, settings: Mapping[str, Any]) -> "Flags":
        def path(key: str) -> Path | None:
            return Path(settings[key]) if key in settings else None

        return replace(
            self,
            files=tuple(self.files or settings.get("files", ())),
            env=settings.get("env") if self.env is None else self.env,
            catalog=settings.get("catalog") if self.catalog is None else self.catalog,
            schema=settings.get("schema") if self.schema is None else self.schema,
            variables={**settings.get("var", {}), **self.variables},
            mounts={**settings.get("mount", {}), **self.mounts},
            conf={**settings.get("conf", {}), **self.conf},
            migrations_dir=self.migrations_dir or path("migrations-dir"),
            pipeline=self.pipeline or settings.get("pipeline"),
            root_path=self.root_path or path("root-path"),
            warehouse=self.warehouse or path("warehouse"),
        )

    @property
    def place(self) -> dict[str, Any]:
        """The catalog and the schema, as arguments of whatever has its own defaults for them."""
        named = {"catalog": self.catalog, "schema": self.schema}
        return {key: value for key, value in named.items() if value is not None}
