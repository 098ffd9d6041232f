"""The calls that reach a pipelines API other than the shim: an old Databricks runtime's, and open-source Spark's."""

import sys
from types import ModuleType, SimpleNamespace

import pytest
from pyspark import cloudpickle
from pyspark.pipelines.graph_element_registry import GraphElementRegistry, graph_element_registration_context

from sdp_meta.flows.api import FlowError
from sdp_meta.flows.declaring import declare_plan
from sdp_meta.flows.evaluating import Evaluator
from sdp_meta.flows.reading import options_of
from sdp_meta.plan import Naming
from sdp_meta.validation.loading import load_plan
from tests.flows.estate import bronze, files, quarantine, silver, table

NUMBERS = table("lab.raw.numbers")
CDC = {"keys": ["id"], "sequence_by": "ts", "scd_type": 1}
EVENT_HUB = {
    "eventhub.namespace": "hub",
    "eventhub.port": "9093",
    "eventhub.name": "rides",
    "eventhub.accessKeyName": "reader",
    "eventhub.secretsScopeName": "bus",
}


@pytest.fixture
def plan_of(fresh_estate):
    def planned(*entries, **options):
        fresh_estate.describe(*entries)
        return load_plan([fresh_estate.file], **options).require()

    return planned


@pytest.fixture
def old_dlt(monkeypatch):
    """A `dlt` with the first generation's names, which records its calls."""
    calls, module = [], ModuleType("dlt")

    def recorder(name):
        def record(*values, **arguments):
            calls.append((name, arguments or values[0]))
            return lambda function: function

        return record

    names = "table view create_streaming_table append_flow apply_changes apply_changes_from_snapshot create_sink"
    for name in f"{names} expect_all expect_all_or_drop expect_all_or_fail".split():
        setattr(module, name, recorder(name))
    monkeypatch.setitem(sys.modules, "dlt", module)
    return calls


@pytest.fixture
def open_source(monkeypatch):
    """Spark's own module, with the registry that its runner would give it. PyPI's `dlt` is installed beside it."""
    monkeypatch.setitem(sys.modules, "dlt", ModuleType("dlt"))
    declared = []
    record = dict.fromkeys(GraphElementRegistry.__abstractmethods__, lambda self, element: declared.append(element))
    with graph_element_registration_context(type("Registry", (GraphElementRegistry,), record)()):
        yield declared


@pytest.fixture
def secrets(monkeypatch):
    values = {("bus", "reader"): 'k"ey', ("bus", "brokers"): "127.0.0.1:9", ("bus", "trust"): "pass"}
    store = SimpleNamespace(secrets=SimpleNamespace(get=lambda scope, key: values[scope, key]))
    monkeypatch.setitem(sys.modules, "pyspark.dbutils", SimpleNamespace(DBUtils=lambda spark: store))


def test_only_what_a_file_sets_is_passed_and_a_tables_own_flow_gets_no_name(spark, plan_of, old_dlt):
    rules = {"expect_or_drop": {"ok": "id > 0"}, "expect_or_quarantine": {"bad": "id <= 0"}}
    more = [{"name": "More", **NUMBERS, "spark_conf": {"a": "b"}}]
    entry = bronze("Ids", NUMBERS, data_quality_expectations=rules, append_flows=more, **quarantine("ids"))
    declare_plan(spark, plan_of(entry | {"bronze_cluster_by": ["id"], "bronze_cluster_by_auto": "True"}))
    main = {"name": "lab.bronze.Ids", "comment": "bronze dlt tablelab.bronze.Ids"}
    appended = {"name": "More", "target": "lab.bronze.Ids", "comment": "append_flow=More for target=Ids"}
    assert old_dlt == [
        ("view", {"name": "lab_bronze_ids_bronze_inputview"}),
        ("view", {"name": "More_view"}),
        ("table", main | {"cluster_by": ["id"], "cluster_by_auto": True}),
        ("expect_all_or_drop", {"ok": "id > 0"}),
        ("append_flow", appended | {"spark_conf": {"a": "b"}}),
        ("table", {"name": "lab.bad.ids", "comment": "bronze dlt quarantine table lab.bad.ids"}),
        ("expect_all_or_drop", {"bad": "id <= 0"}),
    ]


@pytest.mark.parametrize("named", [{}, {"flow_name": "feed"}])
def test_an_old_runtime_gets_old_names_bare_tables_and_paths(spark, plan_of, old_dlt, named):
    entry = bronze("ids", NUMBERS, cdc_apply_changes=CDC | named, table_path="dbfs:/ids")
    declare_plan(spark, plan_of(entry, naming=Naming(legacy_publishing=True, unity_catalog=False)))
    assert str(old_dlt[-1][1].pop("sequence_by")) == "Column<'ts'>"
    flow = {"target": "ids", "source": "ids_bronze_inputview", "keys": ["id"], "stored_as_scd_type": "1"}
    assert old_dlt[1:] == [
        ("create_streaming_table", {"name": "ids", "path": "dbfs:/ids"}),
        ("apply_changes", flow | named),
    ]


