"""The command, and the folder that it keeps."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.documented import ROOT, code_blocks, play
from tests.export import every_kind
from tests.flows.estate import bronze, files, silver

A, B = bronze("a", files("a", "id int")), bronze("b", files("b", "id int"))
FILE_A, FILE_B = Path("out/all/bronze/bronze_a.py"), Path("out/all/bronze/bronze_b.py")


@pytest.fixture
def export(sdp_meta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(entries, *flags, status=0):
        Path("onboarding.json").write_text(json.dumps(entries))
        return sdp_meta("export", "onboarding.json", "-o", "out", *flags, status=status)

    return run


def tree(folder="out"):
    found = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}


def test_check_writes_nothing_and_names_each_stale_file(export):
    export([A, B])
    before, changed = tree(), A | {"bronze_table_comment": "New"}
    assert "up to date" in export([A, B], "--check").stdout
    assert export([changed, silver("c", "a")], "--check", status=1).stdout.splitlines() == [
        "Stale: out/all/bronze/bronze_a.py (changed)",
        "Stale: out/all/bronze/bronze_b.py (left over)",
        "Stale: out/all/silver/silver_silver_c.py (missing)",
    ]
    assert tree() == before
    export([changed, silver("c", "a")])
    export([changed, silver("c", "a")], "--check")
    assert not FILE_B.exists()


def test_a_checkout_with_other_line_ends_is_current_and_still_ours(export):
    export([A, B])
    for file in (FILE_A, FILE_B):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    export([A, B], "--check")
    export([A | {"bronze_table_comment": "New"}], "--check", status=1)
    export([A | {"bronze_table_comment": "New"}])
    assert list(tree()) == ["all/bronze/bronze_a.py"]


@pytest.mark.parametrize("kind", ["own", "edited", "link"])
def test_a_file_that_is_not_as_it_was_written_is_never_replaced(export, kind):
    export([A])
    if kind == "link":
        FILE_A.symlink_to(FILE_A.rename("elsewhere.py").resolve())
    else:
        FILE_A.write_text("mine = 1\n" if kind == "own" else FILE_A.read_text() + "mine = 1\n")
    before = tree()
    export([A], "--check", status=1)
    assert "bronze_a.py is not as an export wrote it. Move it away" in export([A, B], status=1).stderr
    assert tree() == before
    FILE_A.rename("moved.py")
    export([A, B])


def test_only_its_own_stale_files_are_removed(export):
    export([A, B, silver("c", "a")])
    FILE_B.write_text(FILE_B.read_text() + "mine = 1\n")
    FILE_A.with_name("notes.py").write_text("mine = 2\n")
    assert "keep it and delete its first line" in export([A], status=1).stderr
    FILE_B.write_text(FILE_B.read_text().partition("\n")[2])
    export([A])
    export([A], "--check")
    assert sorted(tree()) == ["all/bronze/bronze_a.py", "all/bronze/bronze_b.py", "all/bronze/notes.py"]
    assert not Path("out/all/silver").exists()


def test_a_selection_leaves_the_other_groups_and_layers_alone(export):
    entries = [A, B | {"data_flow_group": "other"}, silver("c", "a")]
    export(entries)
    before = tree()
    export(entries, "--group", "other")
    export(entries, "--layer", "silver")
    assert tree() == before
    export([A, silver("c", "a")])
    assert not Path("out/other").exists()


def test_every_id_and_group_gets_a_file_of_its_own_inside_the_folder(export, tmp_path):
    ids = ["x", "X", "../x", "..", "/etc/x", "json", "a b", "a_b", "größe", "y" * 300, "y" * 301]
    export([bronze(f"t{n}", files("a", "id int")) | {"data_flow_id": each} for n, each in enumerate(ids)])
    assert len({path.lower() for path in tree("out/all/bronze")}) == len(ids)
    export([A | {"data_flow_group": "../G"}, B | {"data_flow_group": "../g"}])
    assert len({path.split("/")[0].lower() for path in tree()}) == 2
    assert sorted(each.name for each in tmp_path.iterdir()) == ["onboarding.json", "out"]


def test_no_file_hides_a_module_of_the_users(export, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("bronze_a.py").write_text((ROOT / "tests/export/user_code.py").read_text())
    export([bronze("a", files("a", "id int, ts int"), transforms=["bronze_a:doubled"])])
    del sys.modules["bronze_a"]
    ((path, text),) = tree().items()
    assert path == "all/bronze/bronze_a-entry.py" and b"from bronze_a import doubled\n" in text


def test_a_module_that_no_import_statement_can_name_is_refused_until_it_is_renamed(export, monkeypatch):
    def entry(module):
        Path(f"{module}.py").write_text((ROOT / "tests/export/user_code.py").read_text())
        return [bronze("a", files("a", "id int, ts int"), transforms=[f"{module}:doubled"])]

    monkeypatch.setattr(sys, "path", list(sys.path))
    assert "cannot import lambda:doubled, since a part of it is a keyword" in export(entry("lambda"), status=1).stderr
    export(entry("lambdas"))
    del sys.modules["lambda"], sys.modules["lambdas"]


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({"bronze_where_clause": ["idd > 0"]}, [], "no column idd"),
        ({"bronze_reader_options": {"cloudFiles.format": "json", "token": "{t}"}}, ["--var", "t=x"], "plain-secret"),
        (
            {"source_format": "snapshot", "source_details": {"snapshot_format": "csv"}, "bronze_reader_options": None}
            | {"bronze_apply_changes_from_snapshot": {"keys": ["id"], "scd_type": 1}},
            [],
            "entry a (onboarding.json:1): Its snapshots have neither a source_path",
        ),
        ({"paused": True}, ["--conf", "pipelines.dropInactiveTables=true"], "so it would drop lab.bronze.a"),
    ],
)
def test_what_has_an_error_or_cannot_be_written_as_code_is_refused_whole(export, keys, flags, message):
    assert message in export([A | keys, B], *flags, status=1).stderr
    assert not Path("out").exists()


def test_a_paused_entry_has_no_file_and_a_paused_group_has_a_placeholder(export):
    assert "paused, and have no file:\n  a: bronze" in export([A | {"paused": True}, B]).stdout
    assert list(tree()) == ["all/bronze/bronze_b.py"]
    export([A | {"paused": True}])
    assert b'name="sdp_meta_waiting", private=True' in tree()["all/bronze/sdp_meta_waiting.py"]


def test_the_pipelines_settings_are_taken_from_conf(export):
    history = [A | {"bronze_cdc_apply_changes": {"keys": ["id"], "sequence_by": "id", "scd_type": 2}}]
    export(history)
    assert '"pipelines.reset.allowed": "false"' in FILE_A.read_text()
    export(history, "--conf", "sdp_meta.allow_reset=a")
    assert '"pipelines.reset.allowed": "true"' in FILE_A.read_text()
    export([A], "--catalog", "lab", "--conf", "pipelines.target=bronze")
    assert '.table("LIVE.a_bronze_inputview")' in FILE_A.read_text()


def test_json_tells_what_each_file_needs(export):
    export([B])
    entry = bronze("a", every_kind.snapshots(), strategy={"type": "truncate"}, grants={"select": ["analysts"]})
    assert json.loads(export([entry], "--format", "json").stdout) == {
        "files": [
            {
                "path": "all/bronze/bronze_a.py",
                "found": "missing",
                "entry": "a",
                "layer": "bronze",
                "group": "all",
                "needs_sdp_meta": ["snapshot deliveries"],
                "user_modules": [],
                "left_to_finish": ["grants"],
            }
        ],
        "left_over": ["all/bronze/bronze_b.py"],
        "paused": [],
    }


def test_the_bytes_are_the_same_with_any_seed_in_any_folder_and_without_pyspark(tmp_path):
    entries = [each for each in every_kind.entries() if every_kind.CODE not in str(each)]
    run = "import sys; sys.modules['pyspark'] = None; from sdp_meta.cli import main; main()"
    for seed in "12":
        (tmp_path / seed).mkdir()
        (tmp_path / seed / "onboarding.json").write_text(json.dumps(entries if seed == "1" else entries[::-1]))
        words = [sys.executable, "-c", run, "export", tmp_path / seed / "onboarding.json", "-o", "out"]
        env = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(words, cwd=tmp_path / seed, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert tree(tmp_path / "1/out") == tree(tmp_path / "2/out") != {}


def test_the_manuals_example_is_what_the_command_writes(tmp_path):
    entry, bundle = code_blocks("export.md", "yaml")
    (tmp_path / "onboarding.yml").write_text(entry)
    write, check, _ = code_blocks("export.md", "sh")
    assert play(check, tmp_path).exit_code == 1
    assert play(write, tmp_path).stdout == code_blocks("export.md", "text")[0]
    assert play(check, tmp_path).exit_code == 0
    assert (tmp_path / "exported/sales/bronze/bronze_orders.py").read_text() == code_blocks("export.md", "python")[0]
    (library,) = yaml.safe_load(bundle)["resources"]["pipelines"]["sales_pipeline"]["libraries"]
    assert library["glob"]["include"] == "../exported/sales/**"
