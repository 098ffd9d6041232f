"""A flow that runs once is analysed in every update, also when its source is long gone.

No pipeline can ask whether such a flow has run. So each query over its source is lowered behind `runtime.Backfill`,
which has a stand-in for it if there is no source.
"""

from dataclasses import replace

from sdp_meta.flows.queries import Queries, view_read_by
from sdp_meta.flows.schemas import EmptyFrames
from sdp_meta.flows.terms import RUNTIME, SPARK, Deferred, Shared, Term, given, last_name
from sdp_meta.plan.datasets import CdcFlow, EntryKey, TableFlow
from sdp_meta.plan.queries import ConnectorRead, FileRead, KafkaRead, Query, Read, TableRead
from sdp_meta.sql.options import option


class Backfills:
    def __init__(self, queries: Queries, frames: EmptyFrames) -> None:
        self._queries, self._frames, self._plan = queries, frames, queries.plan
        self._backfills: dict[int, Shared] = {}
        readers = [(target, flow) for target in self._plan.targets for flow in target.flows]
        # By identity: the views and flows of one source share its read.
        self._names = {id(self._source(flow.query)): flow.name for _, flow in reversed(readers) if flow.runs_once}
        # A stream over the same source can be left out only if its target has another flow.
        for target, flow in readers if self._names else ():
            is_needed = isinstance(flow, TableFlow) or all(self._is_backfill(each.query) for each in target.flows)
            if is_needed and not flow.runs_once:
                self._names.pop(id(self._source(flow.query)), None)

    def is_idle(self, query: Query, entry: EntryKey) -> Term | None:
        """The quarantine of change events is a stream, which would look for their folder in every update."""
        return self._backfill(self._source(query), entry).get("is_gone") if self._is_backfill(query) else None

    def rows(self, query: Query, entry: EntryKey) -> Term:
        real = self._queries.rows(query, entry)
        if not self._is_backfill(query):
            return real
        source = self._source(query)
        name = last_name(self._names[id(source)])
        rows, columns = Deferred(f"{name}_rows", real), self._frames.of_absent_source(query, entry)
        like = columns and Deferred(f"{name}_columns", columns)
        if like is None and (last := self._view_of_changes(source)):
            # AUTO CDC needs its columns, and only Auto Loader remembers them.
            if query is not last:
                return real
            like = rows
        return self._backfill(source, entry).call("rows", rows, **given(like=like))

    def _backfill(self, source: Read, entry: EntryKey) -> Shared:
        flow = self._names[id(source)]
        if isinstance(source, FileRead):
            place = given(path=source.path, name_filter=option(source.options, "pathGlobFilter"))
        else:
            whole = replace(source, streaming=False, options={}) if isinstance(source, TableRead) else source
            read = Deferred(f"{last_name(flow)}_source", self._queries.read(whole, entry))
            place = {"table" if isinstance(source, TableRead) else "source": read}
        made = Shared(f"{last_name(flow)}_backfill", RUNTIME.call("Backfill", SPARK, flow=flow, **place))
        return self._backfills.setdefault(id(source), made)

    def _source(self, query: Query) -> Read:
        return self._plan.without_views(query).read

    def _is_backfill(self, query: Query) -> bool:
        source = self._source(query)
        if id(source) not in self._names:
            return False
        if isinstance(source, TableRead):
            return source.table not in self._plan.tables_by_name
        return isinstance(source, FileRead) or (isinstance(source, KafkaRead | ConnectorRead) and not source.streaming)

    def _view_of_changes(self, source: Read) -> Query | None:
        """That of the view from which AUTO CDC takes this source's events, if it does."""
        queries = (flow.query for table in self._plan.tables for flow in table.flows if isinstance(flow, CdcFlow))
        names = (view_read_by(query) for query in queries if self._source(query) is source)
        return next((self._plan.views_by_name[name].query for name in names), None)