def test_a_snapshot_source_works_after_pickling(spark, plan_of, old_dlt, tmp_path):
    (tmp_path / "v7.csv").write_text("id,v,note\n1,a,x\n2,,x\n")
    source = {"source_format": "snapshot", "source_details": {"snapshot_format": "csv", "source_path": f"{tmp_path}/v"}}
    keys = {"apply_changes_from_snapshot": {"keys": ["id"], "scd_type": 1, "except_column_list": ["note"]}}
    plan = plan_of(bronze("ids", source, data_quality_expectations={"expect_or_drop": {"has": "v > ''"}}, **keys))
    declare_plan(spark, plan, custom_transforms={("ids", "bronze"): lambda rows: rows.selectExpr("*", "1 AS one")})
    rows, version = cloudpickle.loads(cloudpickle.dumps(old_dlt[-1][1]["source"]))(None)
    assert ([tuple(row) for row in rows.collect()], version) == ([("1", "a", 1)], 7)


def test_an_event_hub_is_read_as_kafka_with_its_key_from_a_secret(spark, plan_of, secrets):
    plan = plan_of(bronze("rides", {"source_format": "eventhub", "source_details": EVENT_HUB}))
    assert Evaluator(spark).value(options_of(plan.views[0].query.read.connection)) == {
        "kafka.bootstrap.servers": "hub.servicebus.windows.net:9093",
        "subscribe": "rides",
        "kafka.security.protocol": "SASL_SSL",
        "kafka.sasl.mechanism": "PLAIN",
        "kafka.sasl.jaas.config": "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule required "
        'username="$ConnectionString" '
        'password="Endpoint=sb://hub.servicebus.windows.net/;SharedAccessKeyName=reader;SharedAccessKey=k\\"ey";',
    }


def test_a_sinks_secrets_reach_its_options_and_no_log(spark, plan_of, old_dlt, secrets, caplog, capsys):
    options = {
        "topic": "out",
        "kafka_sink_servers_secret_scope_name": "bus",
        "kafka_sink_servers_secret_scope_key": "brokers",
        "kafka.ssl.truststore.secrets.scope": "bus",
        "kafka.ssl.truststore.secrets.key": "trust",
    }
    plan = plan_of(bronze("ids", NUMBERS, sinks=[{"name": "Out", "format": "kafka", "options": options}]))
    with caplog.at_level("DEBUG", logger="sdp_meta"):
        declare_plan(spark, plan)
    filled = {"topic": "out", "kafka.bootstrap.servers": "127.0.0.1:9", "kafka.ssl.truststore.password": "pass"}
    assert old_dlt[-2:] == [
        ("create_sink", {"name": "out", "format": "kafka", "options": filled}),
        ("append_flow", {"name": "out_flow", "target": "out"}),
    ]
    assert "127.0.0.1:9" not in f"{plan!r}{caplog.text}{capsys.readouterr()}"


def test_open_source_spark_takes_what_it_has(spark, plan_of, open_source):
    entries = (
        bronze("ids", NUMBERS, append_flows=[{"name": "more", **NUMBERS}]),
        silver("ids", "ids", strategy={"type": "truncate"}),
    )
    declare_plan(spark, plan_of(*entries))
    assert [(type(each).__name__, each.name) for each in open_source if "view" not in str(each.name)] == [
        ("StreamingTable", "lab.bronze.ids"),
        ("Flow", "lab.bronze.ids"),
        ("Flow", "more"),
        ("MaterializedView", "lab.silver.ids"),
        ("Flow", "lab.silver.ids"),
    ]


@pytest.mark.parametrize(
    ("source", "keys", "lack"),
    [
        (files("ids"), {}, "Auto Loader"),
        (NUMBERS, {"data_quality_expectations": {"expect_or_drop": {"ok": "id > 0"}}}, "expect_all_or_drop"),
        (NUMBERS, {"row_filter": "ROW FILTER lab.sec.f ON (id)"}, "row_filter"),
        (NUMBERS, {"column_masks": {"id": "lab.sec.f"}}, "column masks"),
        (NUMBERS, {"cdc_apply_changes": CDC | {"scd_type": 2}}, "SCD type 2"),
        (NUMBERS, {"cdc_apply_changes": CDC | {"ignore_null_updates": True}}, "ignore_null_updates"),
        (NUMBERS, {"append_flows": [{"name": "old", "once": True, **NUMBERS}]}, "once"),
        (NUMBERS, {"strategy": {"type": "historize", "key": ["id"]}}, "create_auto_cdc_from_snapshot_flow"),
    ],
)
def test_open_source_spark_refuses_by_name_what_it_lacks(spark, plan_of, open_source, source, keys, lack):
    with pytest.raises(FlowError, match=rf"entry ids \(.*json:1\): Open-source Spark pipelines have no {lack}"):
        declare_plan(spark, plan_of(bronze("ids", source, **keys)))


def test_open_source_spark_takes_no_second_flow_into_a_table_of_plain_files(spark, plan_of, open_source):
    (parquet := spark.newSession()).conf.set("spark.sql.sources.default", "parquet")
    with pytest.raises(FlowError, match="silently lose the rows"):
        declare_plan(parquet, plan_of(bronze("ids", NUMBERS, append_flows=[{"name": "more", **NUMBERS}])))
