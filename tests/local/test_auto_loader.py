"""Auto Loader: one pipeline with a table per case, updated twice."""

import json
import os
from dataclasses import dataclass, field
from datetime import datetime

import pytest

from sdp_meta.files.mounts import Mounts
from sdp_meta.local import PipelineError, Warehouse
from tests.local.pipelines import flow, land_text

TYPED, RESCUE = {"cloudFiles.inferColumnTypes": "true"}, {"rescuedDataColumn": "_rescued_data"}
MODE, VOLUME = "cloudFiles.schemaEvolutionMode", "/Volumes/c/s/v"
ONE, WIDER = {"1.json": '{"a": 1}'}, {"2.json": '{"a": 2, "b": "x"}'}


@dataclass
class Case:
    """`expected` lists each row's values. A rescued value is its JSON, less the file's path."""

    format: str
    first: dict
    columns: str
    expected: list
    second: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    schema: str | None = None
    select: tuple = ("*",)
    error: str | None = None


CASES = {
    "json_strings": Case(
        "json",
        {"1.json": '\ufeff{"b": 1, "a": {"x": true}}\r\n\r\n', "_hidden.json": '{"z": 1}'},
        "a string, b string, _rescued_data string",
        [('{"x":true}', "1", None)],
    ),
    "json_types": Case(
        "json",
        {"1.json": '{"n": 1, "s": {"x": 1}}'},
        "n bigint, s struct<x:bigint>, _rescued_data string",
        [(1, (1,), None), (None, (None,), {"n": "many", "s": {"x": "y"}}), (None, None, {"N": 3})],
        {"2.json": '{"n": "many", "s": {"x": "y"}}\n{"N": 3}'},
        TYPED,
    ),
    "json_schema": Case(
        "json",
        {"1.json": '{"id": 1, "at": ""}\n{"id": "x", "at": null, "more": [1]}\n{"id": 3, "at": "2025-01-02"}'},
        "id int, at string, _rescued_data string",
        [(1, None, {"at": ""}), (3, str(datetime(2025, 1, 2)), None), (None, None, {"id": "x", "more": [1]})],
        options=RESCUE,
        schema="id INT, at TIMESTAMP",
        select=("id", "string(at) AS at", "_rescued_data"),
    ),
    "json_array": Case(
        "json",
        {"1.json": '[\n{"a": "x"},\n{"a": "y"}\n]'},
        "a string, _rescued_data string",
        [("x", None), ("y", None)],
        options={"multiLine": "true"},
    ),
    "hints": Case(
        "json",
        ONE,
        "a int, c date, _rescued_data string",
        [(1, None, None)],
        options={"cloudFiles.schemaHints": "a INT, c DATE"},
    ),
    "add_new": Case(
        "json", ONE, "a string, _rescued_data string, b string", [("1", None, None), ("2", None, "x")], WIDER
    ),
    "rescue": Case(
        "json", ONE, "a string, _rescued_data string", [("1", None), ("2", {"b": "x"})], WIDER, {MODE: "rescue"}
    ),
    "none": Case("json", ONE, "a string", [("1",), ("2",)], WIDER, {MODE: "none"}),
    "fail_on_new": Case(
        "json",
        ONE,
        "a string, _rescued_data string",
        [("1", None)],
        WIDER,
        {MODE: "failOnNewColumns"},
        error="unknown columns: b",
    ),
    "csv_by_header": Case(
        "csv",
        {"1.csv": "id,v\n007,a\n"},
        "id string, v string, _rescued_data string",
        [("007", "a", None), ("8", "b", None), ("9", "c", {"_c2": "long"})],
        {"2.csv": "v,id\nb,8\nc,9,long\n"},
    ),
    "csv_types": Case(
        "csv",
        {"1.csv": "id;v\n1;1.5\n"},
        "id int, v double, _rescued_data string",
        [(1, 1.5, None), (2, None, {"v": "n/a"})],
        {"2.csv": "id;v\n2;n/a\n"},
        TYPED | {"sep": ";"},
    ),
    "xml": Case(
        "xml",
        {"1.xml": "<all><row><id>1</id></row><row><id>x</id></row></all>"},
        "id int, _rescued_data string",
        [(1, None), (None, {"id": "x"})],
        options={"rowTag": "row", "cloudFiles.schemaHints": "id INT"},
    ),
    "text": Case("text", {"1.txt": "a\nb"}, "value string", [("a",), ("b",)]),
    "parquet": Case(
        "parquet",
        {"1.parquet": "SELECT 1 AS id"},
        "id int, _rescued_data string, v string",
        [(1, None, None), (None, {"id": "x"}, "new")],
        {"2.parquet": "SELECT 'x' AS id, 'new' AS v"},
    ),
    "avro": Case("avro", {"1.avro": "SELECT 1L AS id"}, "id bigint, _rescued_data string", [(1, None)]),
    "orc": Case("orc", {"1.orc": "SELECT 1 AS id, 2 AS more"}, "id int", [(1,)], schema="id INT"),
    "folders": Case(
        "json",
        {"day=2025-01-01/a b.json": '{"a": 1}'},
        "day string, name string, path string",
        [("2025-01-01", "a%20b.json", f"{VOLUME}/folders/day=2025-01-01/a%20b.json")],
        select=("day", "_metadata.file_name AS name", "_metadata.file_path AS path"),
    ),
    "filtered": Case(
        "text", {"1.txt": "a", "1.log": "b"}, "value string", [("a",)], options={"pathGlobFilter": "*.txt"}
    ),
    "overwritten": Case("text", {"1.txt": "a"}, "value string", [("a",)], {"1.txt": "b"}),
    "overwrites_allowed": Case(
        "text", {"1.txt": "a"}, "value string", [("a",), ("b",)], {"1.txt": "b"}, {"cloudFiles.allowOverwrites": "true"}
    ),
    "only_new_files": Case(
        "text", {"1.txt": "a"}, "value string", [("b",)], {"2.txt": "b"}, {"cloudFiles.includeExistingFiles": "false"}
    ),
}


