"""One estate that holds every kind of flow, read and step, and what lands in it on each of two days."""

import json
import shutil

from sdp_meta.local.connectors import SourceFolder
from sdp_meta.local.kafka import append_records
from sdp_meta.sql.types import parse_schema
from tests.flows.estate import VOLUME, bronze, files, quarantine, silver, table

CODE = "tests.export.user_code"
EVENTS = "id int, v string, ts int, op string"
CDC = {"keys": ["id"], "sequence_by": "ts", "scd_type": 2, "apply_as_deletes": "op = 'D'"}
MOVED = {"quality_engine": "lakeflow", "data_quality_expectations": {"expect_or_quarantine": {"has_v": "v <> 'bad'"}}}
WARNED = {"data_quality_expectations": {"expect": {"first": "id = 1"}}}
MASK = {"column_masks": {"v": "lab.sec.hide"}}
BROKERS = {"kafka.bootstrap.servers": "127.0.0.1:9"}
SECRETS = {"SDP_META_SECRET_CRM_ADDRESS": "jdbc:derby:memory:crm", "SDP_META_SECRET_BUS_CLIENT": "the-client"}
FILE_NAME = {"source_metadata": {"select_metadata_cols": {"file": "_metadata.file_name"}}}


def snapshots(folder="stock", **details):
    details = {
        "snapshot_format": "csv",
        "source_path": f"{VOLUME}/{folder}",
        "source_schema": "id int, v string",
    } | details
    return {"source_format": "snapshot", "source_details": details}


def gold(name, sql, **keys):
    own = {f"gold_{key}": value for key, value in {"database": "lab.gold", "table": name, "sql": sql, **keys}.items()}
    return {"data_flow_id": f"gold_{name}", "data_flow_group": "all", **own}


def entries():
    topic = {"subscribe": "rides", "source_schema": "km int", "secrets": {"kafka.client.id": "bus/client"}, **BROKERS}
    database = {
        "source_format": "jdbc",
        "source_details": {"source_schema": "id bigint, label string", "secrets": {"url": "crm/address"}},
        "reader_options": {"dbtable": "labels"},
    }
    more = [
        {"name": "more_events", **files("more", EVENTS)},
        {"name": "old_events", "once": True, **files("old", EVENTS)},
    ]
    sinks = [
        {"name": "copy", "format": "delta", "options": {"tableName": "lab.out.copy"}, "select_exp": ["id"]},
        {"name": "out", "format": "kafka", "options": {"topic": "out", **BROKERS}, "select_exp": ["v AS value"]},
    ]
    old_changes = [{"name": "old_changes", "once": True, **files("old", EVENTS)}]
    return [
        bronze("events", files("events", EVENTS), append_flows=more, sinks=sinks),
        bronze(
            "changes",
            files("events", EVENTS),
            cdc_apply_changes=CDC,
            append_flows=old_changes,
            replay_quarantine=["first_fix"],
            **MOVED,
            **MASK,
            **quarantine("changes"),
        ),
        bronze("prices", files("prices", "id int, price decimal(6,2)", "csv", {"header": "true"}, **FILE_NAME)),
        bronze(
            "guessed", files("latin", None, "csv", {"header": "true", "encoding": "windows-1252", "multiLine": "true"})
        ),
        bronze("rides", {"source_format": "kafka", "source_details": topic}),
        bronze("labels", database, strategy={"type": "truncate"}),
        bronze("stock", snapshots(), strategy={"type": "historize", "key": ["id"]}, **MASK, **WARNED),
        bronze("newest", snapshots(), strategy={"type": "truncate"}, transforms=[f"{CODE}:with_one"]),
        bronze("every_version", snapshots(), strategy={"type": "append"}),
        bronze("by_hand", table("lab.raw.numbers"), database="lab.my-schema", table_comment='It\'s "odd" \\'),
        silver("current", "labels", apply_changes_from_snapshot={"keys": ["id"], "scd_type": 1}),
        silver("readings", "events", contract=f"{CODE}:Reading", **quarantine("readings")),
        silver(
            "labelled",
            "events",
            transforms=[f"{CODE}:labelled", f"{CODE}:doubled"],
            inputs={"labels": "lab.raw.numbers"},
            column_comments={"twice": "Two times ts"},
        ),
        silver(
            "latest",
            "events",
            transformation={"select_exp": ["id", "upper(v) AS v", "ts"], "where_clause": ["id > 0"]},
            strategy={"type": "upsert", "key": ["id"], "sequence_by": "ts"},
            variance_checks=[{"name": "vs_labels", "against": "lab.raw.numbers", "on_violation": "warn"}],
            table_checks={"unique": ["v"], "references": {"id": "lab.raw.numbers.id"}, "on_violation": "warn"},
        ),
        gold(
            "totals",
            "SELECT e.id, max(e.v) AS v, sum(p.price) AS total\nFROM lab.bronze.events e\n"
            "JOIN lab.bronze.prices p ON p.id = e.id\nGROUP BY e.id",
            refresh_policy="full",
            **MASK,
        ),
        gold("working", "SELECT id FROM STREAM(lab.bronze.events)", private=True, database="lab.gold"),
        bronze("resting", files("events", EVENTS)) | {"paused": True},
    ]


def prepare(estate):
    for statement in (
        *(f"CREATE SCHEMA lab.{name}" for name in ("sec", "raw", "out")),
        "CREATE FUNCTION lab.sec.hide(v STRING) RETURNS STRING RETURN v",
        "CREATE TABLE lab.raw.numbers AS SELECT 1 AS id",
    ):
        estate.warehouse.spark.sql(statement)
    estate.describe(*entries())


def land(estate, day):
    estate.land(
        "events", "id v ts op", (1, str(day), day, "U"), (day + 1, "bad", day, "U"), (9, "9", day, "UD"[day - 1])
    )
    estate.land("more", "id v ts op", (20 + day, "7", day, "U"))
    estate.put(f"prices/{day}.csv", f'id,price\n{day},"1,20{day}.50"\n')
    estate.put(f"latin/{day}.csv", f"id,€\n{day},€{day}\n".encode("cp1252"))
    estate.put(f"stock/v{day}.csv", f"id,v\n1,day {day}\n{day + 1},same\n")
    append_records(estate.folder / "topics", "rides", [(b"k", json.dumps({"km": day}).encode())])
    labels = SourceFolder.of(estate.folder / "topics", "jdbc", {"dbtable": "labels"})
    labels.add_columns(parse_schema("id int, label string, unwanted int"))
    labels.add([json.dumps({"id": day, "label": f"day {day}"})], replacing=True)
    if day == 1:
        estate.land("old", "id v ts op", (30, "3", 0, "U"), (31, "bad", 0, "U"))
    else:
        shutil.rmtree(estate.folder / "in/old")
        estate.warehouse.spark.sql("INSERT INTO lab.raw.numbers VALUES (2)")
