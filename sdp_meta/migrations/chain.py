"""The order that the headers give, and every way in which they can fail to give one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sdp_meta.errors import did_you_mean
from sdp_meta.migrations.files import Migration, malformed_header_hint


def followers(migrations: Iterable[Migration]) -> dict[str | None, list[Migration]]:
    """The files that name each revision as their predecessor. The roots are under None."""
    by_previous = defaultdict(list)
    for migration in migrations:
        by_previous[migration.previous].append(migration)
    return dict(by_previous)


def oldest_first(migrations: Sequence[Migration]) -> list[Migration]:
    """Each file after its predecessor. A broken chain is still listed whole, with what no root leads to last."""
    following, revisions = followers(migrations), {migration.revision for migration in migrations}
    orphans = [migration for migration in migrations if migration.previous not in revisions]
    waiting = [*following.get(None, ()), *orphans, *migrations][::-1]
    ordered: dict[Migration, None] = {}
    while waiting:
        if (migration := waiting.pop()) not in ordered:
            ordered[migration] = None
            waiting.extend(following.get(migration.revision, [])[::-1])
    return list(ordered)


def chain_problems(migrations: Sequence[Migration]) -> list[str]:
    """Why these files are not one line from a root to a head. Empty if they are."""
    if duplicates := list(_duplicates(migrations)):
        return duplicates  # Until each id means one file, the links mean nothing.
    return [*_unknown_predecessors(migrations), *_roots(migrations), *_forks(migrations), *_cycles(migrations)]


def _names(migrations: Iterable[Migration]) -> str:
    return ", ".join(migration.path.name for migration in migrations)


def _duplicates(migrations: Sequence[Migration]) -> Iterator[str]:
    by_revision = defaultdict(list)
    for migration in migrations:
        by_revision[migration.revision].append(migration)
    for revision, files in by_revision.items():
        if len(files) > 1:
            yield f"Revision {revision} is the id of {len(files)} files: {_names(files)}. Give each its own."


def _unknown_predecessors(migrations: Sequence[Migration]) -> Iterator[str]:
    revisions = {migration.revision for migration in migrations}
    for migration in migrations:
        if migration.previous and migration.previous not in revisions:
            suggestion = did_you_mean(migration.previous, revisions - {migration.revision})
            yield f"{migration.path.name} follows revision {migration.previous}, which no file has.{suggestion}"


def _roots(migrations: Sequence[Migration]) -> Iterator[str]:
    roots = followers(migrations).get(None, [])
    if migrations and not roots:
        yield "The chain has no root: its first file needs an empty prev_revision_id."
    if len(roots) > 1:
        hints = "".join(malformed_header_hint(root.path, root.text) for root in roots)
        yield f"The chain has {len(roots)} roots: {_names(roots)}. Only one may have no prev_revision_id.{hints}"


def _forks(migrations: Sequence[Migration]) -> Iterator[str]:
    for previous, files in followers(migrations).items():
        if previous and len(files) > 1:
            yield (
                f"The chain forks after revision {previous}, which {len(files)} files follow: {_names(files)}. "
                "Point the prev_revision_id of the one that is not yet applied at the end of the other branch."
            )


def _cycles(migrations: Sequence[Migration]) -> Iterator[str]:
    unvisited: dict[str | None, Migration] = {migration.revision: migration for migration in migrations}
    for start in migrations:
        trail: list[str | None] = []
        walked = []
        revision: str | None = start.revision
        while revision in unvisited:
            trail.append(revision)
            walked.append(unvisited.pop(revision))
            revision = walked[-1].previous
        if revision in trail:
            cycle = walked[trail.index(revision) :]
            yield f"The chain has a cycle: {' follows '.join(file.path.name for file in (*cycle, cycle[0]))}."
