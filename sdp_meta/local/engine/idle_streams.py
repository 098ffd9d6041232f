"""Whether a stream into a table has nothing to do, known before its query is built a second time.

The analysis builds each query on stand-ins, and the update builds it again on the real sources, only to find that they
are as they were. That second query can fail where the first did not. So a flow rests only while it is declared, and
analysed, exactly as when it last ended well.
"""

from dataclasses import fields
from typing import Any

from pyspark.sql import DataFrame

from sdp_meta.local.api.declarations import DeclaredView
from sdp_meta.local.engine.cdc_flow import CdcFlowRun
from sdp_meta.local.engine.evaluation import Evaluation
from sdp_meta.local.engine.flow_run import FlowRun, TableFlowRun
from sdp_meta.local.engine.query_flows import QueryFlowRun
from sdp_meta.local.engine.streams import progress_of
from sdp_meta.local.internals.plans import outline
from sdp_meta.local.store.delta_log import DeltaLog
from sdp_meta.local.store.notes import Note


class IdleStream:
    def __init__(self, run: TableFlowRun[Any], analysis: Evaluation, frame: DataFrame) -> None:
        """Make it before the flow runs, so that a commit to a source meanwhile is seen next time."""
        self._run, self._analysis = run, analysis
        layout = run.pipeline.shim.layout
        marks = [DeltaLog.newest_commit_mark(layout.table(table.name)) for table in analysis.inputs]
        views = {view.name: (view.spark_conf, view.expectations) for view in analysis.views}
        given = (getattr(run.flow, each.name) for each in fields(run.flow))
        flow = [each for each in given if not (callable(each) or isinstance(each, DeclaredView))]
        declared = repr((flow, run.conf, sorted(views.items()), run.target.expectations, _reads(analysis)))
        self._facts = [outline(frame, run.pipeline.printing), declared, run.pipeline.settings, marks]

    @classmethod
    def of(cls, run: FlowRun[Any]) -> "IdleStream | None":
        """None unless the flow streams only from Auto Loaders and from the pipeline's own tables."""
        if not (isinstance(run, QueryFlowRun | CdcFlowRun) and run.analysed) or run.flow.once:
            return None
        analysis, frame = run.analysed
        return cls(run, analysis, frame) if frame.isStreaming and not analysis.streams else None

    @property
    def holds(self) -> bool:
        if self._run.writer.has_outside_changes or not self._note().recall():
            return False
        return all(loader.has_nothing_new for loader in self._analysis.loaders)

    def keep(self, evaluation: Evaluation) -> None:
        """Once the flow has ended well, with `evaluation` for its real query."""
        is_known = bool(evaluation.streams) and all(stream.mark for stream in evaluation.streams)
        if is_known and _reads(evaluation) == _reads(self._analysis):
            self._note().keep(True)

    def _note(self) -> Note:
        run = self._run
        return Note(run.folder / "idle.json", [self._facts, run.writer.facts, progress_of(run.folder)])


def _reads(evaluation: Evaluation) -> list[object]:
    """With their options. The update also reads each of the pipeline's tables by its path, and that is left out."""
    return [*evaluation.table_reads, *(use for use in evaluation.uses if use.format == "cloudfiles")]
