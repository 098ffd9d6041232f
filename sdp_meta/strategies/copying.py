"""A few changes that are spread over all of a table's files, committed as a copy of the table.

A MERGE would copy every row too, but through a full outer join, which shuffles and sorts them all. Here the rows stream
past the changes, which every task holds.

1. Find the rows that the changes update, and their files. If those are not nearly the whole table, leave it to MERGE.
2. Overwrite the table with its rows, updated, and the changes that matched none.

Delta refuses the commit if another lands during the write. One that landed just before may have brought keys or columns
that step 1 never saw, so the write stops at any file that it does not know, and that too is left to MERGE. Or it may
only have removed files, so a match counts only if the write still finds its file.
"""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from sdp_meta.errors import is_spark_error
from sdp_meta.names import sql_string
from sdp_meta.strategies.changeset import Changeset
from sdp_meta.strategies.keys import key_columns
from sdp_meta.strategies.target import Target

SMALLEST_BYTES = 16 * 2**20
"""In a smaller table the shuffle costs less than step 1."""
_MOST_FILES = 2000
_TOUCHED_SHARE = 0.8
_FILE, _BYTES = "__sdp_meta_file", "__sdp_meta_bytes"
_UNKNOWN_FILE = "sdp-meta met a file of another writer"


@dataclass(frozen=True)
class Copy:
    target: Target
    stored: DataFrame
    files: list[str]
    size: int

    @classmethod
    def of(cls, target: Target) -> "Copy | None":
        """None unless the table may be copied, and is worth it."""
        size = target.size_if_plain()
        if size is None or size <= SMALLEST_BYTES or (stored := target.read()) is None:
            return None
        files = [path.rpartition("/")[2] for path in stored.inputFiles()]
        hides_file_names = "_metadata" in map(str.lower, stored.columns)
        return cls(target, stored, files, size) if len(files) <= _MOST_FILES and not hides_file_names else None

    def commits(self, changes: Changeset) -> bool:
        """Whether it committed the changes. They must be few, and the same each time that they are read."""
        places = self.stored.selectExpr("*", f"_metadata.file_name AS {_FILE}", f"_metadata.file_size AS {_BYTES}")
        matches = changes.updated_among(places).selectExpr(*key_columns(changes.batch), _FILE, _BYTES)
        matches = matches.localCheckpoint(eager=False)
        touched = matches.select(_FILE, _BYTES).coalesce(1).distinct().collect()
        if sum(file[_BYTES] for file in touched) < _TOUCHED_SHARE * self.size or changes.updates_a_key_twice():
            return False
        inserts = changes.inserts(self._still_stored(matches)).coalesce(1)
        try:
            self.target.overwrite(changes.updated(self._known_rows()).unionByName(inserts, allowMissingColumns=True))
        except Exception as error:
            if is_spark_error(error) and _UNKNOWN_FILE in str(error):
                return False
            raise
        return True

    def _still_stored(self, matches: DataFrame) -> DataFrame:
        files = self.stored.selectExpr(f"_metadata.file_name AS {_FILE}").distinct()
        return matches.join(files.hint("broadcast"), _FILE, "left_semi")

    def _known_rows(self) -> DataFrame:
        is_known = f"_metadata.file_name IN ({', '.join(map(sql_string, self.files))})"
        return self.stored.where(f"IF({is_known}, true, raise_error({sql_string(_UNKNOWN_FILE)}))")
