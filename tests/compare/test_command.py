import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from sdp_meta.cli import main
from tests.compare import entries as e
from tests.compare.entries import edited

NEW_KEYS = edited(e.SCD2, {"bronze_cdc_apply_changes/keys": ["name"]})
OTHER = edited(e.BRONZE, {"data_flow_id": "2", "bronze_table": "other"})
CONTRACT = "from dataclasses import dataclass\n\n@dataclass\nclass Row:\n    id: int\n    amount: {}\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    monkeypatch.setattr(sys, "path", sys.path[:])
    git("init", "--quiet", "--initial-branch=main")


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding="utf-8")


def deploy(files):
    for path, content in files.items():
        write(path, content)
    git("add", ".")
    git("commit", "--quiet", "--message", "Deploy")


def plan(*arguments, against="main"):
    return CliRunner().invoke(main, ["plan", *arguments, "--against", against], catch_exceptions=False)


def verdicts(*arguments, against="main"):
    result = plan(*arguments, "--format", "json", against=against)
    return {table["name"]: table["verdict"] for table in json.loads(result.stdout)["tables"]}


def test_a_destructive_change_exits_with_1_until_it_is_acknowledged():
    deploy({"o.yml": [e.SCD2]})
    assert (plan("o.yml").exit_code, plan("o.yml").output) == (0, "No table changes (1 compared).\n")
    write("o.yml", [NEW_KEYS])
    assert plan("o.yml").exit_code == 1
    accepted = plan("o.yml", "--acknowledge", "t")
    assert accepted.exit_code == 0
    assert accepted.output.startswith("main.b.t: needs a full refresh, loses history, acknowledged  (o.yml:1)\n")
    assert git("status", "--porcelain") == " M o.yml\n"


def test_json():
    deploy({"o.yml": [e.BRONZE, OTHER]})
    write("o.yml", [e.BRONZE | {"bronze_table_comment": "Orders"}, OTHER])
    finding = {"verdict": "safe", "code": "comment-changed", "reason": "Comments change."}
    finding |= {"remedy": None, "columns": None}
    flags = dict.fromkeys(("needs_consent", "loses_protection", "loses_history", "acknowledged"), False)
    table = {"name": "main.b.t", "verdict": "safe", "findings": [finding], "consequences": [], **flags}
    assert json.loads(plan("o.yml", "--format", "json").stdout) == {
        "format_version": 1,
        "ok": True,
        "tables": [table | {"file": "o.yml", "line": 1, "column": 3, "row": None, "change": None}],
        "unchanged": ["main.b.other"],
        "unassessed": [],
        "notes": [],
        "procedures": [],
    }


def test_in_markdown_sql_stays_text_and_stays_in_its_cell():
    deploy({"o.yml": [e.SILVER]})
    write("o.yml", [edited(e.SILVER, {"silver_transformation/where_clause": ["name || '<b>*@all*'\n= `op`"]})])
    _, _, header, _, row = plan("o.yml", "--format", "markdown").output.splitlines()
    assert header == "| Table | Verdict | Why, and what to do instead |"
    assert row.startswith("| `main.s.t` | new rows only | ")
    assert "name \\|\\| '\\<b\\>\\*@\u200ball\\*' = \\`op\\`" in row


@pytest.mark.parametrize("output_format", ["text", "json", "markdown"])
def test_the_value_of_an_option_is_never_printed(output_format):
    deploy({"o.yml": [e.KAFKA | {"bronze_reader_options": {"kafka.sasl.jaas.config": "password=first"}}]})
    write("o.yml", [e.KAFKA | {"bronze_reader_options": {"kafka.sasl.jaas.config": "password=second"}}])
    output = plan("o.yml", "--format", output_format).output
    assert "kafka.sasl.jaas.config" in output
    assert "password" not in output


@pytest.mark.parametrize("against", ["main", "../copy", "../copy/conf"])
def test_companions_come_from_the_baseline_and_relative_sources_agree(against):
    entry = edited(e.BRONZE, {"source_details": {"source_path": "data/t", "source_schema_path": "../ddl/t.ddl"}})
    deploy({"conf/o.yml": [entry], "ddl/t.ddl": "id INT"})
    shutil.copytree(".", "../copy", ignore=shutil.ignore_patterns(".git"))
    assert verdicts("conf/o.yml", against=against) == {}
    write("ddl/t.ddl", "id DATE")
    assert verdicts("conf/o.yml", against=against) == {"main.b.t": "needs a full refresh"}


def test_a_mounted_companion_comes_from_the_baseline():
    deploy({"o.yml": [e.BRONZE | {"bronze_data_quality_expectations_json": "s3://conf/r.yml"}], "conf/r.yml": {}})
    write("conf/r.yml", {"expect_or_drop": {"has_id": "id IS NOT NULL"}})
    assert verdicts("o.yml", "--mount", "s3://conf=conf") == {"main.b.t": "new rows only"}


