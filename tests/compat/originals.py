"""One estate twice: as files, and as the rows that the original's documented table format holds for them."""

import json
from textwrap import dedent

from sdp_meta.compat import BronzeDataflowSpec, SilverDataflowSpec

FILES = {
    "onboarding.yml": """
        - data_flow_id: "1"
          data_flow_group: fleet
          source_format: cloudFiles
          source_details:
            source_path_dev: /Volumes/lab/raw/in/bikes
            source_schema_path: bikes.ddl
            source_metadata:
              include_autoloader_metadata_column: "True"
              select_metadata_cols: {file: _metadata.file_name}
          bronze_reader_options: {cloudFiles.format: csv, header: true}
          bronze_catalog_dev: lab
          bronze_database_dev: landed
          bronze_table: bikes
          bronze_table_comment: Bikes
          bronze_partition_columns: "id,km"
          bronze_table_properties: {pipelines.reset.allowed: false}
          bronze_data_quality_expectations_json_dev: rules.json
          bronze_database_quarantine_dev: lab.landed
          bronze_quarantine_table: bikes_bad
          bronze_quarantine_table_cluster_by: [id, km]
          bronze_append_flows:
            - name: old_bikes
              source_format: cloudFiles
              create_streaming_table: false
              source_details: {source_path_dev: /Volumes/lab/raw/old, source_schema_path: bikes.ddl}
              reader_options: {cloudFiles.format: json}
          bronze_sinks:
            - {name: Out, format: delta, options: {tablename: lab.out.bikes}, where_clause: km > 1}
          silver_database_dev: lab.clean
          silver_table: bikes
          silver_cluster_by: [id]
          silver_row_filter: ROW FILTER lab.sec.near ON (km)
          silver_transformation_json_dev: transforms.yml
          silver_cdc_apply_changes: {keys: [id], sequence_by: "seen_at, km", scd_type: 2, except_column_list: []}
        - data_flow_id: "2"
          data_flow_group: rides
          source_format: kafka
          source_details:
            subscribe: rides
            kafka_source_servers_secrets_scope_name: bus
            kafka_source_servers_secrets_scope_key: brokers
            source_schema_path: bikes.ddl
          bronze_database_dev: lab.landed
          bronze_table: rides
        - data_flow_id: "3"
          data_flow_group: rides
          silver_database_dev: lab.clean
          silver_table: rides
          silver_cdc_apply_changes_flows:
            keys: [id]
            sequence_by: seen_at
            scd_type: "1"
            flows:
              - name: eu
                source_format: delta
                source_details: {source_catalog: lab, source_database: eu, source_table: rides}
                select_exp: [id, seen_at]
        - data_flow_id: "4"
          data_flow_group: depots
          source_format: snapshot
          source_details: {snapshot_format: csv, source_path_dev: /Volumes/lab/raw/in/depots/part_}
          bronze_database_dev: lab.landed
          bronze_table: depots
          bronze_apply_changes_from_snapshot: {keys: [id], scd_type: 2}
          silver_database_dev: lab.clean
          silver_table: depots
          silver_transformation_json_dev: transforms.yml
          silver_apply_changes_from_snapshot: {keys: [id], scd_type: 1}
    """,
    "bikes.ddl": "id: int, km: int, seen_at: long",
    "rules.json": '{"expect_all_or_drop": {"ok": "km >= 0"}, "expect_or_quarantine": {"bad": "km < 0"}}',
    "transforms.yml": """
        - {target_table: bikes, select_exp: [id, km, seen_at]}
        - {target_table: depots, select_exp: [id, name], where_clause: [__END_AT IS NULL]}
    """,
}


def write_files(folder):
    for name, text in FILES.items():
        (folder / name).write_text(dedent(text), encoding="utf-8")
    return str(folder / "onboarding.yml")


