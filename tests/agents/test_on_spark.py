"""The tools that need Spark, through one server, on a project that `sdp-meta run` has filled."""

import os
import shutil
import subprocess

import pytest
from filelock import FileLock

from sdp_meta.agents.bounds import LONGEST_TEXT, MAX_BYTES, as_json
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

pytestmark = pytest.mark.slow
SCENARIO = "tests/lower.scenario.yml"
ONE_STEP = """\
steps:
  - land:
      customer_changes: [{customer_id: 1, email: One@example.com, tier: basic, changed_at: "2025-01-01T08:00:00Z"}]
    run: {select: customers}
    expect:
      tables:
        customers: [{email: one@example.com}]
"""
PROTECTION = """
create function hide(value string) return if(is_member('support'), value, '***');
create function is_shown(tier string) return is_member('support') or tier = 'basic';
alter table tiers alter column tier set mask hide;
alter table tiers set row filter is_shown on (tier);
"""
RETURN = "    return customers."


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("agents").resolve())
    (project / SCENARIO).write_text(ONE_STEP)
    with next(project.glob("migrations/*.sql")).open("a") as migration:
        migration.write(PROTECTION)
    subprocess.run([*COMMAND, "run"], cwd=project, env=os.environ | ENVIRONMENT, check=True)
    return project


@pytest.fixture(scope="module")
def agent(project, tmp_path_factory):
    """When it goes, it must leave no JVM and no file behind."""
    scratch = tmp_path_factory.mktemp("scratch")
    with serving(project, TMPDIR=str(scratch), DATABRICKS_RUNTIME_VERSION="17.3") as agent:
        yield agent
        group = spark_group(agent, project)
        assert "java" in running_in(group)
    until(lambda: not running_in(group))
    assert list(scratch.iterdir()) == []


def stamps(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*")}


def test_status_gives_the_commands_json(agent, project):
    answer = agent.ask("status")
    assert answer["healthy"]
    assert len(answer["tables"]) == 3
    assert answer["tables"] == printed_by(project, "status")


def test_query_gives_the_commands_rows_beside_a_run_and_changes_nothing(agent, project):
    sql = "SELECT * FROM shop_silver.customers ORDER BY __START_AT"
    with FileLock(project / "warehouse/_state/lock", timeout=0):
        before = stamps(project)
        answer = agent.ask("query", sql=sql, limit=2)
        assert "Only one query" in agent.refusal("query", sql="WITH a AS (SELECT 1) DELETE FROM tiers")
        assert stamps(project) == before
    assert answer["columns"][0] == {"name": "customer_id", "type": "bigint"}
    assert answer["over_limit"]
    assert answer["rows"] == printed_by(project, "sql", sql, "--limit", "2")


def test_masks_and_row_filters_apply_to_a_member_and_only_for_that_call(agent):
    def tiers(**reader):
        return [row["tier"] for row in agent.ask("query", sql="SELECT tier FROM tiers ORDER BY 1", **reader)["rows"]]

    assert tiers(member_of=[]) == ["***"]
    assert tiers(member_of=["support"]) == tiers() == ["basic", "plus"]


def test_no_value_and_no_column_is_lost_on_the_way(agent):
    answer = agent.ask("query", sql="SELECT 12345678901234567890.12 AS long, 0.10 AS short, NULL AS nothing")
    assert answer["rows"] == [{"long": "12345678901234567890.12", "short": 0.1, "nothing": None}]
    assert "Several columns are called a" in agent.refusal("query", sql="SELECT 1 AS a, 2 AS a")
    assert "UNRESOLVED_COLUMN" in agent.refusal("query", sql="SELECT colour FROM tiers")


def test_long_cells_and_many_rows_are_cut(agent):
    answer = agent.ask("query", sql="SELECT id, repeat('x', 5000) AS text FROM range(100)", limit=1000)
    shown = len(answer["rows"])
    assert len(as_json(answer).encode()) <= MAX_BYTES
    assert answer["rows"][0]["text"] == "x" * LONGEST_TEXT + "... [3,000 more characters]"
    assert (answer["cut"]["lists"], answer["cut"]["texts"]) == ({"rows": {"shown": shown, "total": 100}}, shown)


def test_a_warehouse_that_was_made_anew_is_read_anew(agent, project):
    """Delta remembers a folder's log for as long as the JVM lives."""
    tiers, gold = project / "warehouse/main/shop/tiers", project / "warehouse/main/shop_gold/customers_by_tier"
    for original, column in ((tiers, "discount_percent"), (gold, "customers")):
        shutil.copytree(original, copy := tiers.with_name("copy"), copy_function=shutil.copy)
        answer = agent.ask("query", sql="SELECT * FROM copy")
        shutil.rmtree(copy)
        assert column in answer["rows"][0]


def test_a_scenario_sees_each_edit_of_a_transform_on_one_spark(agent, project, tmp_path):
    transforms, note = project / "src/shop/transforms.py", tmp_path / "group"
    noisy = f"    {NOTES_ITS_GROUP.format(str(note))}; print('{{')\n{RETURN}"
    with edited(transforms, RETURN, noisy):
        assert agent.ask("run_scenario", file=SCENARIO) == {"passed": True, "failure": []}
        group = noted_group(note)
        with edited(transforms, "F.lower", "F.upper"):
            answer = agent.ask("run_scenario", file=SCENARIO)
    assert not answer["passed"]
    assert "ONE@EXAMPLE.COM" in "\n".join(answer["failure"])
    assert noted_group(note) == group
    with edited(transforms, RETURN, f"    raise SystemExit(3)\n{RETURN}"):
        assert "called exit(3)" in agent.ask("run_scenario", file=SCENARIO)["failure"][-1]


def test_a_scenario_copies_no_file_from_outside(agent, project):
    project.with_name("private.csv").write_text("customer_id\n1\n")
    (project / "copy.scenario.yml").write_text("steps: [{land: {customer_changes: {copy: ../private.csv}}}]")
    assert "leads outside the project's folder" in agent.ask("run_scenario", file="copy.scenario.yml")["failure"][-1]


def spark_group(agent, project, first=""):
    """Of the worker that has Spark. It runs `first` too."""
    note = project.with_name("group")
    assert agent.ask("query", sql="SELECT 1 AS one")["rows"] == [{"one": 1}]
    with edited(
        project / "src/shop/transforms.py", "@dataclass", f"{NOTES_ITS_GROUP.format(str(note))}\n{first}\n@dataclass"
    ):
        agent.ask("status")
    return noted_group(note)


def test_a_runaway_query_is_stopped_with_its_jvm(agent, project):
    group = spark_group(agent, project)
    assert "java" in running_in(group)
    endless = "SELECT sum(hash(id)) FROM range(1000000000000000)"
    assert "stopped after 2 seconds" in agent.refusal("query", sql=endless, timeout_seconds=2)
    until(lambda: not running_in(group))


def test_a_worker_that_has_lost_its_spark_is_given_up(agent, project):
    group = spark_group(agent, project, "import pyspark; pyspark.sql.SparkSession.active().stop()")
    until(lambda: not running_in(group))