@pytest.mark.parametrize("against", ["main", "../copy"])
def test_each_side_imports_its_own_python(against):
    deploy(
        {
            "o.yml": [e.BRONZE | {"bronze_contract": "depot.models.rows:Row"}],
            "src/depot/models/rows.py": CONTRACT.format("int"),
        }
    )
    shutil.copytree(".", "../copy", ignore=shutil.ignore_patterns(".git"))
    write("src/depot/models/rows.py", CONTRACT.format("float"))
    try:
        assert "amount changes from bigint to double" in plan("o.yml", against=against).output
        assert Path(sys.modules["depot.models.rows"].__file__).is_relative_to(Path.cwd())
        assert not list(Path("../copy").rglob("__pycache__"))
    finally:
        del sys.modules["depot.models.rows"], sys.modules["depot.models"], sys.modules["depot"]


def test_a_deleted_file_is_seen_though_no_glob_can_name_it():
    deploy({"conf/a.yml": [e.BRONZE], "conf/b.yml": [OTHER], "conf/rules.yml": {"expect": {}}})
    git("rm", "--quiet", "conf/b.yml", "conf/rules.yml")
    assert verdicts("conf/a.yml") == {"main.b.other": "leaves the pipeline"}


@pytest.mark.parametrize("name", ["conf/feeds.yml", "pipelines/sales/o.yml"])
def test_a_moved_file_is_still_compared(name):
    deploy({"conf/o.yml": [e.SCD2]})
    Path("conf/o.yml").unlink()
    write(name, [NEW_KEYS])
    assert verdicts(name) == {"main.b.t": "needs a full refresh"}


def test_a_deleted_variant_of_a_file_is_named_and_left_out():
    deploy({"prod.yml": [e.BRONZE], "dev.yml": [e.BRONZE]})
    Path("dev.yml").unlink()
    result = plan("prod.yml")
    assert (result.exit_code, "not compared" in result.output) == (0, True)


def test_a_first_file_makes_only_new_tables():
    deploy({"README.md": "Soon."})
    write("o.yml", [e.BRONZE])
    assert verdicts("o.yml") == {"main.b.t": "safe"}
    assert "None of the files is in main" in plan("o.yml").output


def test_each_side_has_its_own_settings_and_a_typed_flag_holds_for_both():
    settings = '[tool.sdp-meta]\nfiles = {}\nvar = {{db = "{}"}}\n'
    files = {"o.yml": [e.BRONZE | {"bronze_database": "{db}"}], "p.yml": [OTHER]}
    deploy(files | {"pyproject.toml": settings.format(["o.yml", "p.yml"], "old")})
    write("pyproject.toml", settings.format(["o.yml"], "new"))
    assert verdicts() == {
        "main.b.other": "leaves the pipeline",
        "main.old.t": "leaves the pipeline",
        "main.new.t": "safe",
    }
    assert verdicts("o.yml", "--var", "db=new") == {}


def test_each_side_has_its_own_bundle_target():
    bundle = {"bundle": {"name": "b"}, "variables": {"catalog": {"default": "old"}}, "targets": {"prod": {}}}
    deploy({"o.yml": [e.BRONZE], "databricks.yml": bundle})
    write("databricks.yml", edited(bundle, {"targets/prod/variables/catalog": "new"}))
    assert verdicts("o.yml", "--target", "prod") == {"old.b.t": "leaves the pipeline", "new.b.t": "safe"}


@pytest.mark.parametrize(
    ("arguments", "against", "message"),
    [
        (["o.yml"], "mian", "mian is neither a folder nor a revision"),
        (["o.yml"], "--output=x", "is neither a folder nor a revision"),
        (["o.yml"], "empty", "The folder empty has no o.yml"),
        (["o.yml"], "both", "both is both a folder and a git revision"),
        (["oo.yml"], "main", "There is no file"),
        (["o.yml", "--group", "z"], "main", "No entry is in the group 'z'. The groups are: a."),
    ],
)
def test_a_mistake_in_the_arguments_is_named(arguments, against, message):
    deploy({"o.yml": [e.BRONZE]})
    git("branch", "both")
    Path("empty").mkdir()
    Path("both").mkdir()
    result = plan(*arguments, against=against)
    assert result.exit_code == 1
    assert message in result.output


def test_a_broken_entry_is_never_taken_for_a_removed_or_a_new_table():
    broken = [edited(e.SCD2, {"bronze_cdc_apply_changes/scd_type": "7"}), OTHER]
    deploy({"o.yml": [e.SCD2, OTHER]})
    deploy({"o.yml": broken})
    assert "'7' is not one of 1, 2" in plan("o.yml", against="main~1").output
    write("o.yml", [NEW_KEYS, OTHER])
    assert "The files in main have errors" in plan("o.yml").output


