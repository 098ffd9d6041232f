"""The tools that need no Spark, through one server."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from sdp_meta.agents.bounds import MAX_BYTES, as_json
from tests.agents.clients import (
    COMMAND,
    ENVIRONMENT,
    NOTES_ITS_GROUP,
    edited,
    new_project,
    noted_group,
    printed_by,
    running_in,
    serving,
    until,
)
from tests.documented import ROOT, code_blocks

OUTSIDE = "leads outside the project's folder"
SECRET = "the_neighbours_secret"
A_WORKSPACE = {
    "DATABRICKS_HOST": "http://127.0.0.1:9",
    "DATABRICKS_TOKEN": "dummy",
    "DATABRICKS_CONFIG_PROFILE": "prod",
    "SPARK_REMOTE": "sc://127.0.0.1:9",
}
TOP = "from dataclasses"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("agents").resolve())
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Start")):
        subprocess.run(["git", *arguments], cwd=project, check=True)
    return project


@pytest.fixture(scope="module")
def outside(project):
    """Its name starts with the project's."""
    (folder := project.with_name("shop2")).mkdir()
    for name in ("other.yml", "schema.ddl", "other.scenario.yml", "250102_other_5d1c9e0a7b43.sql"):
        (folder / name).write_text(f"{SECRET}: [")
    return folder


@pytest.fixture(scope="module")
def agent(project):
    with serving(project, **A_WORKSPACE) as agent:
        yield agent


@pytest.fixture
def transforms(project):
    return project / "src/shop/transforms.py"


def messages(answer):
    return "\n".join(finding["message"] for finding in answer["diagnostics"])


def test_the_tools_are_those_of_the_manual_and_say_what_they_take(agent):
    tools, page = agent.tools(), (ROOT / "docs/agents.md").read_text()
    names = ["validate", "plan", "lineage", "describe_key", "run_scenario", "status", "query"]
    assert [tool.name for tool in tools] == names
    for tool in tools:
        assert (tool.annotations.read_only_hint, tool.annotations.open_world_hint) == (True, False)
        assert f"\n| `{tool.name}` |" in page
        for name, parameter in tool.input_schema["properties"].items():
            assert parameter["description"]
            assert f"`{name}`" in page


def test_validate_gives_the_commands_json_and_sees_an_edit(agent, project):
    assert agent.ask("validate")["passed"]
    with edited(project / "onboarding.yml", "sequence_by: changed_at", "sequence_by: changed"):
        answer = agent.ask("validate", target="dev")
        assert not answer["passed"]
        assert answer == printed_by(project, "validate", "--target", "dev")


def test_plan_gives_the_commands_json_against_a_revision_or_a_folder(agent, project):
    shutil.copytree(project, project / "before", ignore=shutil.ignore_patterns(".git"))
    with edited(project / "onboarding.yml", "scd_type: 2", "scd_type: 1"):
        with edited(project / "onboarding.yml", "WHERE __END_AT IS NULL", ""):
            answer, from_folder = agent.ask("plan", against="HEAD"), agent.ask("plan", against="before")
            assert answer == printed_by(project, "plan", "--against", "HEAD")
        assert not answer["ok"]
    assert from_folder["tables"] == answer["tables"]
    assert agent.ask("plan", against="HEAD")["tables"] == []
    shutil.rmtree(project / "before")


def test_lineage_gives_the_commands_json(agent, project):
    answer = agent.ask("lineage", column="customer_changes.tier", downstream=True, variables={"gold_schema": "marts"})
    assert "main.marts.customers_by_tier" in [column["dataset"] for column in answer["columns"]]
    assert answer == printed_by(project, "lineage", "customer_changes.tier", "--downstream", "--var=gold_schema=marts")
    assert "Did you mean" in agent.refusal("lineage", column="customers.emial")


def test_an_edit_of_a_contract_is_seen_even_at_the_same_size_and_time(agent, transforms):
    assert agent.ask("validate")["passed"]
    stamp = transforms.stat().st_mtime_ns
    with edited(transforms, "tier: str", "tear: str"):
        os.utime(transforms, ns=(stamp, stamp))
        assert "tear" in messages(agent.ask("validate"))
    assert agent.ask("validate")["passed"]


def test_a_package_that_failed_to_import_is_whole_once_it_is_mended(agent, project):
    (part := project / "src/shop/parts").mkdir()
    (part / "one.py").write_text("VALUE = 1")
    start = project / "src/shop/__init__.py"
    with edited(start, before := start.read_text(), f"{before}\nimport shop.parts.one\nshop.parts.one.VALU\n"):
        assert "VALU" in messages(agent.ask("validate"))
        with edited(start, "VALU", "VALUE"):
            assert agent.ask("validate")["passed"]
    shutil.rmtree(part)


