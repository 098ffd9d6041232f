"""All that `sdp-meta validate` finds."""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from sdp_meta.checking.flags import ChoiceOfFilesError, Flags
from sdp_meta.deploy.group_checks import ProjectCheck
from sdp_meta.errors import listed
from sdp_meta.errors.diagnostics import Diagnostic, in_file_order
from sdp_meta.files.mounts import Mounts
from sdp_meta.plan import Naming, Plan
from sdp_meta.spec.entries import LoadedSpec
from sdp_meta.spec.group_settings import project_groups
from sdp_meta.spec.project import FILES_AND_PIPELINE, NO_FILES_OR_PIPELINE, project_settings
from sdp_meta.spec.source_files import NamedFiles
from sdp_meta.validation.validating import Validation, validate

if TYPE_CHECKING:
    from sdp_meta.runner import RunRequest

JSON_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class ProjectValidation:
    validation: Validation
    named: NamedFiles
    passed: bool
    unchecked: Sequence[str]
    """Hand-written source, unless Spark analysed it."""

    def as_data(self) -> dict[str, Any]:
        findings = {"format": JSON_FORMAT, "passed": self.passed, **asdict(self.validation)}
        return findings | ({"unchecked": list(self.unchecked)} if self.unchecked else {})

    @property
    def summary(self) -> str:
        result, named = self.validation, self.named
        verdict = "Valid" if self.passed else "Not valid"
        findings = f"{_counted(result.count('error'), 'error')}, {_counted(result.count('warning'), 'warning')}"
        scope = f"{_counted(result.entries, 'entry', 'entries')}, {_counted(result.tables, 'table')}"
        scope += f", in {', '.join(result.environments)}" if result.environments else ""
        if named.sources:
            sources = _counted(len(named.sources), "source file") + (" not checked" if self.unchecked else "")
            scope = f"{scope}; {sources}" if named.onboarding else sources
        if self.unchecked and (self.passed or not named.onboarding):
            verdict = "Checked in part" if named.onboarding else "Not checked"
        return f"{verdict}: {findings}. {scope}."


def validate_project(
    given: Flags, *, strict: bool = False, compat: bool = False, deep: bool = False
) -> ProjectValidation:
    """Of the project in the current folder. With `deep`, Spark analyses each flow too."""
    flags = _files_or_pipeline(given)
    leave_out = [folder for folder in (flags.warehouse, flags.migrations_dir) if folder]
    with TemporaryDirectory() if deep else nullcontext("") as empty:
        warehouse = flags.warehouse if flags.warehouse and flags.warehouse.is_dir() else Path(empty)
        if request := _request(given, flags, warehouse) if deep or flags.pipeline else None:
            bundled = ("env", "catalog", "schema", "variables", "migrations_dir")
            flags = replace(flags, files=[*map(str, request.files)], **{key: getattr(request, key) for key in bundled})
        read = Mounts(flags.mounts).read_bytes
        named = NamedFiles.of(flags.files, read, leave_out=leave_out)
        has_all_files = not (flags.pipeline or given.files)
        result = _validated(named, flags, request if deep else None, compat=compat, has_all_files=has_all_files)
    notes = [*(request.notes if request else ()), *named.notes(read)]
    if unchecked := [] if deep else [os.path.relpath(file) for file in named.sources]:
        message = f"Hand-written source is checked only with --deep, so nothing is known of {listed(unchecked)}."
        notes.append(Diagnostic("warning" if named.onboarding else "error", "not-analysed", message))
    result = replace(result, diagnostics=(*result.diagnostics, *notes))
    return ProjectValidation(validation=result, named=named, passed=result.passes(strict=strict), unchecked=unchecked)


def _files_or_pipeline(given: Flags) -> Flags:
    """The settled flags, with only one of the two. If the project names both, its files say more."""
    if given.files and given.pipeline:
        raise ChoiceOfFilesError(FILES_AND_PIPELINE)
    flags = given.settled(Path.cwd())
    if flags.files and not given.pipeline:
        return replace(flags, pipeline=None)
    if not flags.pipeline:
        raise ChoiceOfFilesError(NO_FILES_OR_PIPELINE)
    return replace(flags, files=())


def _request(given: Flags, flags: Flags, warehouse: Path) -> "RunRequest":
    from sdp_meta.local import UpdateOptions
    from sdp_meta.runner import PipelineChoice, RunRequest
    from sdp_meta.runner.bundled import with_bundle

    request = RunRequest(
        files=flags.files,
        warehouse=warehouse,
        root_path=flags.root_path,
        env=flags.env,
        variables=flags.variables,
        mounts=Mounts(flags.mounts),
        migrations_dir=flags.migrations_dir,
        options=UpdateOptions(functions=project_settings(Path.cwd()).get("functions", {}), conf=flags.conf),
        **flags.place,
    )
    if not flags.pipeline:
        return request
    overrides = {key: getattr(given, key) for key in ("target", "variables", "conf", "env", "root_path")}
    choice = PipelineChoice(key=flags.pipeline, folder=Path.cwd(), **overrides, **given.place)
    return with_bundle(replace(request, pipeline=choice))


def _validated(
    named: NamedFiles, flags: Flags, deep: "RunRequest | None", *, compat: bool, has_all_files: bool
) -> Validation:
    def analyse(plan: Plan | None, env: str | None) -> list[Diagnostic]:
        from sdp_meta import runner

        return runner.analyse(plan, replace(deep, env=env)) if deep else []

    if not named.onboarding:
        found = in_file_order(analyse(None, flags.env)) if deep else ()
        return Validation(diagnostics=found, environments=(), entries=0, tables=0)
    return validate(
        named.onboarding,
        env=flags.env,
        variables=flags.variables,
        read=Mounts(flags.mounts).read_bytes,
        naming=Naming(**flags.place),
        migrations_dir=flags.migrations_dir,
        notes=_differences if compat else None,
        analyse=analyse if deep else None,
        deployed=ProjectCheck(
            folder=Path.cwd(),
            groups=project_groups(Path.cwd()),
            has_all_files=has_all_files,
            only_target=flags.target,
            migrations_dir=flags.migrations_dir,
            variables=flags.variables,
            conf=flags.conf,
        ),
    )


def _differences(specs: Sequence[LoadedSpec], plan: Plan) -> Iterable[Diagnostic]:
    from sdp_meta.compat.differences import differences

    return differences(specs, plan)


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
