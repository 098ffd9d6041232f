"""What every kind of flow has while it is analysed and while it runs."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import lit
from pyspark.sql.types import StructType

from sdp_meta.local.api.declarations import DeclaredFlow, DeclaredTable, DeclaredView, Registry, Target
from sdp_meta.local.autoloader.loader import AutoLoader
from sdp_meta.local.autoloader.options import LoaderOptions
from sdp_meta.local.engine.evaluation import Evaluation, TableReader
from sdp_meta.local.engine.expectations import check_expectations
from sdp_meta.local.internals.calls import cloned, on_session, query_settings, stored_bytes
from sdp_meta.local.internals.plans import printing_session
from sdp_meta.local.results import KeyCounts, PipelineError, UpdateOptions
from sdp_meta.local.session.shim import SHIM_SETTING, SessionShim
from sdp_meta.local.store.definition import field_named
from sdp_meta.local.store.table import FlowState
from sdp_meta.local.store.writer import TableWriter
from sdp_meta.local.tuning import private_session
from sdp_meta.sql.names import quote

AnyFlow = TypeVar("AnyFlow", bound=DeclaredFlow)


@dataclass(frozen=True)
class DeclaredPipeline:
    shim: SessionShim
    registry: Registry
    options: UpdateOptions
    settled: SparkSession = field(init=False)
    """The session as the source files left it. The shared one has the settings of whichever flow is being defined."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "settled", cloned(self.shim.spark, {}))

    @cached_property
    def settings(self) -> dict[str, str]:
        """Those of `settled` that may bear on a query."""
        return {name: value for name, value in query_settings(self.settled).items() if name != SHIM_SETTING}

    @cached_property
    def printing(self) -> SparkSession:
        return printing_session(self.settled)


class FlowRun(ABC, Generic[AnyFlow]):
    """The engine calls `query` in the analysis and again in the update, and then `run` with what it gave."""

    keys: KeyCounts | None = None
    refresh_technique: str | None = None
    """Of a materialized view, as the event log names it."""
    analysed: tuple[Evaluation, DataFrame] | None = None
    """Its query as the analysis built it, on stand-ins."""

    def __init__(self, pipeline: DeclaredPipeline, flow: AnyFlow, target: Target, folder: Path) -> None:
        """`folder` is for the state of all the target's flows."""
        self.pipeline, self.flow, self.target = pipeline, flow, target
        self.key = pipeline.registry.flow_key(flow)
        readable = re.sub(r"[^a-z0-9]+", "_", self.key)[-60:]
        self.folder = folder / "flows" / f"{readable}-{hashlib.sha256(self.key.encode()).hexdigest()[:8]}"
        self.conf = {**(target.spark_conf if isinstance(target, DeclaredTable) else {}), **flow.spark_conf}
        self.inputs: list[DeclaredTable] = []
        self.views: set[DeclaredView] = set()
        self.reads_protected_table = self.hides_values = False
        self.warnings: list[str] = []
        self.written = self.deleted = 0
        self._loaders: dict[int, AutoLoader] = {}

    @abstractmethod
    def query(self, evaluation: Evaluation) -> DataFrame | None:
        """The flow's input, or None if it has nothing to offer."""

    @abstractmethod
    def run(self, evaluation: Evaluation, frame: DataFrame | None) -> None: ...

    @property
    def is_done(self) -> bool:
        """Whether it runs once, and has."""
        return False

    @property
    def metrics(self) -> dict[str, int]:
        """As the event log names them."""
        return {"num_output_rows": self.written}

    def start(self, frame: DataFrame | None) -> None:
        pass

    def finish(self) -> None:
        pass

    def roll_back(self) -> None:
        pass

    def evaluation(self, tables: TableReader) -> Evaluation:
        return Evaluation(self.flow, self.pipeline.shim, self.pipeline.registry, tables, self._loader)

    def session_for(
        self, evaluation: Evaluation, frame: DataFrame, more_bytes: int = 0
    ) -> tuple[SparkSession, DataFrame]:
        size = more_bytes + stored_bytes(frame) + sum(stream.size for stream in evaluation.streams)
        spark = private_session(self.pipeline.settled, size, self.conf)
        return spark, on_session(frame, spark)

    def _loader(self, position: int, path: str, schema: StructType | None, options: Mapping[str, str]) -> AutoLoader:
        if position not in self._loaders:
            shim, folder = self.pipeline.shim, self.folder / f"loader-{position}"
            self._loaders[position] = AutoLoader(shim.spark, path, LoaderOptions(options, schema), shim.mounts, folder)
        return self._loaders[position]


class TableFlowRun(FlowRun[AnyFlow]):
    target: DeclaredTable
    writer: TableWriter
    """Set once the analysis knows what kind of table it is."""

    @abstractmethod
    def prepare(self, frame: DataFrame) -> None:
        """Make the table fit for this input, or refuse the input. It writes nothing."""

    @property
    def state(self) -> FlowState:
        return self.writer.state.flow(self.key)

    @property
    def is_done(self) -> bool:
        return self.flow.once and self.state.ran_once

    def start(self, frame: DataFrame | None) -> None:
        """An Auto Loader may have found new columns since the analysis."""
        self.writer.state.flow(self.key)  # Known from the first commit on, so that it needs none of its own.
        if frame is not None:
            self.prepare(frame)
        self.writer.rewrite_stored_files(self.pipeline.shim.spark)

    def finish(self) -> None:
        """Create the table even if no row came, and keep a changed comment or property."""
        self.writer.commit("DLT SETUP")

    def roll_back(self) -> None:
        self.writer.roll_back()

    def check_expectations(self, frame: DataFrame) -> None:
        if not self.target.expectations:
            return
        try:
            check_expectations(self._as_rules_see_it(frame), str(self.target.name), self.target.expectations)
        except PipelineError as error:
            for name in (each.name for each in self.writer.computed.identities):
                if f"name {quote(name)} cannot be resolved".lower() in str(error).lower():
                    message = f"An expectation cannot use {name}: an identity is given only to the rows that pass."
                    raise PipelineError(message) from error
            raise

    def with_expectations(self, evaluation: Evaluation, frame: DataFrame) -> DataFrame:
        """The rows that pass. Unless the table is keyed, they have their default and generated values."""
        computed, given = self.writer.computed, frame.schema
        if not (self.target.expectations or computed.generated or computed.defaults):
            return frame
        frame = self._as_rules_see_it(frame)
        # A generated value is computed again for the rows that pass, so a dropped row's cannot fail the flow.
        shown = [name for name in frame.columns if name not in computed.generated or field_named(given, name)]
        frame = evaluation.tally.enforce(frame, str(self.target.name), self.target.expectations, shown)
        return frame if self.writer.is_keyed else self.writer.completed(frame, given)

    def _as_rules_see_it(self, frame: DataFrame) -> DataFrame:
        """With the flow's settings. A rule may name a column that is computed, or that only another flow has."""
        settled, computed, given = self.pipeline.settled, self.writer.computed, frame.schema
        frame = on_session(frame, cloned(settled, self.conf) if self.conf else settled)
        identities = {each.name.lower() for each in computed.identities}
        missing = [f for f in self.writer.schema if not (field_named(given, f.name) or f.name.lower() in identities)]
        frame = frame.withColumns({f.name: lit(None).cast(f.dataType) for f in missing}) if missing else frame
        return computed.filled(frame, given)