def test_it_needs_no_pyspark():
    deploy({"o.yml": [e.SCD2]})
    write("o.yml", [NEW_KEYS])
    script = "import sys; sys.modules['pyspark'] = None; from sdp_meta.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "plan", "o.yml", "--against=main"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "The keys change from id to name." in done.stdout


def test_a_change_names_its_row():
    entry = e.BRONZE | {
        "for_each": "r.csv",
        "data_flow_id": "{t}",
        "bronze_table": "{t}",
        "bronze_table_comment": "{c}",
    }
    deploy({"o.yml": [entry], "r.csv": "t,c\na,one\nb,two\n"})
    write("r.csv", "t,c\na,one\nb,three\n")
    assert plan("o.yml").output.startswith("main.b.b: safe  (o.yml:1, row r.csv:3)\n")


def test_it_says_which_environments_it_has_not_compared():
    deploy({"o.yml": [e.SCD2]})
    write("o.yml", [edited(e.SCD2, {"bronze_cdc_apply_changes/scd_type": {"env": {"prod": 1, "default": 2}}})])
    assert "The values for prod were not compared." in plan("o.yml").output
    in_prod = plan("o.yml", "--env", "prod")
    assert (in_prod.exit_code, "not compared" in in_prod.output) == (1, False)


def migration(number, sql, folder="m"):
    header = f"-- revision_id:r{number};\n-- prev_revision_id:{f'r{number - 1}' if number > 1 else ''};\n"
    return {f"{folder}/{number}_Step.sql": header + sql}


FIRST = migration(1, "CREATE TABLE codes (a INT, b INT);\n")
MIGRATED = {
    "o.yml": [e.BRONZE],
    "pyproject.toml": '[tool.sdp-meta]\nfiles = ["o.yml"]\nmigrations-dir = "m"\n',
    **FIRST,
}


@pytest.mark.parametrize(
    ("sql", "name", "effect"),
    [
        ("DROP TABLE IF EXISTS codes", "main.default.codes", "drops it"),
        ("{% if is_dbr %}\nUSE CATALOG c; drop table s.`T`\n{% endif %}", "c.s.t", "drops it"),
        ("DROP SCHEMA b CASCADE", "main.b", "drops it, with all its tables"),
        ("CREATE OR REPLACE TABLE codes AS SELECT * FROM other", "main.default.codes", "replaces it"),
        ("TRUNCATE TABLE codes", "main.default.codes", "empties it"),
        ("ALTER TABLE codes DROP COLUMN b", "main.default.codes", "drops a column of it"),
        ("ALTER TABLE codes ALTER COLUMN b DROP MASK", "main.default.codes", "removes a mask of it"),
    ],
)
def test_a_new_migration_that_destroys_something_needs_consent(sql, name, effect):
    deploy(MIGRATED)
    write(*migration(2, sql).popitem())
    assert verdicts() == {name: "needs review"}
    assert plan().exit_code == 1
    assert f"The new migration 2_Step.sql {effect}." in plan().output
    assert plan("--acknowledge", name).exit_code == 0


def test_a_migration_that_harms_nothing_passes_as_does_one_that_is_renamed_or_saved_on_windows():
    deploy(MIGRATED)
    harmless = "CREATE OR REPLACE TABLE tmp AS SELECT 'DROP TABLE codes' FROM codes; DROP TABLE tmp; DROP VIEW v"
    write(*migration(2, harmless).popitem())
    Path("m/first.sql").write_bytes(Path("m/1_Step.sql").read_bytes().replace(b"\n", b"\r\n"))
    Path("m/1_Step.sql").unlink()
    assert (plan().exit_code, plan().output) == (0, "No table changes (1 compared).\n")


def test_an_edited_or_removed_migration_needs_consent_even_if_its_folder_has_moved():
    deploy(MIGRATED | migration(2, "SELECT 1"))
    shutil.rmtree("m")
    write("pyproject.toml", MIGRATED["pyproject.toml"].replace('"m"', '"moved"'))
    write(*migration(1, "CREATE TABLE codes (a BIGINT);", "moved").popitem())
    output = plan().output
    assert (
        "1_step.sql: needs review, stops the next job  (moved/1_Step.sql:1)\n  - The migration r1 is edited" in output
    )
    assert "migrate repair r2 --as pending" in output
    assert plan("--acknowledge", "1_Step.sql").exit_code == 1
    assert plan("--acknowledge", "1_Step.sql", "--acknowledge", "2_Step.sql").exit_code == 0
