"""A pipeline takes column comments and masks only as part of a table's whole schema.

That must be told before any dataset may be read. Where the plan alone does not tell it, the table's queries are put
to frames that have no rows. So a frame here is either its known columns, or a term that gives it.
"""

from dataclasses import replace
from typing import Any

from sdp_meta.errors import did_you_mean
from sdp_meta.flows import known_columns as known
from sdp_meta.flows import reading
from sdp_meta.flows.api import FlowError, UnknownColumnsError
from sdp_meta.flows.known_columns import Known
from sdp_meta.flows.queries import Queries, combined, offences, sequence_of
from sdp_meta.flows.steps import shaped
from sdp_meta.flows.terms import SPARK, F, Portable, Shared, Term, given, joined, last_name
from sdp_meta.plan import queries as parts
from sdp_meta.plan.datasets import HISTORY_COLUMNS, CdcFlow, EntryKey, Flow, KeyedFlow, SnapshotFlow, Table
from sdp_meta.plan.queries import CAST_ERRORS, Conform, FileRead, Query, Read, SnapshotRead, Step, TableRead
from sdp_meta.sql.connectors import connector
from sdp_meta.sql.names import identifier, quote
from sdp_meta.sql.options import is_on
from sdp_meta.sql.platform_columns import CHANGE_FEED, CHANGE_FEED_TYPES, FILE_METADATA_TYPE, kafka_record
from sdp_meta.sql.relations import Relation, with_relations, without_streams
from sdp_meta.sql.types import DataType, Field, parse_schema

_Frame = Known | Term
_KEEPS_COLUMNS = parts.Where | parts.Refuse | parts.Enforce | parts.Guard
_NOTE = "A pipeline needs a whole schema for comments and masks, so Spark works it out from frames with no rows."


