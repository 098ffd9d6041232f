import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from sdp_meta.checking.flags import Flags
from sdp_meta.checking.validating import validate_project
from sdp_meta.checking.watching import watch_project
from sdp_meta.errors import SdpMetaError
from sdp_meta.files import watching
from tests.checking.projects import FILES, edit, write

UNNOTICED = "no change was noticed"


class Unnoticed(Exception):
    pass


@pytest.fixture
def watch(estate, monkeypatch):
    """Gives a function that waits for the next round, and returns its findings. It looks a few times, not for ever."""

    def start(**flags):
        def sleep(_):
            if next(looks) > 3:
                raise Unnoticed

        def answer(_=None):
            nonlocal looks
            looks = count()
            try:
                return "\n".join(map(str, validate_project(next(rounds)).validation.diagnostics))
            except SdpMetaError as error:
                return str(error)
            except Unnoticed:
                return UNNOTICED
            finally:
                time.sleep(0.02)  # File times come from a coarser clock.

        looks = count()
        monkeypatch.setattr(watching, "time", SimpleNamespace(sleep=sleep))
        time.sleep(0.02)
        # A change waits for the idle watch, or this test's own reading of a file would count as the check's.
        started.append(rounds := watch_project(Flags(**flags), lambda: changes and changes.pop()()))
        return lambda change=None: answer(change and changes.append(change))

    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    started, changes = [], []
    yield start
    for rounds in started:
        rounds.close()


@pytest.mark.parametrize(
    ("file", "old", "new", "finding"),
    [
        ("feeds/orders.yml", "bronze_table", "bronze_tabel", "misspelt-key"),
        ("orders.ddl", "id BIGINT", "di BIGINT", "has no column id"),
        ("rules.json", "id > 0", "di > 0", "has no column di"),
        ("totals.sql", "amount", "amuont", "amuont"),
        ("migrations/1.sql", "notes", "{{x}}", "migrations/1.sql:2: error [bad-migration]"),
        ("src/watched/models.py", "amount", "amuont", "contract-mismatch"),
        ("src/watched/base.py", "id: int", "di: int", "contract-mismatch"),
        ("src/watched/base.py", "id: int", "id: in(", "SyntaxError"),
        ("pyproject.toml", "[tool.sdp-meta]", "[[tool.sdp-meta]]", "must be a table"),
        ("pyproject.toml", "db =", "bd =", "unset-variable"),
        ("pyproject.toml", "var =", "var [", "pyproject.toml: "),
    ],
)
def test_the_smallest_edit_is_seen_and_so_is_its_undoing(watch, file, old, new, finding):
    answer = watch()
    assert answer() == ""
    assert finding in answer(lambda: edit(file, old, new))
    assert answer(lambda: edit(file, new, old)) == ""
    assert answer() == UNNOTICED


@pytest.mark.parametrize("name", [*FILES, "feeds", "migrations", "src", "src/watched"])
def test_what_is_missing_at_the_start_is_seen_to_come_and_to_go(watch, name, tmp_path):
    Path(name).rename(away := tmp_path / "away")
    answer = watch()
    assert (missing := answer())
    assert answer(lambda: away.rename(name)) == ""
    assert answer(lambda: Path(name).rename(away)) == missing


def test_new_files_in_folders_are_seen(watch, estate):
    answer = watch()
    answer()
    copy = FILES["feeds/orders.yml"].replace("../", "../../")
    assert "duplicate-id" in answer(lambda: write(estate, {"feeds/new/copy.yml": copy}))
    assert answer(lambda: shutil.rmtree("feeds/new")) == ""
    assert "2.sql is empty" in answer(lambda: write(estate, {"migrations/after_pipeline/2.sql": ""}))


