"""Call a flow's function, and answer its reads of the pipeline's own datasets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from sdp_meta.local.api.declarations import (
    DeclaredFlow,
    DeclaredSink,
    DeclaredTable,
    DeclaredView,
    QueryFunction,
    Registry,
)
from sdp_meta.local.autoloader.loader import AutoLoader
from sdp_meta.local.engine.expectations import Tally, check_expectations
from sdp_meta.local.internals.grammar import READING_RULES, find_references
from sdp_meta.local.layout import SchemaName, TableName, may_name_a_table
from sdp_meta.local.results import PipelineError, locate
from sdp_meta.local.session.policies import policy_of
from sdp_meta.local.session.shim import Phase, SessionShim, StreamInput, defining
from sdp_meta.local.tuning import temporary_settings
from sdp_meta.sql.names import quote, split_name
from sdp_meta.sql.rival_reads import SourceUse

OpenLoader = Callable[[int, str, StructType | None, Mapping[str, str]], AutoLoader]
"""Given its position among the flow's Auto Loaders, its path, its schema and its options."""


class TableReader(Protocol):
    """The pipeline's tables: without rows while it is analysed, and as stored while it runs."""

    is_analysis: bool

    def read(self, table: DeclaredTable, *, streaming: bool, options: Mapping[str, str]) -> DataFrame: ...


class OutsideQueries:
    """The rules for code that is no dataset's function: it may not read the pipeline's datasets."""

    def __init__(self, registry: Registry, phase: Phase) -> None:
        self._registry = registry
        self.phase = phase

    def read_dataset(self, parts: Sequence[str], *, streaming: bool, options: Mapping[str, str]) -> DataFrame | None:
        if self._registry.find(parts) is None:
            return None
        raise PipelineError(
            f"[REFERENCE_DLT_DATASET_OUTSIDE_QUERY_DEFINITION] {'.'.join(parts)} is a dataset of this pipeline, and a "
            f"{self.phase} cannot read it. Read it inside a dataset's function."
        )

    def auto_loader(self, path: str, schema: StructType | None, options: Mapping[str, str]) -> DataFrame:
        raise PipelineError("The local Auto Loader (cloudFiles) works only inside a dataset's function.")

    def note_stream(self, stream: StreamInput) -> None:
        pass

    def note_source(self, kind: str, path: str, options: Mapping[str, str], *, streaming: bool) -> None:
        pass


