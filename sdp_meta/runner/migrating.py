"""A local run's migrations. Once they are applied, a note spares the next run the reading of their ledger.

What is due, and what is refused, follows from the ledger and the files' checksums alone, and the note holds for just
those. With any other ledger or files, the ledger is read as ever.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from sdp_meta.local import Warehouse
from sdp_meta.local.layout import SchemaName, WarehouseLayout
from sdp_meta.local.store.notes import Note, stamps_under
from sdp_meta.local.tuning import WITH_SMALL_READS, temporary_settings
from sdp_meta.migrations import AppliedMigration, LateMigrations, migrate, migrate_after_pipeline, status
from sdp_meta.migrations.folder import AFTER_PIPELINE
from sdp_meta.migrations.ledger import TABLE
from sdp_meta.migrations.preparing import prepare
from sdp_meta.runner.request import RunRequest

_SETTLED = ("applied", "databricks_only")


class LocalMigrations:
    def __init__(self, warehouse: Warehouse, request: RunRequest, folder: Path) -> None:
        """It renders the files, so a wrong template or a missing variable raises even if all are applied."""
        self._warehouse, self._folder, self._variables = warehouse, folder, request.variables
        self._target: dict[str, Any] = {"catalog": request.catalog, "schema": request.schema, "is_dbr": False}
        chain = prepare(folder, **self._target, variables=request.variables, to=None)
        self._files = [(*file.key, file.checksum) for file in chain.migrations]
        layout, namespace = WarehouseLayout(warehouse.path), SchemaName(chain.namespace.catalog, chain.namespace.schema)
        self._ledger = layout.table(namespace.table([TABLE]))
        self._note_file = layout.state / "migrations" / f"{namespace}.json"

    def before_pipeline(self) -> tuple[AppliedMigration, ...]:
        """A file after the pipeline never keeps the data from loading."""
        if self._note().recall() in ([], [AFTER_PIPELINE]):
            return ()
        with self._noted() as spark:
            return tuple(migrate(spark, self._folder, **self._target, variables=self._variables, output_dir=None))

    def after_pipeline(self, not_updated: Collection[str]) -> LateMigrations:
        if self._note().recall() == []:
            return LateMigrations()
        with self._noted() as spark:
            return migrate_after_pipeline(
                spark, self._folder, **self._target, variables=self._variables, not_updated=not_updated
            )

    @contextmanager
    def _noted(self) -> Iterator[SparkSession]:
        """Afterwards, note which chains have a file that is not applied."""
        with temporary_settings(spark := self._warehouse.spark, WITH_SMALL_READS):
            yield spark
            # The ledger is stamped before it is read, so a row that another process adds is never missed.
            if (self._ledger / "_delta_log").is_dir() and (note := self._note()).recall() is None:
                found = status(spark, self._folder, **self._target)
                note.keep(sorted({each.chain for each in found if each.state not in _SETTLED}))

    def _note(self) -> Note:
        return Note(self._note_file, [self._files, stamps_under(self._ledger)])
