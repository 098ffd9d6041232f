"""Spark ignores a reader option that it does not know, so a slip in one of the common ones goes unseen."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache

_AUTO_LOADER = (
    "format inferColumnTypes rescuedDataColumn schemaHints schemaEvolutionMode schemaLocation allowOverwrites "
    "includeExistingFiles maxFilesPerTrigger maxBytesPerTrigger partitionColumns cleanSource useNotifications"
)
_OTHERS = (
    "header delimiter multiLine encoding inferSchema nullValue nanValue emptyValue dateFormat timestampFormat "
    "timestampNTZFormat timeFormat escape quote pathGlobFilter recursiveFileLookup rescuedDataColumn mergeSchema "
    "readChangeFeed skipChangeCommits startingOffsets startingVersion failOnDataLoss maxFilesPerTrigger "
    "maxBytesPerTrigger maxOffsetsPerTrigger minOffsetsPerTrigger"
)
_PREFIXED = [f"cloudFiles.{name}" for name in _AUTO_LOADER.split()]
_COMMON = {name.lower(): name for name in (*_PREFIXED, *_OTHERS.split())}


def misspelt_options(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        if meant := _meant(name.lower()):
            yield name, f"The reader option {name} is not known. Did you mean {meant}?"


@lru_cache(maxsize=1024)
def _meant(name: str) -> str | None:
    if name in _COMMON:
        return None
    prefix, _, rest = name.rpartition(".")
    if misplaced := _COMMON.get(rest if prefix == "cloudfiles" else f"cloudfiles.{name}"):
        return misplaced
    # The shared prefix must not make two names look alike.
    peers = {key.rpartition(".")[2]: each for key, each in _COMMON.items() if bool(prefix) == ("." in key)}
    nearest = get_close_matches(rest, peers, n=1, cutoff=0.9) if prefix in ("", "cloudfiles", "cloudfile") else []
    return peers[nearest[0]] if nearest else None