def declare(spark):
    import dlt

    def query(name, case):
        reader = spark.readStream.format("cloudFiles").option("cloudFiles.format", case.format).options(**case.options)
        return (reader.schema(case.schema) if case.schema else reader).load(f"{VOLUME}/{name}").selectExpr(*case.select)

    for name, case in CASES.items():
        dlt.table(lambda name=name, case=case: query(name, case), name=name)


def deliver(spark, root, delivery):
    for name, case in CASES.items():
        for file, content in getattr(case, delivery).items():
            if content.startswith("SELECT"):
                spark.sql(content).write.format(case.format).save(str(staged := root / "staged" / name / file))
                content = next(staged.glob("part-*")).read_bytes()
            landed = land_text(root / name, file, content)
            if delivery == "second":
                # A file may arrive with an old date, and still has to be read.
                os.utime(landed, (0, 86400))


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    root = tmp_path_factory.mktemp("loader")
    with Warehouse(root / "warehouse", mounts=Mounts({VOLUME: root})) as warehouse:
        for delivery in ("first", "second"):
            deliver(warehouse.spark, root, delivery)
            result = warehouse.update(declare)
        yield warehouse, result


def plain(name, column, value):
    if column != "_rescued_data" or value is None:
        return tuple(value) if isinstance(value, tuple) else value
    rescued = json.loads(value)
    assert rescued.pop("_file_path").startswith(f"{VOLUME}/{name}/")
    return rescued


@pytest.mark.spark
@pytest.mark.parametrize("name", CASES)
def test_case(loaded, name):
    (warehouse, result), case = loaded, CASES[name]
    error = flow(result, name).error
    assert case.error in error if case.error else error is None
    assert not any("rescues nothing" in warning for warning in flow(result, name).warnings)
    table = warehouse.read(name)
    assert ", ".join(map(" ".join, table.dtypes)) == case.columns
    found = [tuple(plain(name, *cell) for cell in row.asDict().items()) for row in table.collect()]
    assert sorted(found, key=repr) == sorted(case.expected, key=repr)


def test_an_empty_folder_with_no_schema_is_named(warehouse, tmp_path):
    def empty(spark):
        import dlt

        reader = spark.readStream.format("cloudFiles").option("cloudFiles.format", "csv")
        dlt.table(lambda: reader.load(str(tmp_path / "in")), name="t")

    (tmp_path / "in").mkdir()
    with pytest.raises(PipelineError, match=f"main.default.t: .*no csv file in {tmp_path}/in yet"):
        warehouse.update(empty)
