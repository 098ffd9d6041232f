"""One warehouse's view of Spark, and of the pipeline code that is calling it.

The hooks find it through a setting that copies of its session inherit.
"""

import itertools
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sdp_meta.files.mounts import Mounts
from sdp_meta.local.dbutils import redacted
from sdp_meta.local.internals.calls import configure, reword, setting
from sdp_meta.local.layout import SchemaName, TableName, WarehouseLayout
from sdp_meta.local.results import PipelineError
from sdp_meta.local.runtime.metastore import check_streaming_from_materialized_view
from sdp_meta.local.session.catalog import Catalog, Routines
from sdp_meta.local.store.table import WarehouseTable

Phase = Literal["source file", "dataset function", "snapshot function"]
EVERY_PHASE: tuple[Phase, ...] = ("source file", "dataset function", "snapshot function")
SHIM_SETTING = "sdp_meta.local.shim"
_shims: dict[str, "SessionShim"] = {}
_view_numbers = itertools.count()
_OPTIONS_THAT_CHOOSE_A_START = {"startingversion", "startingtimestamp", "readchangefeed", "readchangedata"}


@dataclass(frozen=True)
class StreamInput:
    """What a stream could read just now. While `mark` stays the same, there is nothing new; None is unknown."""

    mark: str | None
    size: int = 0


class DefiningCode(Protocol):
    phase: Phase

    def read_dataset(self, parts: Sequence[str], *, streaming: bool, options: Mapping[str, str]) -> DataFrame | None:
        """A dataset of the pipeline, or None if the pipeline has none of this name."""

    def auto_loader(self, path: str, schema: StructType | None, options: Mapping[str, str]) -> DataFrame: ...

    def note_stream(self, stream: StreamInput) -> None: ...

    def note_source(self, kind: str, path: str, options: Mapping[str, str], *, streaming: bool) -> None: ...


_current: ContextVar[DefiningCode | None] = ContextVar("definition", default=None)


def current_definition() -> DefiningCode | None:
    return _current.get()


@contextmanager
def defining(definition: DefiningCode | None) -> Iterator[None]:
    """Run the user's code as part of a definition; with None, run the shim's own code free of its rules."""
    token = _current.set(definition)
    try:
        yield
    finally:
        _current.reset(token)


def refuse_in(phases: tuple[Phase, ...], what: str, why: str) -> None:
    definition = current_definition()
    if definition is not None and definition.phase in phases:
        raise PipelineError(f"{what} is not allowed in a pipeline's {definition.phase}: {why}")


class SessionShim:
    def __init__(
        self, spark: SparkSession, layout: WarehouseLayout, default: SchemaName, *, mounts: Mounts, topics: Path | None
    ) -> None:
        self.spark = spark
        self.layout = layout
        self.mounts = mounts
        self.topics = topics
        self.groups: tuple[str, ...] | None = None
        """Those of whoever reads. With None, no mask or row filter applies."""
        self.catalog = Catalog(spark, layout, default)
        self.routines = Routines(layout)
        self.inboxes: dict[str, str] = {}
        """The origins of the Auto Loaders so far."""
        self._token = uuid.uuid4().hex
        self._temporary = ExitStack()
        self._scratch = ExitStack()
        _shims[self._token] = self
        configure(spark, {SHIM_SETTING: self._token})
        self.catalog.use(default)

    def close(self) -> None:
        _shims.pop(self._token, None)
        self._scratch.close()

    def scratch_folder(self) -> Path:
        """It lasts as long as the warehouse is open, since a frame may be read at any time."""
        return Path(self._scratch.enter_context(tempfile.TemporaryDirectory(prefix="sdp-meta-")))

    def stored(self, name: TableName) -> WarehouseTable:
        return WarehouseTable(self.layout, name)

    def read_pipeline_dataset(
        self, parts: Sequence[str], *, streaming: bool, options: Mapping[str, str]
    ) -> DataFrame | None:
        definition = current_definition()
        return None if definition is None else definition.read_dataset(parts, streaming=streaming, options=options)

    def without_live(self, parts: Sequence[str]) -> tuple[str, ...]:
        """A pipeline ignores LIVE, unless a schema of that name has the table."""
        is_live = len(parts) == 2 and parts[0].lower() == "live" and current_definition() is not None
        return tuple(parts[is_live and not self.layout.has_table(self.catalog.current.table(parts)) :])

    def is_temporary_view(self, parts: Sequence[str]) -> bool:
        if len(parts) != 1:
            return parts[0].lower() == "global_temp"
        return self.catalog.in_spark.has_temporary_view(parts[0])

    def is_event_log(self, parts: Sequence[str]) -> bool:
        """`event_log` is the pipelines' log, unless the user has something of that name."""
        if [part.lower() for part in parts] != ["event_log"]:
            return False
        name = self.catalog.current.table(parts)
        return not (self.layout.has_table(name) or self.routines.get("view", name) or self.is_temporary_view(parts))

    def temporary_view(self, frame: DataFrame) -> str:
        name = f"sdp_view_{next(_view_numbers)}"
        self.catalog.in_spark.add_temporary_view(name, frame)
        self._temporary.callback(self.catalog.in_spark.drop_temporary_view, name)
        return name

    def relation(self, frame: DataFrame, qualified: Sequence[str]) -> str:
        """SQL for the frame with its `_metadata`, whose columns may be qualified with any end of the name."""
        name = f"sdp_view_{next(_view_numbers)}"
        self.catalog.in_spark.add_table_function(name, frame, qualified)
        self._temporary.callback(self.catalog.in_spark.drop_table_function, name)
        return f"{name}()"

    def drop_temporary_views(self) -> None:
        self._temporary.close()

    @contextmanager
    def readable_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reword(error, lambda text: redacted(self.catalog.readable(text)))
            raise


def shim_of(spark: SparkSession | None) -> SessionShim | None:
    """The shim of a warehouse's session or of a copy of it. Any other session has none."""
    if spark is None or not _shims:
        return None
    token = vars(spark).get(SHIM_SETTING)
    if token is None:
        token = vars(spark)[SHIM_SETTING] = setting(spark, SHIM_SETTING) or ""
    return _shims.get(token)


def stream_stored_table(shim: SessionShim, name: TableName, options: Mapping[str, str]) -> DataFrame:
    table = shim.stored(name)
    if table.state is not None and table.state.kind == "materialized view":
        check_streaming_from_materialized_view(name)
    if table.state is not None and table.log.only_appends and not _OPTIONS_THAT_CHOOSE_A_START & set(options):
        # The same rows as the initial snapshot, without the Spark jobs that build one.
        options = {**options, "startingVersion": "0"}
    return shim.spark.readStream.format("delta").options(**options).load(str(table.folder)).alias(name.table)