class EmptyFrames:
    def __init__(self, queries: Queries) -> None:
        self._queries, self._plan = queries, queries.plan
        self._tables: dict[str, _Frame] = {}

    def annotated_schema(self, table: Table) -> str | Term:
        """The table's DDL, with its comments and masks."""
        columns, has_all = self._of_table(table), table.role == "main"  # The others borrow its masks.
        comments, masks = _in_lower_case(table.column_comments), _in_lower_case(table.column_masks)
        if isinstance(columns, Term):
            more = given(comments=comments, masks=masks) | ({} if has_all else {"has_all": False})
            return Shared(f"{last_name(table.name)}_schema", Portable("table_ddl")(columns, **more), _NOTE)
        if has_all:
            _require_columns([*table.column_comments, *table.column_masks], [column.name for column in columns])
        return ", ".join(_ddl(each, comments.get(each.name.lower()), masks.get(each.name.lower())) for each in columns)

    def of_absent_source(self, query: Query, entry: EntryKey) -> Term | None:
        """None unless the files tell the columns, so that the source need not be there."""
        whole = self._plan.without_views(query)
        if isinstance(read := whole.read, TableRead):
            ddl = self._plan.outside_tables.get(read.table)
            ddl = f"{ddl}, {CHANGE_FEED}" if ddl and is_on(read.options, "readChangeFeed") else ddl
            whole = replace(whole, read=FileRead(path=read.table, options={}, schema=ddl, metadata={}))
        try:
            return _term(self._of_query(whole, entry))
        except UnknownColumnsError:
            return None

    def _of_table(self, table: Table) -> _Frame:
        if table.name not in self._tables:
            rows = _union([self._stored(flow, table.entry.key) for flow in table.flows])
            rows = _with_validity_last(rows) if table.scd_type == "2" else rows
            is_term = isinstance(rows, Term)
            self._tables[table.name] = Shared(f"{last_name(table.name)}_columns", rows) if is_term else rows
        return self._tables[table.name]

    def _stored(self, flow: Flow, entry: EntryKey) -> _Frame:
        rows = self._of_query(flow.query, entry)
        if isinstance(flow, KeyedFlow) and flow.scd_type == "2":
            rows = self._with_validity(rows, flow, entry)
        if not isinstance(flow, CdcFlow):
            return rows
        kept = [*flow.column_list, *HISTORY_COLUMNS]
        if not isinstance(rows, Term):
            others = (each.name for each in known.without(rows, kept)) if flow.column_list else ()
            return known.without(rows, (*flow.except_column_list, *others))
        rows = rows.call("transform", Portable("only_columns"), kept) if flow.column_list else rows
        return rows.call("drop", *flow.except_column_list) if flow.except_column_list else rows

    def _with_validity(self, rows: _Frame, flow: KeyedFlow, entry: EntryKey) -> _Frame:
        column: Field | None = None
        if isinstance(flow, CdcFlow):
            start = sequence_of(flow)
            if not (isinstance(rows, Term) or flow.commit_order or flow.sequence_by[1:]):
                column = known.named(rows, flow.sequence_by[0])
        else:
            assert isinstance(flow, SnapshotFlow)
            start = _null(kind := self._version_type(flow, entry))
            column = Field("", DataType(kind)) if isinstance(kind, str) else None
        columns = None
        if column and not isinstance(rows, Term):
            columns = known.adding(rows, (replace(column, name=name) for name in HISTORY_COLUMNS))
        return columns or _term(rows).call("withColumns", dict.fromkeys(HISTORY_COLUMNS, start))

    def _version_type(self, flow: SnapshotFlow, entry: EntryKey) -> str | Term:
        read = flow.query.read
        if flow.callback_steps is not None and entry in self._queries.snapshot_callbacks:
            raise UnknownColumnsError("only the snapshot callback knows the type of __START_AT.")
        if not isinstance(read, SnapshotRead) or read.delivery.order_by == "modification_time":
            return "timestamp"
        return self._queries.snapshots(entry).call("version_type")

    def _of_query(self, query: Query, entry: EntryKey) -> _Frame:
        steps, rows = [step for step in query.steps if not isinstance(step, _KEEPS_COLUMNS)], None
        for index, step in enumerate(steps):
            if isinstance(step, Conform) and not step.keep:
                steps, rows = steps[index + 1 :], _declared(f"{step.schema}, {CAST_ERRORS} array<string>")
                break
        rows = rows or self._of_read(query.read, entry)
        for step in steps:
            rows = self._after(step, rows, entry)
        return rows

    def _after(self, step: Step, rows: _Frame, entry: EntryKey) -> _Frame:
        custom = self._queries.custom_transforms.get(entry)
        if isinstance(step, parts.CustomTransform) and not custom:
            return rows
        if not isinstance(rows, Term) and (columns := known.after_step(step, rows)):
            return columns
        if isinstance(step, parts.Select) and step.tables:
            return _term(rows).call("selectExpr", *map(self._with_no_rows, step.expressions))
        return shaped(_term(rows), [step], custom, lambda read: _term(self._of_table_read(read)))

    def _with_no_rows(self, sql: str) -> Any:
        """With a subquery of the same columns in place of each stream, and of each table of the pipeline."""
        subqueries: dict[str, Shared] = {}

        def stand_in(relation: Relation) -> str | None:
            name = self._plan.naming.table_meant(relation.parts)
            if not (relation.streaming or name in self._plan.tables_by_name):
                return None
            read = TableRead(table=name, written=quote(*relation.parts), streaming=False, options=relation.options)
            # A name that the SQL does not hold, until the subquery takes its place.
            mark = f"(like_{len(subqueries)}{'_' * len(sql)})"
            subqueries[mark] = Shared(f"like_{last_name(name)}", _subquery(self._of_table_read(read)))
            return mark

        # A table function has the same columns as a batch.
        return joined(without_streams(with_relations(sql, stand_in)), subqueries)

    def _of_read(self, read: Read, entry: EntryKey) -> _Frame:
        match read:
            case parts.ViewRead():
                return self._of_query(self._plan.views_by_name[read.view].query, entry)
            case parts.KafkaRead():
                return reading.with_payload(reading.no_rows(kafka_record(read.connection.options)), read.schema)
            case parts.ConnectorRead():
                if not (columns := connector(read.format).record or read.schema):
                    raise UnknownColumnsError(f"only the {read.format} source knows its columns. Give source_schema.")
                return reading.as_declared(reading.no_rows(columns), read)
            case TableRead():
                return self._of_table_read(read)
            case parts.SqlRead():
                return SPARK.call("sql", self._with_no_rows(read.sql))
            case FileRead() | SnapshotRead():
                return _of_files(read)
            case parts.Offences():
                checked = _term(self._of_query(read.inputs[read.table], entry))
                return offences(read, {read.table: checked}, columns_only=True)
            case parts.Variance() | parts.OffenceSummary():
                return combined(read, lambda name: _term(self._of_query(read.inputs[name], entry)))
        raise TypeError(f"{read} cannot be read")

    def _of_table_read(self, read: TableRead) -> _Frame:
        if own := self._plan.tables_by_name.get(read.table):
            rows = self._of_table(own)
        else:
            rows = reading.read_table(
                TableRead(table=read.table, written=read.written, path=read.path, streaming=False)
            )
        return _with_nulls(rows, CHANGE_FEED_TYPES) if is_on(read.options, "readChangeFeed") else rows