class Evaluation:
    """One flow's query, with what was learnt while it was built."""

    phase: Phase = "dataset function"

    def __init__(
        self, flow: DeclaredFlow, shim: SessionShim, registry: Registry, tables: TableReader, open_loader: OpenLoader
    ) -> None:
        self._shim, self._registry, self._tables, self._open_loader = shim, registry, tables, open_loader
        self._open_views: list[DeclaredView] = []
        self.tally = Tally(flow.name)
        self._namespace = registry.site_of(flow).namespace
        self._flow = flow
        self.inputs: dict[DeclaredTable, None] = {}
        self.table_reads: list[tuple[str, bool, dict[str, str]]] = []
        """Of the pipeline's tables: the name, whether as a stream, and the options."""
        self.views: set[DeclaredView] = set()
        self.reads_protected_table = False
        self.streams: list[StreamInput] = []
        self.loaders: list[AutoLoader] = []
        self.uses: list[SourceUse[str]] = []

    def call(self, function: QueryFunction, conf: Mapping[str, str], namespace: SchemaName | None = None) -> DataFrame:
        shim = self._shim
        with temporary_settings(shim.spark, conf), shim.catalog.seen_from(namespace or self._namespace), defining(self):
            frame = function()
        if not isinstance(frame, DataFrame):
            raise PipelineError(f"A dataset's function must return a DataFrame, and returned {type(frame).__name__}.")
        return frame

    def source(self, name: str | DeclaredView, *, streaming: bool | None) -> DataFrame:
        """A CDC flow's source. With `streaming` None, a view is read as whatever it is."""
        spark = self._shim.spark
        if isinstance(name, DeclaredView):
            return self._view(name)
        view = self._registry.find(split_name(name), self._namespace)
        if isinstance(view, DeclaredView) and streaming is None:
            return self._view(view)
        if streaming is None and isinstance(view, DeclaredTable):
            streaming = view.kind != "materialized view"
        return self.call(lambda: (spark.read if streaming is False else spark.readStream).table(name), {})

    def read_dataset(self, parts: Sequence[str], *, streaming: bool, options: Mapping[str, str]) -> DataFrame | None:
        dataset = self._registry.find(parts)
        if dataset is None:
            self._note_outside_table(self._shim.without_live(parts))
            return None
        if isinstance(dataset, DeclaredSink):
            raise PipelineError(f"{dataset.name} is a sink, which can be written and not read.")
        if isinstance(dataset, DeclaredTable):
            self.inputs[dataset] = None
            self.table_reads.append((str(dataset.name), streaming, dict(options)))
            return self._tables.read(dataset, streaming=streaming, options=options).alias(dataset.name.table)
        if self._open_views and (outer := self._open_views[-1]).published_as and not dataset.published_as:
            message = (
                f"[INVALID_TEMP_OBJ_REFERENCE] {outer.published_as} is a view in the catalog, so it cannot read the "
                f"temporary view {dataset.name}. Make both temporary, or neither."
            )
            raise locate(PipelineError(message), str(self._registry.site_of(outer).place))
        frame = self._view(dataset)
        if frame.isStreaming != streaming and self._checks_views:
            kind = "BATCH" if frame.isStreaming else "STREAMING"
            reader = "readStream.table, or in SQL with" if frame.isStreaming else "read.table, or in SQL without"
            raise PipelineError(
                f"[INCOMPATIBLE_{kind}_VIEW_READ] The view {dataset.name} is {'a' if frame.isStreaming else 'no'} "
                f"stream. Read it with spark.{reader} STREAM."
            )
        return frame

    def auto_loader(self, path: str, schema: StructType | None, options: Mapping[str, str]) -> DataFrame:
        with defining(None):
            loader = self._open_loader(len(self.loaders), path, schema, options)
            self.loaders.append(loader)
            self._shim.inboxes |= loader.origin
            if self._tables.is_analysis:
                return loader.placeholder()
            # Only hand-written code has a place. A generated flow stops at a loss, unless its entry chose otherwise.
            place = self._registry.site_of(self._open_views[-1] if self._open_views else self._flow).place
            frame, stream = loader.stream(warns_of_losses=place is not None)
        self.streams.append(stream)
        return frame

    def note_stream(self, stream: StreamInput) -> None:
        self.streams.append(stream)

    def note_source(self, kind: str, path: str, options: Mapping[str, str], *, streaming: bool) -> None:
        name, once = self._flow.name, self._flow.once
        self.uses.append(
            SourceUse(reader=name, format=kind, options=dict(options), path=path, streaming=streaming, once=once)
        )

    def _view(self, view: DeclaredView) -> DataFrame:
        if view in self._open_views:
            raise cycle_error([each.name for each in self._open_views[self._open_views.index(view) :]])
        self._open_views.append(view)
        self.views.add(view)
        with self._shim.catalog.seen_from(self._namespace):
            site = self._registry.site_of(view)
        frame = self.call(view.function, view.spark_conf, site.namespace)
        self._open_views.pop()
        if view.published_as and frame.isStreaming:
            raise PipelineError(f"{view.published_as} is a view in the catalog, which cannot be a stream.")
        with defining(None), temporary_settings(self._shim.spark, view.spark_conf):
            if self._tables.is_analysis:
                check_expectations(frame, view.name, view.expectations)
            else:
                frame = self.tally.enforce(frame, view.name, view.expectations)
        return frame.alias(view.name)

    @property
    def _checks_views(self) -> bool:
        return str(self._shim.spark.conf.get("pipelines.incompatibleViewCheck.enabled", "true")).lower() != "false"

    def _note_outside_table(self, parts: Sequence[str]) -> None:
        if not self._tables.is_analysis or not may_name_a_table(parts):
            return
        name = self._shim.catalog.current.table(parts)
        state = self._shim.stored(name).state
        if state is not None and state.private:
            raise PipelineError(f"[TABLE_OR_VIEW_NOT_FOUND] {quote(*parts)} is private to another pipeline.")
        self.reads_protected_table |= self._is_protected(name, frozenset())

    def _is_protected(self, name: TableName, within: frozenset[TableName]) -> bool:
        """A stored view is as protected as what it reads."""
        if (view := self._shim.routines.get("view", name)) is None or name in within:
            table = self._shim.stored(name)
            return bool(policy_of(self._shim, name)) if table.state is None else table.state.is_protected
        references = find_references(f"CREATE VIEW stored{view.body}")
        read = (each.parts for each in references if each.rule in READING_RULES and may_name_a_table(each.parts))
        return any(self._is_protected(view.namespace.table(parts), within | {name}) for parts in read)


def cycle_error(names: Sequence[str]) -> PipelineError:
    return PipelineError(f"[PIPELINE_GRAPH_CYCLE] These datasets read one another: {' <- '.join([*names, names[0]])}.")
