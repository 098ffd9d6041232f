"""With no Spark: an export makes the calls that declaring makes, and a linter and a formatter find nothing to do."""

import subprocess
import sys
from dataclasses import fields, is_dataclass
from typing import get_args

import pytest

from sdp_meta.export import export_plan, write_folder
from sdp_meta.export.sources import REASONS
from sdp_meta.flows import runtime
from sdp_meta.plan import Naming, datasets, queries
from tests.compare import entries as e
from tests.compare.test_every_key import CASES
from tests.demo.test_declarations import PARTS, demo_plan
from tests.documented import ROOT
from tests.export import every_kind
from tests.export.recording import declared_calls, exported_calls
from tests.flows.estate import bronze, files, quarantine, silver

ODD = 'a "b" \'c\' \\ \\n """ {{d}} %s \0 \x1b \u202e \u2028 größe 名前 \U0001f600'
ODD += "\n# MAGIC %sh\n# COMMAND ----------\r\n\t\\"
LEGACY = Naming(catalog="lab", schema="old", legacy_publishing=True)


def odd_entries():
    rules = {"expect_or_quarantine": {ODD[-60:]: 'v <> \'\\\\ """ \u202e\''}}
    names = ("class", "None", "spark", "dp", "rows", "str", "keep_broken", "_2024", "l", "größe", "x" * 100)
    return [
        bronze(
            "odd",
            files("x", "v string", options={"odd": ODD}),
            table_comment=ODD,
            table_properties={"note": ODD * 5},
            column_comments={"v": ODD},
            quality_engine="lakeflow",
            data_quality_expectations=rules,
            append_flows=[{"name": name, **files(name, "v string")} for name in names[:-2]],
            **quarantine("odd"),
        )
        | {"data_flow_id": '../"""\n# coding: utf-7\\'},
        *(silver(name, "odd") for name in names if name != "größe"),
        every_kind.gold(
            "lines", "SELECT v -- {{v}} \\\\ \"\nFROM lab.bronze.odd\nWHERE v <> '{}'", column_comments={"v": "c"}
        ),
        every_kind.gold("cells", 'SELECT \'\n# MAGIC\n"""\' AS v  \nFROM lab.bronze.odd'),
    ]


def legacy_entries():
    return [
        bronze("ids", files("ids", "id int"), database="old", table_checks={"unique": ["id"]}),
        every_kind.gold("few", "SELECT id FROM lab.old.ids", database="old"),
    ]


@pytest.fixture(scope="module")
def plans():
    found = {f"key_{n}": e.plan_of(e.edited(base, {key: value})) for n, (base, key, value, _) in enumerate(CASES)}
    found |= {part: demo_plan(part, "/landing") for part in PARTS}
    return found | {
        "every_kind": e.plan_of(every_kind.entries()),
        "odd": e.plan_of(odd_entries()),
        "legacy": e.plan_of(legacy_entries(), naming=LEGACY),
    }


@pytest.fixture(scope="module")
def exports(plans):
    return {name: export_plan(plan) for name, plan in plans.items()}


def test_an_export_makes_the_calls_of_declaring_down_to_each_query(plans, exports):
    for name, plan in plans.items():
        active = [entry for entry in plan.entries if not entry.paused]
        groups = [{each.key for each in active if each.group == group} for group in {each.group for each in active}]
        declared = sorted((call for keys in groups for call in declared_calls(plan.only(keys))), key=str)
        if declared:
            assert exported_calls(exports[name]) == declared, name


def test_the_recording_sees_a_change_within_a_query():
    plan, other = (e.plan_of(e.edited(e.BRONZE, {"source_details/source_path": path})) for path in ("/a", "/b"))
    assert exported_calls(export_plan(plan)) != declared_calls(other)


def test_legacy_publishing_keeps_its_live_names(exports):
    texts = "".join(file.text for file in exports["legacy"].files)
    assert 'spark.sql("SELECT id FROM LIVE.ids")' in texts and '.table("LIVE.ids_bronze_inputview")' in texts


def test_ruff_finds_nothing_to_report_or_to_format(exports, tmp_path):
    for name, export in exports.items():
        write_folder(export, tmp_path / name)
    ours = ["--config", str(ROOT / "pyproject.toml")]
    for arguments in (["check", "--isolated"], ["check", *ours], ["format", "--diff", *ours]):
        done = subprocess.run([sys.executable, "-m", "ruff", *arguments, "--no-cache", tmp_path], capture_output=True)
        assert done.returncode == 0, done.stdout.decode()[:6000]


def test_no_users_text_can_pass_for_a_comment_or_hide_from_a_reader(exports):
    for file in exports["odd"].files:
        assert [line for line in file.text.splitlines() if line.lstrip().startswith("#") and "schema" not in line] == []
        assert all(each == "\n" or each.isprintable() for each in file.text)


def kinds_in(value):
    if is_dataclass(value):
        yield type(value)
        value = [getattr(value, each.name) for each in fields(value) if each.compare]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from kinds_in(inner)


def test_every_kind_of_read_step_and_flow_is_in_the_estate_that_is_exported_and_run(plans):
    """A new kind fails here until the estate has it, and then in the other tests until it is lowered."""
    flows = {kind for kind in vars(datasets).values() if isinstance(kind, type) and issubclass(kind, datasets.Flow)}
    kinds = {*get_args(queries.Read), *get_args(queries.Step), *flows}
    assert kinds - set(kinds_in(plans["every_kind"])) == {queries.Opaque, datasets.Flow, datasets.KeyedFlow}


def test_a_file_imports_sdp_meta_only_for_a_reason_that_is_told(exports):
    for export in exports.values():
        for file in export.files:
            assert ("from sdp_meta" in file.text) == bool(file.needs), file.text
    assert {*runtime.__all__} <= {helper for helpers in REASONS.values() for helper in helpers}


def test_the_entries_that_need_help_are_few(exports):
    assert {file.entry.id: file.needs for file in exports["every_kind"].files if file.needs} == {
        "changes": ("a flow that runs once",),
        "events": ("a flow that runs once",),
        "every_version": ("snapshot deliveries",),
        "newest": ("snapshot deliveries", "a transform that is no plain call"),
        "stock": ("snapshot deliveries",),
        "silver_current": ("snapshot deliveries",),
        "silver_latest": ("a variance check", "table checks"),
        "silver_readings": ("a contract",),
    }


def test_secrets_stay_references(exports):
    (file,) = (each for each in exports["eventhub"].files if "create_sink" in each.text)
    assert 'dbutils.secrets.get("demo", "hub_key")' in file.text and not file.needs