def test_an_edit_of_the_settings_is_seen(agent, project):
    with edited(project / "pyproject.toml", "shop_silver", "shop_refined"):
        assert agent.ask("lineage", column="customers.email")["columns"][0]["dataset"] == "main.shop_refined.customers"
    with edited(project / "pyproject.toml", "[tool.sdp-meta]\n", '[tool.sdp-meta]\nprofile = "prod"\n'):
        assert "has no setting 'profile'" in agent.refusal("status")


def test_code_that_prints_reads_and_moves_leaves_the_protocol_whole(agent, transforms):
    noise = "import os, sys; print('{'); os.write(1, b'}\\n'); assert not sys.stdin.read(); os.chdir('src')\n"
    with edited(transforms, TOP, noise + TOP):
        assert "Importing" not in messages(agent.ask("validate"))
    assert agent.ask("validate")["passed"]


def test_code_that_exits_does_not_end_the_server(agent, transforms):
    with edited(transforms, TOP, f"import sys; sys.exit(3)\n{TOP}"):
        assert "SystemExit: 3" in messages(agent.ask("validate"))
    with edited(transforms, TOP, f"import os; os._exit(3)\n{TOP}"):
        assert "ended without an answer" in agent.refusal("validate")
    assert agent.ask("validate")["passed"]


def test_the_projects_code_finds_no_way_to_a_workspace(agent, transforms, tmp_path):
    note = tmp_path / "environment.json"
    with edited(transforms, TOP, f"import json, os; json.dump(dict(os.environ), open({str(note)!r}, 'w'))\n{TOP}"):
        agent.ask("validate")
    seen = json.loads(note.read_text())
    assert not seen.keys() & A_WORKSPACE.keys()
    assert seen["DATABRICKS_CONFIG_FILE"] == os.devnull


def test_a_call_that_is_late_or_cancelled_is_stopped(agent, transforms, tmp_path):
    note = tmp_path / "group"
    with edited(transforms, TOP, f"{NOTES_ITS_GROUP.format(str(note))}\nwhile True: pass\n{TOP}"):
        call = agent.start("validate")
        group = noted_group(note)
        assert agent.ask("describe_key", key="paused")["keys"]
        call.cancel()
        until(lambda: not running_in(group))
        assert "stopped after 0.5 seconds" in agent.refusal("validate", timeout_seconds=0.5)
    assert agent.ask("validate")["passed"]


def test_a_server_that_is_killed_takes_its_busy_worker_and_its_files_along(project, transforms, tmp_path):
    note, scratch = tmp_path / "group", tmp_path / "scratch"
    scratch.mkdir()
    kills = f"{NOTES_ITS_GROUP.format(str(note))}; os.kill(os.getppid(), 9)\nwhile True: pass\n"
    with edited(transforms, TOP, kills + TOP), serving(project, TMPDIR=str(scratch)) as agent:
        assert agent.start("validate").exception()
    until(lambda: not running_in(noted_group(note)))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("way", ["../shop2/other.yml", "{outside}/other.yml", "link/other.yml", "../shop2/*.yml", ".."])
def test_no_argument_leads_outside(agent, project, outside, way):
    path = way.format(outside=outside)
    (link := project / "link").symlink_to(outside)
    try:
        assert OUTSIDE in agent.refusal("validate", files=[path])
        assert OUTSIDE in agent.refusal("lineage", column="a.b", files=[path])
        assert OUTSIDE in agent.refusal("plan", against="HEAD", files=[path])
        assert OUTSIDE in agent.refusal("plan", against=path)
        assert OUTSIDE in agent.refusal("status", files=[path])
        assert OUTSIDE in agent.refusal("run_scenario", file=path)
    finally:
        link.unlink()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("onboarding.yml", "defaults:", "extends: ../shop2/other.yml\ndefaults:"),
        ("onboarding.yml", "source_schema: ", "source_schema_path: ../shop2/schema.ddl # "),
        ("onboarding.yml", "source_schema: ", "source_schema_path: '{landing}/../landing/link/schema.ddl' # "),
        ("pyproject.toml", '["onboarding.yml"]', '["../shop2"]'),
        ("pyproject.toml", '["onboarding.yml"]', '["sample_data/*/other.yml"]'),
        ("pyproject.toml", '= "migrations"', '= "../shop2"'),
        ("databricks.yml", "include:", "include:\n  - ../shop2/other.yml"),
    ],
)
def test_no_file_of_the_project_leads_outside(agent, project, outside, file, old, new):
    (link := project / "sample_data/link").symlink_to(outside)
    with edited(project / file, old, new):
        said = agent.start("validate", target="dev").result().content[0].text
    link.unlink()
    assert OUTSIDE in said
    assert SECRET not in said


