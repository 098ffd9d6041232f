"""The plan stands alone: it goes through JSON, and what reads it needs nothing else."""

import json
import pickle
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sdp_meta.cli import main
from sdp_meta.errors import SdpMetaError
from sdp_meta.flows.lowering import lower
from sdp_meta.flows.queries import Queries
from sdp_meta.impact.comparing import compare
from sdp_meta.impact.revision import Revision
from sdp_meta.plan.json_form import from_json, to_json
from sdp_meta.plan.lineage import lineage
from sdp_meta.plan.origins import Position
from sdp_meta.validation.columns import check_columns
from tests.compare import entries as e
from tests.compare.test_every_key import CASES
from tests.onboarding.estates import both, plan_of

YAML = """\
- data_flow_id: 1
  data_flow_group: sales
  source_format: cloudFiles
  source_details: {source_path: /in, source_schema: "id INT, ts INT"}
  bronze_reader_options: {cloudFiles.format: json, kind: Plan}
  bronze_database: b
  bronze_table: t
  bronze_data_quality_expectations:
    expect: {known: idd > 0}
  silver_database: s
  silver_table: t
  silver_transformation:
    select_exp: [id, ts]
  silver_cdc_apply_changes: {keys: id, sequence_by: ts, scd_type: 1}
"""


def objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects(inner)


@pytest.mark.parametrize(("base", "key", "value", "_"), CASES, ids=[case[1] for case in CASES])
def test_every_key_comes_back_and_every_element_has_a_position(base, key, value, _):
    plan = e.plan_of(e.edited(base, {key: value}))
    again = from_json(text := to_json(plan))
    assert (again, to_json(again), lineage(again)) == (plan, text, lineage(plan))
    assert lower(Queries(again)) == lower(Queries(plan))
    assert compare(Revision(plan), Revision(again)).tables == ()
    origins = [each["origin"] for each in objects(json.loads(text)) if isinstance(each.get("origin"), dict)]
    assert all(each["file"] and each["line"] and each["column"] for each in origins)


def test_elements_know_their_lines_and_columns():
    plan = from_json(to_json(plan_of(YAML)))
    bronze, silver = plan.tables
    elements = (
        bronze.entry,
        bronze,
        bronze.rules[0],
        plan.views[0].query.read,
        plan.views[1].query.steps[0],
        silver.flows[0],
    )
    assert [each.origin.position[1:] for each in elements] == [(1, 3), (7, 3), (9, 14), (4, 3), (13, 5), (14, 3)]
    (found,) = check_columns(plan)
    assert (found.code, found.file, found.line, found.entry) == ("unknown-column", "/conf/onboarding.yml", 9, "1")


def test_so_do_those_of_a_json_file():
    table = plan_of(entry := both()).tables[0]
    line = json.dumps([entry], indent=1).splitlines().index('  "bronze_table": "orders",') + 1
    assert table.origin.position == Position("/conf/onboarding.json", line, 3)


def test_a_pickled_step_takes_its_position_and_not_the_file():
    step = plan_of(YAML).views[1].query.steps[0]
    assert b"sales" in (data := pickle.dumps(step)) and b"cloudFiles" not in data
    assert pickle.loads(data).origin.position == step.origin.position


@pytest.mark.parametrize(
    ("text", "message"),
    [("[]", "no plan"), ('{"format": 1}', "no plan"), ("{", "no plan"), ('{"format": 2}', "format 2")],
)
def test_other_json_is_refused(text, message):
    with pytest.raises(SdpMetaError, match=message):
        from_json(text)


def test_graph_prints_the_plan(tmp_path):
    other = YAML.replace("id: 1", "id: 2").replace("table: t", "table: u").replace("/in", "/other")
    (file := tmp_path / "feeds.yml").write_text(YAML + other)
    printed = CliRunner().invoke(main, ["graph", str(file), "--format", "json"]).stdout
    assert from_json(printed) == plan_of(YAML + other)
    CliRunner().invoke(main, ["graph", str(file), "--table", "b.t", "-o", str(tmp_path / "plan.json")])
    assert from_json((tmp_path / "plan.json").read_text()) == plan_of(YAML)


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("plan.json_form plan.lineage flows.lowering", "sdp_meta.spec pydantic pyspark sqlglot"),
        ("validation.columns validation.traps validation.estate impact.comparing", "sdp_meta.spec pyspark"),
        ("cli", "pydantic sdp_meta.plan pyspark sqlglot"),
        ("pipeline flows.declaring", "sqlglot sdp_meta.compat sdp_meta.local"),
    ],
)
def test_what_each_part_does_without(modules, unwanted):
    code = f"import sys, {', '.join(f'sdp_meta.{name}' for name in modules.split())}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(imported.split()) & set(unwanted.split())
