"""One run: validate, migrate, update, report."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sdp_meta.errors.diagnostics import Diagnostic
from sdp_meta.local import Warehouse
from sdp_meta.local.installation import spark_home
from sdp_meta.local.jvm import tune_for_small_data
from sdp_meta.runner.bundled import with_bundle
from sdp_meta.runner.definition import Definition, OnFlow
from sdp_meta.runner.request import RunRequest, RunResult, files_under, source_paths
from sdp_meta.sql.names import quote

if TYPE_CHECKING:
    from sdp_meta.migrations import AppliedMigration


_SMALL_BYTES = 50_000_000


def run(
    request: RunRequest, on_flow: OnFlow | None = None, on_warning: Callable[[Diagnostic], object] = lambda _: None
) -> RunResult:
    """A wrong definition or a failed migration raises. A failed flow is in the result."""
    spark_home()  # Without it, validation would blame the transforms that import pyspark.
    request = with_bundle(request)
    definition = Definition.of(request)
    for warning in definition.warnings:
        on_warning(warning)
    if _is_small(definition, request):
        tune_for_small_data()
    with request.open_warehouse() as warehouse:
        applied = apply_migrations(warehouse, request)
        definition.prepare(warehouse, request, stages=True)
        update = definition.update(warehouse, request, on_flow)
        applied += update.migrations
        if request.report:
            from sdp_meta.report import write_report

            write_report(request.report, plan=definition.plan, update=update, migrations=applied, warehouse=warehouse)
    return RunResult(plan=definition.plan, warnings=definition.warnings, migrations=applied, update=update)


def apply_migrations(warehouse: Warehouse, request: RunRequest) -> "tuple[AppliedMigration, ...]":
    """Those of the request; or those of its job, after the schemas that a deployment would have created."""
    if request.job:
        for schema in request.job.schemas:
            warehouse.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {quote(*schema)}")
    request = request.as_for_migrations()
    if request.migrations_dir is None:
        return ()
    from sdp_meta.runner.migrating import LocalMigrations

    return LocalMigrations(warehouse, request, request.migrations_dir).before_pipeline()


def _is_small(definition: Definition, request: RunRequest) -> bool:
    """The sources of hand-written code are unknown until it runs, so its mounts stand for them."""
    sources = source_paths(definition.plan, request.mounts) if definition.plan else request.mounts.folders.values()
    sizes = (status.st_size for _, status in files_under([*sources, Path(request.warehouse)]))
    return all(total < _SMALL_BYTES for total in itertools.accumulate(sizes))
