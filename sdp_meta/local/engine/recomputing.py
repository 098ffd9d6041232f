"""Whether a materialized view must be computed again.

A view's rows, its counts and its failures follow from its query, its settings, its definition and its input files. The
last computation leaves a note of those, and of what came of them. If the note still holds, and the table still has
those rows, computing it again would only find that there is nothing to commit.
"""

from typing import Any

import pyspark
from pyspark.sql import DataFrame

from sdp_meta.local.engine.evaluation import Evaluation
from sdp_meta.local.engine.flow_run import TableFlowRun
from sdp_meta.local.internals.plans import described
from sdp_meta.local.store.notes import Note, stamps_of, stamps_under

NOTE = "computed.json"


def note_of_computation(run: TableFlowRun[Any], evaluation: Evaluation, frame: DataFrame, since: int) -> Note | None:
    """None if the same query may give other rows. Ask before it runs, so that a change meanwhile is seen next time."""
    if (query := described(frame, run.pipeline.printing, built_since=since)) is None:
        return None
    views = {view.name: dict(view.spark_conf) for view in evaluation.views}
    settings = run.pipeline.settings, dict(run.pipeline.options.conf), run.conf, views
    inputs = [*(stamps_of([each]) for each in query.files), *map(stamps_under, query.delta_tables)]
    if not all(inputs):
        return None
    return Note(run.folder / NOTE, [pyspark.__version__, query.text, settings, run.writer.facts, inputs])
