"""The source of a flow that runs once, which may be gone in later updates.

A flow with no source gets a query that passes the analysis and fails if it is run. So a finished flow never meets the
failure, and a mistyped path or a full refresh does.
"""

import logging
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sdp_meta.deliveries.storage import has_files
from sdp_meta.errors import is_spark_error, reason
from sdp_meta.sql.guards import stop_if_column

Rows = Callable[[], DataFrame]
_log = logging.getLogger(__name__)
_NO_TABLE = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "CATALOG_NOT_FOUND", "NO_SUCH_CATALOG")


@dataclass(frozen=True)
class Backfill:
    """The source is the files at `path`, or what `table` or, for any other kind, `source` reads."""

    spark: SparkSession
    _: KW_ONLY
    flow: str
    path: str | None = None
    name_filter: str | None = None
    table: Rows | None = None
    source: Rows | None = None

    @property
    def is_gone(self) -> bool:
        return self._loss is not None

    def rows(self, real: Rows, like: Rows | None = None) -> DataFrame:
        """What `real` gives. If the source is gone, a query that has the columns of `like`, and fails if it is run."""
        if not self.is_gone:
            return real()
        message = (
            f"The flow {self.flow} runs once and has yet to, but {self._loss} Correct its source or bring it back. "
            "To do without its rows, remove the flow."
        )
        # Spark would answer a rule over plain NULLs without reading a row. The limit keeps a rule behind the failure.
        rows = self.spark.range(2).where(~stop_if_column(F.col("id") >= 0, F.lit(message)))
        index, columns = F.col("id").cast("int"), like().schema if like else ()
        nulls = (F.get(F.array(F.lit(None).cast(each.dataType)), index).alias(each.name) for each in columns)
        return rows.select(*nulls).limit(1)

    @cached_property
    def _loss(self) -> str | None:
        if loss := self._why_unreadable():
            _log.warning("%s: %s That does no harm if the flow has had its one run.", self.flow, loss)
        return loss

    def _why_unreadable(self) -> str | None:
        """An empty folder counts, since the flow would take no rows and never run again."""
        try:
            if read := self.table or self.source:
                _ = read().schema  # Spark Connect looks only when it is asked for more.
            elif not has_files(self.spark, self.path or "", name_filter=self.name_filter or "*"):
                return f"there is no file {f'{self.name_filter} ' if self.name_filter else ''}in {self.path}."
        except Exception as error:
            # Databricks also raises for a table of hand-written code that it has yet to analyse, and then tries again.
            if not is_spark_error(error) or (self.table and not any(map(str(error).count, _NO_TABLE))):
                raise
            return f"its source cannot be read: {reason(error).splitlines()[0].rstrip('.')}."
        return None