def test_a_bundle_is_followed_from_before_it_exists(watch, estate):
    answer = watch(target="prod")
    bundle = "include: [more/db.yml]\nvariables: {db: {default: bronze}}\ntargets: {prod: {}}"
    assert "There is no databricks.yml" in answer()
    assert answer(lambda: write(estate, {"databricks.yml": bundle})) == ""
    assert "sets 'x'" in answer(lambda: write(estate, {"more/db.yml": "targets: {prod: {variables: {x: y}}}"}))
    assert answer(lambda: edit("more/db.yml", "x:", "db:")) == ""
    overrides = {".databricks/bundle/prod/variable-overrides.json": "["}
    assert "must be a JSON object" in answer(lambda: write(estate, overrides))


def test_a_package_that_gains_an_init_which_fails_half_way_can_be_mended(watch, estate):
    files = {
        "src/watched/__init__.py": "import watched.a.b\nassert watched.a.b.OK, 'Not OK'",
        "src/watched/a/b.py": "OK = 0",
    }
    answer = watch()
    assert answer() == ""
    assert "Not OK" in answer(lambda: write(estate, files))
    assert answer(lambda: edit("src/watched/a/b.py", "0", "1")) == ""


def test_a_save_by_rename_that_keeps_time_and_size_is_seen(watch):
    def save():
        Path(".rules.tmp").write_text(FILES["rules.json"].replace("id > 0", "di > 0"))
        shutil.copystat("rules.json", ".rules.tmp")
        os.replace(".rules.tmp", "rules.json")

    answer = watch()
    answer()
    assert "has no column di" in answer(save)


@pytest.mark.parametrize("save", [lambda: edit("rules.json", "id > 0", "di > 0"), lambda: os.remove("rules.json")])
def test_a_save_during_a_check_leads_to_another(watch, save):
    answer = watch()
    assert answer() == ""
    # The round lasts until the next is asked for. An editor is another process, whose writing the check does not hear.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sdp_meta.checking.watching._EVENTS", ())
        save()
    assert "rules.json" in answer()


def test_what_the_users_code_reads_is_watched_and_what_it_writes_is_not(watch, estate):
    code = "open('import.log', 'a+').write('x')\nassert open('switch.txt').read() == 'on', 'It is off'\n"
    write(estate, {"switch.txt": "on", "import.log": "", "src/watched/base.py": FILES["src/watched/base.py"] + code})
    answer = watch()
    assert answer() == ""
    assert "It is off" in answer(lambda: Path("switch.txt").write_text("no"))
    assert answer(lambda: write(estate, {"feeds/.orders.yml.swp": "", "src/watched/__pycache__/x": ""})) == UNNOTICED


def test_the_command_needs_no_pyspark_outlives_a_mistake_and_stops_at_ctrl_c(estate):
    program = "import sys; sys.modules['pyspark'] = None; from sdp_meta.cli import main; main()"
    edit("pyproject.toml", "var =", "var [")
    process = subprocess.Popen(
        [sys.executable, "-c", program, "validate", "--watch"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    (deadline := threading.Timer(120, process.kill)).start()

    def answer(_=None):
        lines = []
        while (line := process.stdout.readline()) != "Watching for changes. Ctrl-C stops.\n":
            assert line, lines
            lines.append(line)
        assert lines[0] == "Checking.\n"
        return lines[-1]

    with closing(process.stdout):
        try:
            assert answer().startswith(f"Error: {estate / 'pyproject.toml'}")
            assert answer(edit("pyproject.toml", "var [", "var =")).startswith("Valid: 0 errors")
            assert answer(edit("src/watched/base.py", "id: int", "di: int")).startswith("Not valid")
        finally:
            process.send_signal(signal.SIGINT)
            rest = process.communicate()[0]
            deadline.cancel()
    assert (process.returncode, rest) == (0, "Stopped.\n")


@pytest.mark.parametrize("flags", [["--deep"], ["--format", "github"]])
def test_what_cannot_be_watched_is_refused(estate, cli, flags):
    assert "Leave out --" in cli("validate", "--watch", *flags, status=2)