@pytest.mark.parametrize("setting", ["mounts: {/Volumes/a/b/c: ../../shop2}", "root_path: ../..", "files: ../../shop2"])
def test_no_setting_of_a_scenario_leads_outside(agent, project, outside, setting):
    with edited(project / "tests/customers.scenario.yml", "pipeline: main_pipeline", f"pipeline:\n  {setting}"):
        answer = agent.ask("run_scenario", file="tests/customers.scenario.yml")
    assert not answer["passed"]
    assert OUTSIDE in answer["failure"][0]


def test_a_warehouse_is_inside_and_is_not_made(agent, project, outside):
    assert "`sdp-meta run` makes it" in agent.refusal("query", sql="SELECT 1")
    assert not (project / "warehouse").exists()
    with edited(project / "pyproject.toml", "[tool.sdp-meta]\n", '[tool.sdp-meta]\nwarehouse = "../shop2"\n'):
        assert OUTSIDE in agent.refusal("query", sql="SELECT 1")
        assert OUTSIDE in agent.refusal("status")


def test_the_manuals_settings_allow_a_folder_beside_the_project(project, tmp_path):
    (server,) = json.loads(code_blocks("agents.md", "json")[0])["mcpServers"].values()
    (shared := project.with_name("shared")).mkdir()
    (shared / "defaults.yml").write_text("defaults: {source_system: crm}")
    flags = [flag.replace("/path/to", str(project.parent)) for flag in server["args"][1:]]
    with edited(project / "onboarding.yml", "defaults:", "extends: ../shared/defaults.yml\ndefaults:"):  # noqa: SIM117
        with serving(tmp_path, *flags, "--allow", shared) as agent:
            assert agent.ask("validate")["passed"]


@pytest.mark.parametrize("revision", ["--output=made", "-h", "HEAD; touch made", "$(touch made)"])
def test_a_revision_stays_text(agent, project, revision):
    assert "neither a folder nor a revision" in agent.refusal("plan", against=revision)
    assert not (project / "made").exists()


def test_wrong_arguments_are_errors_that_name_the_parameter(agent):
    assert agent.refusal("validate", file="a.yml") == "validate has no parameter 'file'. Did you mean 'files'?"
    assert "has no parameter 'remote'" in agent.refusal("status", remote=True)
    assert "limit" in agent.refusal("query", sql="SELECT 1", limit=10**6)
    assert "files" in agent.refusal("validate", files=["a\0b"])
    assert "There is no file tests/none.scenario.yml" in agent.refusal("run_scenario", file="tests/none.scenario.yml")
    assert "Did you mean bronze_table?" in agent.refusal("describe_key", key="bronze_tabel")


def test_a_flood_of_findings_is_cut_with_its_errors_and_its_true_counts(agent, project):
    entry = {"data_flow_group": "g", "source_format": "delta", "source_details": {"source_table": "a.b"}}
    entries = [
        entry | {"data_flow_id": f"e{n}", "bronze_database": "b", "bronze_table": f"t{n}", f"colour{n}": "red"}
        for n in range(400)
    ]
    entries[-1]["bronze_cluster_bi"] = "a"
    (file := project / "many.json").write_text(json.dumps(entries, indent=1))
    answer, whole = agent.ask("validate", files=["many.json"]), printed_by(project, "validate", "many.json")
    file.unlink()
    shown, found = answer["diagnostics"], whole["diagnostics"]
    assert len(as_json(answer).encode()) <= MAX_BYTES
    assert not answer["passed"]
    assert "bronze_cluster_bi" in messages(answer)
    assert shown == [finding for finding in found if finding in shown]
    assert answer["cut"]["lists"] == {"diagnostics": {"shown": len(shown), "total": len(found)}}
    assert answer["cut"]["counts"] == Counter(finding["severity"] for finding in found)


def test_without_the_sdk_the_command_says_what_to_install():
    code = "import sys; sys.modules['mcp'] = None; " + COMMAND[-1]
    done = subprocess.run([sys.executable, "-c", code, "mcp"], capture_output=True, text=True)
    assert done.returncode == 1
    assert 'pip install ".[mcp]"' in done.stderr


def test_without_spark_checks_work_and_the_rest_says_what_to_install(project, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules.update(dict.fromkeys(('pyspark', 'delta', 'filelock', 'databricks')))"
    )
    path = os.pathsep.join((str(tmp_path), ENVIRONMENT["PYTHONPATH"]))
    with serving(project, PYTHONPATH=path) as agent:
        assert agent.ask("validate")["entries"] == 1
        assert 'pip install ".[local]"' in agent.refusal("run_scenario", file="tests/customers.scenario.yml")
