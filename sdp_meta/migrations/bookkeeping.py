"""Read and correct the ledger without running any file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sdp_meta.migrations import environment
from sdp_meta.migrations.errors import MigrationError
from sdp_meta.migrations.files import Migration
from sdp_meta.migrations.folder import find_key, read_migrations, up_to
from sdp_meta.migrations.lease import WAIT_SECONDS, Lease
from sdp_meta.migrations.ledger import Ledger
from sdp_meta.migrations.namespace import Namespace
from sdp_meta.migrations.states import Entry, MigrationStatus, refuse_problems, statuses
from sdp_meta.migrations.takeover import adoptions

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def status(
    spark: SparkSession, migrations_dir: str | Path, *, catalog: str, schema: str, is_dbr: bool | None = None
) -> list[MigrationStatus]:
    """Where each file stands. It writes nothing, and waits for nobody."""
    is_dbr = environment.is_dbr() if is_dbr is None else is_dbr
    migrations, ledger = read_migrations(Path(migrations_dir)), Ledger(spark, Namespace.parse(catalog, schema))
    snapshot = ledger.read()
    entries = [*snapshot.entries, *adoptions(ledger, migrations, snapshot.entries, is_dbr=is_dbr)]
    return statuses(migrations, entries, is_dbr=is_dbr, is_leased=snapshot.holder is not None)


def baseline(
    spark: SparkSession,
    migrations_dir: str | Path,
    revision: str,
    *,
    catalog: str,
    schema: str,
    wait_seconds: float = WAIT_SECONDS,
) -> list[Migration]:
    """Record this revision, and those before it in its chain, as applied. Returns the files that were not yet."""
    migrations, ledger = read_migrations(Path(migrations_dir)), Ledger(spark, Namespace.parse(catalog, schema))
    covered = up_to(migrations, revision)
    lease = Lease(ledger, wait_seconds=wait_seconds)
    while True:
        snapshot = lease.wait_until_free()
        found = statuses(migrations, snapshot.entries, is_dbr=True, is_leased=False)
        refuse_problems(found)
        due = {status.key for status in found if status.is_due and status.chain == covered[-1].chain}
        files = [migration for migration in covered if migration.key in due]
        entries = [Entry.of("baselined", migration) for migration in files]
        if not entries or lease.claim(entries, snapshot, is_dbr=environment.is_dbr()):
            return files


def repair(
    spark: SparkSession,
    migrations_dir: str | Path,
    revision: str,
    *,
    mark_as: Literal["applied", "pending"],
    catalog: str,
    schema: str,
    wait_seconds: float = WAIT_SECONDS,
) -> MigrationStatus:
    """Settle one revision: as `applied`, with the file's present checksum, or as `pending`, so that it runs again.

    Returns where it stood before.
    """
    if mark_as not in ("applied", "pending"):
        raise MigrationError(f"A revision is marked as 'applied' or 'pending', not as {mark_as!r}.")
    migrations, ledger = read_migrations(Path(migrations_dir)), Ledger(spark, Namespace.parse(catalog, schema))
    lease, is_dbr = Lease(ledger, wait_seconds=wait_seconds), environment.is_dbr()
    while True:
        snapshot = lease.wait_until_free()
        adopted = adoptions(ledger, migrations, snapshot.entries, is_dbr=is_dbr)
        found = {s.key: s for s in statuses(migrations, [*snapshot.entries, *adopted], is_dbr=True, is_leased=False)}
        before = found[find_key(list(found), revision)]
        if before.state == mark_as or lease.claim(
            [*adopted, _correction(before, mark_as, migrations)], snapshot, is_dbr=is_dbr
        ):
            return before


def _correction(before: MigrationStatus, mark_as: str, migrations: Sequence[Migration]) -> Entry:
    migration = next((migration for migration in migrations if migration.key == before.key), None)
    if mark_as == "applied" and migration is None:
        raise MigrationError(f"No file has revision {before.revision}. Restore {before.file}, or mark it as pending.")
    if mark_as == "applied" and before.state == "pending" and before.event is None:
        raise MigrationError(
            f"{before.file} was never tried, so there is nothing to repair. "
            f"To record it and the files before it as applied, use `sdp-meta migrate baseline {before.revision}`."
        )
    checksum = migration.checksum if migration else ""
    return Entry(f"marked_{mark_as}", *before.key, before.file, checksum, f"was {before.state}")
