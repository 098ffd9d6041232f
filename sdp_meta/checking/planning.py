"""All that `sdp-meta plan` compares: onboarding files, migrations, the groups' settings and hand-written source."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sdp_meta.checking.flags import ChoiceOfFilesError, Flags
from sdp_meta.deploy.bundles import BundleError, find_bundle, generated_files, read_bundle, read_target
from sdp_meta.deploy.group_changes import group_notes
from sdp_meta.deploy.hand_written import hand_written_files
from sdp_meta.errors import SdpMetaError
from sdp_meta.files.mounts import Mounts, read_metadata
from sdp_meta.impact.acknowledged import acknowledged_file, with_consent
from sdp_meta.impact.baseline import Baseline, open_baseline
from sdp_meta.impact.deployed import ComparedFiles, changes_since
from sdp_meta.impact.hand_written import SourceChange, source_changes
from sdp_meta.impact.rendering import as_data
from sdp_meta.impact.verdicts import Changes
from sdp_meta.spec.folders import onboarding_in
from sdp_meta.spec.project import NAME_THE_FILES, project_settings
from sdp_meta.spec.source_files import NamedFiles

if TYPE_CHECKING:
    from sdp_meta.impact.migrations import MigrationChanges

_MIGRATIONS_LEFT_OUT = "migrations/ was not compared. Give --migrations-dir, or set migrations-dir in [tool.sdp-meta]."
Warn = Callable[[str], object]


@dataclass(frozen=True)
class ProjectChanges:
    changes: Changes
    unassessed: Sequence[SourceChange]

    def as_data(self) -> dict[str, Any]:
        return as_data(self.changes, self.unassessed)


def plan_project(
    given: Flags, against: str, *, warn: Warn, groups: Sequence[str] = (), acknowledge: Sequence[str] = ()
) -> ProjectChanges:
    """What deploying the project in the current folder would do. `warn` hears of a bundle that cannot be read."""
    here = Path.cwd()
    flags = given.settled(here)
    now = ComparedFiles(
        files=flags.files, env=flags.env, variables=flags.variables, mounts=Mounts(flags.mounts), **flags.place
    )
    named = NamedFiles.of(now.files, now.mounts.read_bytes)
    sources = [Path(now.mounts.resolve(file)).absolute() for file in named.sources]
    with open_baseline(against, replace(now, files=named.onboarding).paths or sources or [_bundle_file()]) as baseline:
        then = _as_deployed(given, now, baseline, warn)
        moved = {str(baseline.counterpart(Path(now.mounts.resolve(file)).absolute())): file for file in then.files}
        old = NamedFiles.of(moved, read_metadata)
        # A folder that has lost its last onboarding file has not become one of sources.
        had = [moved[file] for file in old.onboarding if onboarding_in(file, read_metadata)]
        changes = Changes(tables=(), unchanged=())
        migrations = _migration_changes(flags.migrations_dir, now, baseline) if flags.migrations_dir else None
        if files := named.onboarding or had:
            then = replace(then, files=[moved[file] for file in old.onboarding] or files)
            today, moves = replace(now, files=files), migrations.destinations if migrations else {}
            changes = changes_since(baseline, then, today, groups=groups, conf=flags.conf, destinations=moves)
        notes = list(changes.notes)
        if migrations:
            changes = changes.including(migrations.impacts(changes.guards))
        elif flags.migrations_dir:
            notes.append(f"{baseline.name} does not hold {flags.migrations_dir}: it is not compared.")
        elif any(Path("migrations").rglob("*.sql")):
            notes.append(_MIGRATIONS_LEFT_OUT)
        if here.is_relative_to(baseline.root):
            notes += group_notes(baseline.counterpart(here), here, flags.target, groups)
        before = [*map(Path, old.sources), *_bundled(baseline.counterpart(here), flags, warn, within=baseline.copy)]
        after = [*sources, *_bundled(here, flags, warn, within=baseline.root)]
        unassessed = source_changes(baseline, before, after)
        consents = acknowledged_file(here)
        changes = with_consent(replace(changes, notes=tuple(notes)), consents, baseline.counterpart(consents))
    return ProjectChanges(changes.acknowledging(acknowledge), unassessed)


def _migration_changes(folder: Path, now: ComparedFiles, baseline: Baseline) -> "MigrationChanges | None":
    """None if the baseline does not reach the folder."""
    from sdp_meta.impact.migrations import MigrationChanges  # It brings Jinja, which is slow to import.

    if (then := baseline.counterpart(folder.absolute())) == folder.absolute():
        return None
    if not then.is_dir() and Path.cwd().is_relative_to(baseline.root):
        then = Path(project_settings(baseline.counterpart(Path.cwd())).get("migrations-dir", then))
    return MigrationChanges(then, folder, catalog=now.catalog, schema=now.schema, variables=now.variables)


def _bundle_file() -> Path:
    """With no FILES, only a bundle's source is compared. One with generated pipelines has onboarding files too."""
    with suppress(BundleError):
        if not generated_files((file := find_bundle(Path.cwd())).parent):
            return file
    raise ChoiceOfFilesError(NAME_THE_FILES)


def _bundled(folder: Path, flags: Flags, warn: Warn, *, within: Path) -> list[Path]:
    """The hand-written files of the nearest bundle, if the comparison reaches it."""
    try:
        file = find_bundle(folder)
    except BundleError:
        return []
    if not file.resolve().is_relative_to(within):
        return []
    try:
        return hand_written_files(read_bundle(folder), flags.target, flags.variables, Mounts(flags.mounts))
    except SdpMetaError as error:
        warn(f"The hand-written source of {file} cannot be listed: {error}")
        return []


def _as_deployed(given: Flags, now: ComparedFiles, baseline: Baseline, warn: Warn) -> ComparedFiles:
    """A flag that was given holds for both sides. Each side has its own pyproject.toml and databricks.yml."""
    if not Path.cwd().is_relative_to(baseline.root):
        return now
    old = _configured(baseline.counterpart(Path.cwd()), given.target, warn)
    variables = {**now.variables, **old.get("var", {}), **given.variables}
    if "files" in old:
        old["files"] = [str(baseline.today(Path(file))) if Path(file).is_absolute() else file for file in old["files"]]
    chosen = {key: old[key] for key in ("files", "env", "catalog", "schema") if key in old and not getattr(given, key)}
    return replace(now, variables=variables, **chosen)


def _configured(folder: Path, target: str | None, warn: Warn) -> dict[str, Any]:
    settings = project_settings(folder)
    try:
        return read_target(folder, target).over(settings) if target else settings
    except BundleError as error:
        warn(f"The baseline is read with today's values of the target {target}: {error}")
        return {key: value for key, value in settings.items() if key == "files"}
