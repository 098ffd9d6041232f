"""Reads of tables, topics and other sources, as terms."""

from collections.abc import Mapping
from typing import Any

from sdp_meta.flows.terms import RUNTIME, SPARK, F, Portable, SecretValue, Term, given
from sdp_meta.plan.queries import Connection, ConnectorRead, FileRead, KafkaRead, SnapshotRead, TableRead
from sdp_meta.sql.connectors import connector
from sdp_meta.sql.names import identifier
from sdp_meta.sql.types import parse_schema


def reader(source_format: str | None, options: Mapping[str, Any], *, streaming: bool) -> Term:
    start = SPARK.get("readStream" if streaming else "read")
    start = start.call("format", source_format) if source_format else start
    for name, value in options.items():
        start = start.call("option", name, value)
    return start


def read_table(read: TableRead) -> Term:
    if read.path:
        return reader("delta", read.options, streaming=read.streaming).call("load", read.path)
    return reader(None, read.options, streaming=read.streaming).call("table", read.written)


def read_topic(read: KafkaRead) -> Term:
    records = reader("kafka", options_of(read.connection), streaming=read.streaming).call("load")
    return with_payload(records, read.schema)


def with_payload(records: Term, schema: str | None) -> Term:
    """Kafka's own columns, the parts of the record's time, and, given a schema, its value parsed as JSON."""
    parts = {"date": "to_date", "hour": "hour", "minute": "minute"}
    added = {name: F.call(function, "timestamp") for name, function in parts.items()}
    return records.call("withColumns", added | ({"parsed_records": _parsed("value", schema)} if schema else {}))


def read_connector(read: ConnectorRead) -> Term:
    return as_declared(reader(read.format, options_of(read.connection), streaming=read.streaming).call("load"), read)


def as_declared(rows: Term, read: ConnectorRead) -> Term:
    """Few sources take a schema, so it is applied to what they give. A column that one lacks is an error."""
    if read.schema is None:
        return rows
    if payload := connector(read.format).payload:
        return rows.call("withColumn", "parsed_records", _parsed(payload, read.schema))
    names = (identifier(column.name) for column in parse_schema(read.schema))
    return rows.call("select", *names).call("to", no_rows(read.schema).get("schema"))


def _parsed(column: str, schema: str) -> Term:
    return F.call("from_json", F.call("col", column).call("cast", "string"), schema)


def options_of(connection: Connection) -> dict[str, Any]:
    options: dict[str, Any] = {name: SecretValue(each.scope, each.key) for name, each in connection.secrets.items()}
    if hub := connection.event_hub:
        key = SecretValue(hub.secret.scope, hub.secret.key)
        options["kafka.sasl.jaas.config"] = Portable("event_hub_login")(hub.namespace, hub.policy, key)
    return options | connection.options


def read_once(read: FileRead) -> Term:
    more = given(schema=read.schema, rescued_column=read.rescued_column, metadata=read.metadata)
    return RUNTIME.call("read_files_once", SPARK, path=read.path, options=dict(read.options), **more)


def stream_snapshots(read: SnapshotRead) -> Term:
    arguments = given(
        path=read.path,
        format=read.format,
        options=read.options,
        schema=read.schema,
        completion_marker=read.delivery.completion_marker,
        skips_unreadable=read.skips_unreadable,
    )
    return with_references(RUNTIME.call("snapshot_stream", SPARK, **arguments), read.metadata)


def with_references(rows: Term, columns: Mapping[str, str]) -> Term:
    """With new columns, each of which refers to another, such as `_metadata.file_name`."""
    return rows.call("withColumns", {name: F.call("col", each) for name, each in columns.items()}) if columns else rows


def no_rows(ddl: str) -> Term:
    return SPARK.call("createDataFrame", [], ddl)