def _of_files(read: FileRead | SnapshotRead) -> _Frame:
    if read.schema is None:
        raise UnknownColumnsError(f"the columns of {read.path} are inferred. Give source_schema, or a contract.")
    rows = _declared(read.schema)
    if isinstance(read, FileRead) and (rescued := read.rescued_column):
        rows = _with_nulls(rows, {rescued: "string"})
    if not read.metadata:
        return rows
    rows = reading.with_references(
        _term(rows).call("withColumn", "_metadata", _null(FILE_METADATA_TYPE)), read.metadata
    )
    return rows if "_metadata" in read.metadata else rows.call("drop", "_metadata")


def _declared(ddl: str) -> _Frame:
    return known.declared(ddl) or reading.no_rows(ddl)


def _term(rows: _Frame) -> Term:
    return rows if isinstance(rows, Term) else reading.no_rows(known.ddl_of(rows))


def _null(kind: str | Term) -> Term:
    return F.call("lit", None).call("cast", kind)


def _with_nulls(rows: _Frame, types: dict[str, str]) -> _Frame:
    added = parse_schema(", ".join(f"{quote(name)} {kind}" for name, kind in types.items()))
    columns = None if isinstance(rows, Term) else known.adding(rows, added)
    return columns or _term(rows).call("withColumns", {name: _null(kind) for name, kind in types.items()})


def _union(flows: list[_Frame]) -> _Frame:
    told = [each for each in flows if not isinstance(each, Term)]
    if len(told) == len(flows) and (columns := known.union(told)):
        return columns
    rows, *others = map(_term, flows)
    for other in others:
        rows = rows.call("unionByName", other, allowMissingColumns=True)
    return rows


def _with_validity_last(rows: _Frame) -> _Frame:
    if isinstance(rows, Term):
        return rows.call("selectExpr", f"* EXCEPT ({', '.join(HISTORY_COLUMNS)})", *HISTORY_COLUMNS)
    return tuple(sorted(rows, key=lambda each: each.name in HISTORY_COLUMNS))


def _subquery(rows: _Frame) -> str | Term:
    if isinstance(rows, Term):
        return Portable("as_subquery")(rows)
    return f"(SELECT {', '.join(f'CAST(NULL AS {each.type}) AS {identifier(each.name)}' for each in rows)})"


def _require_columns(wanted: list[str], present: list[str]) -> None:
    for name in wanted:
        if name.lower() not in map(str.lower, present):
            raise FlowError(f"There is no column '{name}' to comment on or to mask.{did_you_mean(name, present)}")


def _in_lower_case(by_column: dict[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in by_column.items()}


def _ddl(column: Field, comment: str | None, mask: str | None) -> str:
    ddl = replace(column, comment=comment or column.comment).ddl()
    return f"{ddl} MASK {mask}" if mask else ddl
