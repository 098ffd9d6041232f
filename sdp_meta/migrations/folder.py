"""A migrations folder in either layout: one chain of files, or a subfolder for each of two chains."""

from collections.abc import Sequence
from pathlib import Path

from sdp_meta.errors import did_you_mean
from sdp_meta.migrations.chain import chain_problems, oldest_first
from sdp_meta.migrations.errors import MigrationError
from sdp_meta.migrations.files import ALL_SPARK, DBR_ONLY, Migration, parse_migration, read_text

# In the order in which the chains run.
SUBFOLDERS = {DBR_ONLY: "dbr_only_migrations", ALL_SPARK: "all_spark_migrations"}


def read_migrations(folder: Path) -> list[Migration]:
    """Every file in running order, or one error with all that is wrong with the chains."""
    migrations, problems = inspect_folder(folder)
    if problems:
        raise MigrationError("\n".join(problems))
    return migrations


def inspect_folder(folder: Path) -> tuple[list[Migration], list[str]]:
    """The files that can be read, in the best order there is, and the problems."""
    migrations, problems = [], []
    for chain, chain_folder in chain_folders(folder).items():
        files, chain_faults = inspect_chain(chain_folder, chain)
        migrations += files
        problems += chain_faults
    if not migrations and not problems:
        raise MigrationError(
            f"{folder} has no .sql files, neither directly nor in {' or '.join(SUBFOLDERS.values())}. "
            "Check the path, or write the first one with `sdp-meta migrate new`."
        )
    return migrations, problems


def inspect_chain(folder: Path, chain: str) -> tuple[list[Migration], list[str]]:
    migrations = []
    problems = [
        f"{path} would never run: a migration's name ends in lower-case .sql. Rename it, or move it away."
        for path in sorted(folder.glob("[!.]*.[sS][qQ][lL]"))
        if path.suffix != ".sql"
    ]
    for path in _sql_files(folder):
        try:
            migrations.append(parse_migration(path, chain, read_text(path)))
        except MigrationError as error:
            problems.append(str(error))
    # An unreadable file would also show as a gap in the chain.
    return oldest_first(migrations), problems or [f"{folder}: {problem}" for problem in chain_problems(migrations)]


def chain_folders(folder: Path) -> dict[str, Path]:
    """Where each chain's files are."""
    if not folder.is_dir():
        raise MigrationError(f"The migrations folder {folder} does not exist.{similar_folder_hint(folder)}")
    _refuse_mistyped_subfolders(folder)
    subfolders = {chain: folder / name for chain, name in SUBFOLDERS.items() if (folder / name).is_dir()}
    if subfolders and (strays := _sql_files(folder)):
        raise MigrationError(
            f"{folder} mixes two layouts: it has {' and '.join(path.name for path in subfolders.values())}, "
            f"and also {', '.join(path.name for path in strays)}. Move the files into a chain's folder."
        )
    return subfolders or {DBR_ONLY if folder.resolve().name == SUBFOLDERS[DBR_ONLY] else ALL_SPARK: folder}


def similar_folder_hint(folder: Path) -> str:
    siblings = folder.parent.iterdir() if folder.parent.is_dir() else ()
    return did_you_mean(folder.name, [sibling.name for sibling in siblings if sibling.is_dir()])


def _refuse_mistyped_subfolders(folder: Path) -> None:
    for child in sorted(folder.iterdir()):
        is_near = child.name.lower().startswith(("all", "dbr")) and did_you_mean(child.name, SUBFOLDERS.values())
        if is_near and child.name not in SUBFOLDERS.values() and child.is_dir() and _sql_files(child):
            raise MigrationError(f"The files in {child} would never run: no chain has that name.{is_near}")


def _sql_files(folder: Path) -> list[Path]:
    """Hidden files are editors' and macOS's droppings."""
    return sorted(p for p in folder.iterdir() if p.suffix == ".sql" and not p.name.startswith(".") and p.is_file())


def runs_here(migration: Migration, *, is_dbr: bool) -> bool:
    return is_dbr or migration.chain != DBR_ONLY


def find_key(keys: Sequence[tuple[str, str]], revision: str) -> tuple[str, str]:
    """The chain and id that the user means by `ID` or `CHAIN:ID`."""
    matches = [key for key in dict.fromkeys(keys) if revision in (key[1], ":".join(key))]
    if not matches:
        raise MigrationError(
            f"No migration has the revision id '{revision}'.{did_you_mean(revision, [key[1] for key in keys])} "
            "`sdp-meta migrate history` lists them."
        )
    if len(matches) > 1:
        raise MigrationError(f"Both chains have a revision {revision}: write {' or '.join(map(':'.join, matches))}.")
    return matches[0]


def up_to(migrations: Sequence[Migration], revision: str) -> list[Migration]:
    """The files in running order, as far as this revision and including it."""
    keys = [migration.key for migration in migrations]
    return list(migrations[: keys.index(find_key(keys, revision)) + 1])
