import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checking.projects import FILES, edit, write
from tests.documented import code_blocks, play


def obeyed(log):
    """The commands that GitHub's runner finds in a log, each as its name, its properties and its data."""
    commands, token = [], None
    for line in re.split(r"\r\n|\r|\n", log):
        if not (found := re.match(r"\s*::(\S+?)(?: (.*?))?::(.*)", line) or re.search(r"##\[(\S+?)()\](.*)", line)):
            continue
        name, properties, data = found.groups()
        if token:
            token = None if name == token else token
        elif name == "stop-commands":
            token = data
        else:
            pairs = (pair.split("=", 1) for pair in (properties or "").split(",") if pair)
            commands.append((name, {key: unescaped(value, "|3A|2C") for key, value in pairs}, unescaped(data)))
    assert token is None
    return commands


def unescaped(text, more=""):
    return re.sub(f"%(0D|0A|25{more})", lambda found: chr(int(found[1], 16)), text)


def places(log):
    return [(name, *map(properties.get, ("file", "line", "col"))) for name, properties, _ in obeyed(log)]


@pytest.fixture
def github(estate, cli):
    (estate.parent / ".git").mkdir()
    return lambda *arguments, status=1: cli(*arguments, "--format", "github", status=status)


@pytest.fixture
def deployed(estate, tmp_path):
    return shutil.copytree(estate, tmp_path / "deployed")


def test_a_valid_project_has_its_summary_and_no_annotation(github):
    log = github("validate", status=0)
    assert (obeyed(log), "Valid: 0 errors" in log) == ([], True)


def test_findings_stand_at_their_place_in_the_repository_from_wherever_it_runs(github, estate, monkeypatch):
    edit("feeds/orders.yml", "  bronze_table:", "  colour: red\n  bronze_table:")
    edit("totals.sql", "amount", "amuont")
    expected = [("error", "my project/totals.sql", "2", "1"), ("warning", "my project/feeds/orders.yml", "9", "3")]
    assert places(github("validate")) == expected
    sys.path.append(str(estate / "src"))
    for folder, files in ((estate / "feeds", "."), (estate.parent.parent, "repo/my project/feeds")):
        monkeypatch.chdir(folder)
        assert places(github("validate", files, "--var", "db=b")) == expected


def test_a_mounted_file_is_named_as_the_repository_has_it(github):
    edit("totals.sql", "amount", "amuont")
    log = github("validate", "/Volumes/c/s/v/feeds", "--mount", "/Volumes/c/s/v=.")
    assert places(log) == [("error", "my project/totals.sql", "2", "1")]


def test_with_no_git_the_workspace_is_the_root_and_a_file_outside_it_is_only_named(estate, cli, monkeypatch):
    edit("totals.sql", "amount", "amuont")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(estate.parent))
    assert places(cli("validate", "--format", "github", status=1)) == [("error", "my project/totals.sql", "2", "1")]
    monkeypatch.setenv("GITHUB_WORKSPACE", str(estate / "feeds"))
    [(_, properties, message)] = obeyed(cli("validate", "--format", "github", status=1))
    assert (list(properties), "totals.sql:2: " in message) == (["title"], True)


def test_a_warning_fails_only_with_strict(github):
    edit("feeds/orders.yml", "  bronze_table:", "  colour: red\n  bronze_table:")
    assert places(github("validate", status=0)) == places(github("validate", "--strict"))


@pytest.mark.parametrize("command", [["validate"], ["plan", "--against", "."]])
def test_what_stops_a_check_is_an_annotation_with_no_place(github, command):
    edit("pyproject.toml", "var =", '"v\\n::warning::mine" =')
    [(name, properties, message)] = obeyed(github(*command))
    assert (name, properties, "'v\n::warning::mine'" in message) == ("error", {"title": "error [not-checked]"}, True)


def test_each_migration_with_a_problem_has_its_own_annotation(github, estate):
    write(estate, {"migrations/2.sql": "", "migrations/3.sql": "SELECT 1"})
    assert places(github("validate")) == [("error", f"my project/migrations/{n}.sql", None, None) for n in (2, 3)]


