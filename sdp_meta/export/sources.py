"""A plan as source files: one for each layer of an entry, in a folder for each group and layer.

Each group is lowered by itself, as the pipeline that it is.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from sdp_meta.export.printing import module_of
from sdp_meta.flows.lowering import WAITING, WAITING_ROWS, Call, blamed_on, lower
from sdp_meta.flows.pausing import without_paused
from sdp_meta.flows.queries import Queries
from sdp_meta.flows.settings import GivenSettings
from sdp_meta.plan import Plan, Table
from sdp_meta.plan.datasets import Entry, EntryKey
from sdp_meta.plan.resets import ALLOW_RESET, allowing_reset
from sdp_meta.spec.groups import key_of

REASONS = {
    "snapshot deliveries": ("snapshots", "snapshot_stream", "guard_snapshot"),
    "a flow that runs once": ("Backfill", "read_files_once"),
    "a contract": ("as_contract",),
    "a transform that is no plain call": ("as_transform",),
    "a variance check": ("differing_rows", "check_summary"),
    "table checks": ("offending_keys", "offence_summary"),
}
"""Why a file imports sdp_meta, and what it then calls."""


@dataclass(frozen=True, kw_only=True)
class ExportedFile:
    path: str
    """Within the export's folder, with forward slashes."""
    text: str
    entry: Entry
    needs: tuple[str, ...]
    """Those of REASONS that it has."""
    user_modules: tuple[str, ...]
    left_to_finish: tuple[str, ...]
    """What the entry says and no pipeline can do."""


@dataclass(frozen=True)
class Export:
    files: tuple[ExportedFile, ...]
    paused: tuple[Entry, ...]
    """They have no file."""


def export_plan(plan: Plan, configuration: Mapping[str, str] | None = None) -> Export:
    """`configuration` is the pipeline's. What it would decide in an update is decided now."""
    settings = GivenSettings(configuration or {})
    plan = allowing_reset(plan, settings.items(ALLOW_RESET))
    groups: dict[str, set[EntryKey]] = {}
    for entry in plan.entries:
        groups.setdefault(entry.group, set()).add(entry.key)
    files = [file for keys in groups.values() for file in _pipeline_files(plan.only(keys), settings)]
    imported = {module.partition(".")[0] for file in files for module in file.user_modules}
    # No import finds a file with a hyphen in its name.
    files = [
        replace(file, path=file.path.replace(".py", "-entry.py")) if PurePath(file.path).stem in imported else file
        for file in files
    ]
    paused = tuple(entry for entry in plan.entries if entry.paused)
    return Export(tuple(sorted(files, key=lambda file: file.path)), paused)


def folder_of(group: str, layer: str) -> str:
    return f"{key_of(group)}/{layer}"


def _pipeline_files(plan: Plan, settings: GivenSettings) -> Iterator[ExportedFile]:
    """A paused table is taken to be built, so that what reads it is exported."""
    by_entry: dict[Entry, list[Call]] = {}
    for call in lower(Queries(without_paused(plan, settings, lambda _: True))):
        by_entry.setdefault(call.dataset.entry, []).append(call)
    for entry, calls in by_entry.items():
        # A source's folder is on the import path. With its layer before it, an id such as `json` hides no module.
        name = key_of(f"{entry.layer}_{entry.id}")
        yield _file(name, calls, f"The {entry.layer} layer of the entry {_in_prose(entry.id)}.", _left_to_finish(calls))
    if not by_entry:
        waiting = Call(plan.tables[0], "materialized_view", WAITING, WAITING_ROWS)
        yield _file(
            "sdp_meta_waiting", [waiting], "Every entry is paused, and a pipeline with no table would fail.", ()
        )


def _file(name: str, calls: Sequence[Call], summary: str, left_to_finish: tuple[str, ...]) -> ExportedFile:
    with blamed_on(calls[-1].dataset):
        module, entry = module_of(calls, summary), calls[0].dataset.entry
    return ExportedFile(
        path=f"{folder_of(entry.group, entry.layer)}/{name}.py",
        text=module.text,
        entry=entry,
        needs=tuple(reason for reason, helpers in REASONS.items() if {*helpers} & {*module.helpers}),
        user_modules=module.user_modules,
        left_to_finish=left_to_finish,
    )


def _left_to_finish(calls: Sequence[Call]) -> tuple[str, ...]:
    tables = [call.dataset for call in calls if isinstance(call.dataset, Table)]
    found = {
        "tags": any(table.tags or table.column_tags for table in tables),
        "grants": any(table.grants for table in tables),
        "a monitor": any(table.monitor for table in tables),
    }
    return tuple(name for name, is_used in found.items() if is_used)


def _in_prose(text: str) -> str:
    """For a docstring, which need not be exact."""
    return re.sub(r"[^\w./ -]", "?", text[:70], flags=re.ASCII)