_COLUMNS = {"id": "integer", "km": "integer", "seen_at": "long"}
_FIELDS = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in _COLUMNS.items()]
_SCHEMA = json.dumps({"fields": _FIELDS, "type": "struct"})
_METADATA = {"include_autoloader_metadata_column": "True", "select_metadata_cols": {"file": "_metadata.file_name"}}
_APPEND_FLOW = {
    "name": "old_bikes",
    "source_format": "cloudFiles",
    "create_streaming_table": False,
    "source_details": {"path": "/Volumes/lab/raw/old", "source_path_prod": "s3://elsewhere", "source_table": None},
    "reader_options": {"cloudFiles.format": "json"},
    "spark_conf": None,
}
_SINK = {"name": "out", "format": "delta", "options": '{"tablename": "lab.out.bikes"}', "where_clause": "km > 1"}
_FEED = {
    "name": "eu",
    "source_format": "delta",
    "source_details": {"source_catalog": "lab", "source_database": "eu", "source_table": "rides"},
    "select_exp": ["id", "seen_at"],
    "note": "ignored",
}
_COMMON = {"targetFormat": "delta", "partitionColumns": [""], "version": "v1", "createdBy": "them"}

ORIGINAL_ROWS = [
    BronzeDataflowSpec(
        **_COMMON | {"partitionColumns": ["id", "km"]},
        dataFlowId="1",
        dataFlowGroup="fleet",
        sourceFormat="cloudfiles",
        sourceDetails={"path": "/Volumes/lab/raw/in/bikes", "source_metadata": json.dumps(_METADATA)},
        readerConfigOptions={"cloudFiles.format": "csv", "header": "true"},
        targetDetails={"catalog": "lab", "database": "landed", "table": "bikes", "comment": "Bikes", "path": None},
        tableProperties={"pipelines.reset.allowed": "false"},
        schema=_SCHEMA,
        dataQualityExpectations=FILES["rules.json"],
        quarantineTargetDetails={
            "database": "lab.landed",
            "table": "bikes_bad",
            "partition_columns": "",
            "cluster_by": "[id, km]",
            "cluster_by_auto": "False",
        },
        appendFlows=json.dumps([_APPEND_FLOW]),
        appendFlowsSchemas={"old_bikes": _SCHEMA},
        sinks=json.dumps([_SINK]),
    ),
    SilverDataflowSpec(
        **_COMMON,
        dataFlowId="1",
        dataFlowGroup="fleet",
        sourceFormat="delta",
        sourceDetails={"catalog": "lab", "database": "landed", "table": "bikes"},
        targetDetails={"catalog": None, "database": "lab.clean", "table": "bikes"},
        selectExp=["id", "km", "seen_at"],
        whereClause=[""],
        cdcApplyChanges='{"keys": ["id"], "sequence_by": "seen_at, km", "scd_type": 2, "except_column_list": []}',
        clusterBy=["id"],
        rowFilter="ROW FILTER lab.sec.near ON (km)",
    ),
    BronzeDataflowSpec(
        **_COMMON,
        dataFlowId="2",
        dataFlowGroup="rides",
        sourceFormat="kafka",
        sourceDetails={
            "subscribe": "rides",
            "kafka_source_servers_secrets_scope_name": "bus",
            "kafka_source_servers_secrets_scope_key": "brokers",
            "source_schema_path": "bikes.ddl",
        },
        targetDetails={"database": "lab.landed", "table": "rides"},
        schema=_SCHEMA,
    ),
    SilverDataflowSpec(
        **_COMMON,
        dataFlowId="3",
        dataFlowGroup="rides",
        sourceFormat="delta",
        targetDetails={"database": "lab.clean", "table": "rides"},
        cdcApplyChangesFlows=json.dumps({"keys": ["id"], "sequence_by": "seen_at", "scd_type": "1", "flows": [_FEED]}),
    ),
    BronzeDataflowSpec(
        **_COMMON,
        dataFlowId="4",
        dataFlowGroup="depots",
        sourceFormat="snapshot",
        sourceDetails={"snapshot_format": "csv", "path": "/Volumes/lab/raw/in/depots/part_"},
        targetDetails={"database": "lab.landed", "table": "depots"},
        applyChangesFromSnapshot='{"keys": ["id"], "scd_type": 2}',
    ),
    SilverDataflowSpec(
        **_COMMON,
        dataFlowId="4",
        dataFlowGroup="depots",
        sourceFormat="snapshot",
        sourceDetails={"database": "lab.landed", "table": "depots"},
        targetDetails={"database": "lab.clean", "table": "depots"},
        selectExp=["id", "name"],
        whereClause=["__END_AT IS NULL"],
        applyChangesFromSnapshot='{"keys": ["id"], "scd_type": "1"}',
    ),
]