def test_users_text_stays_text_in_every_line_of_both_streams(estate):
    text = "a%0A,b::c\r::warning::one\n ::notice::two ##[warning]three"
    printing = f"import sys\nprint({text!r})\nprint({text!r}, file=sys.stderr)\nraise ValueError({text!r})"
    write(estate, {"src/watched/base.py": printing})
    Path("feeds/orders.yml").rename(file := "feeds/a%2C,b::c.yml")
    edit(file, "data_flow_id: orders", "data_flow_id: 'x,line=9::y'")
    command = [sys.executable, "-m", "sdp_meta", "validate", "--format", "github"]
    done = subprocess.run(command, capture_output=True)
    [(name, properties, message)] = obeyed(done.stdout.decode())
    assert (done.returncode, done.stderr, name, text in message) == (1, b"", "error", True)
    assert properties == {"file": file, "line": "13", "col": "3", "title": "error [bad-python] entry x,line=9::y"}


def test_past_the_limit_the_gravest_come_first_and_the_log_has_all(github, estate):
    edit("feeds/orders.yml", "  bronze_table:", "  colour: red\n  bronze_table:")
    write(estate, {f"migrations/{n}.sql": "" for n in range(2, 62)})
    log = github("validate")
    assert [name for name, *_ in obeyed(log)] == ["error"] * 10 + ["warning"]
    assert all(f"]: {n}.sql is empty" in log for n in range(2, 62))
    assert "GitHub shows 10 errors of a step. The log above has 50 more." in log


def test_plan_annotates_the_entry_and_says_how_to_go_ahead(github, deployed):
    edit("feeds/orders.yml", "  bronze_table:", "  bronze_partition_columns: id\n  bronze_table:")
    log = github("plan", "--against", deployed)
    _, properties, _ = obeyed(log)[0]
    assert places(log)[0] == ("error", "my project/feeds/orders.yml", "1", "3")
    assert properties["title"] == "main.bronze.orders: needs a full refresh"
    tables = re.findall(r"--acknowledge (\S+)", log)
    accepted = github("plan", "--against", deployed, *(f"--acknowledge={table}" for table in tables), status=0)
    assert obeyed(accepted)[0][0] == "warning"
    lines = [message.partition("acknowledged.yml:\n")[2] for name, _, message in obeyed(log) if name == "error"]
    Path("acknowledged.yml").write_text("\n".join(lines))
    assert places(github("plan", "--against", deployed, status=0)) == places(accepted)


def test_plan_annotates_a_removed_table_and_a_removed_migration_with_no_place(github, deployed, estate):
    write(estate, {"feeds/orders.yml": FILES["feeds/orders.yml"].partition("  gold_database")[0]})
    Path("migrations/1.sql").unlink()
    write(estate, {"migrations/2.sql": "-- revision_id:b2;\nSELECT 1"})
    assert [(name, properties) for name, properties, _ in obeyed(github("plan", "--against", deployed))] == [
        ("error", {"title": "main.gold.totals: leaves the pipeline"}),
        ("error", {"title": "1.sql: needs review, stops the next job"}),
    ]


def test_plan_annotates_the_errors_that_keep_it_from_comparing(github, deployed):
    edit("feeds/orders.yml", "bronze_table", "bronze_tabel")
    assert ("error", "my project/feeds/orders.yml", "9", "3") in places(github("plan", "--against", deployed))


def test_the_manuals_example(tmp_path, cli, estate):
    cli("init", tmp_path / "shop")
    (tmp_path / "shop/.git").mkdir()
    edit(tmp_path / "shop/onboarding.yml", "keys: [customer_id]", "keys: [customer]")
    result = play(code_blocks("editors.md", "sh")[-1], tmp_path / "shop")
    assert result.output.splitlines()[-1] == code_blocks("editors.md", "text")[-1].strip()
