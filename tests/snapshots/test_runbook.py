"""The runbook of docs/snapshots.md, step by step."""

import shlex
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from sdp_meta.cli import main
from sdp_meta.local import Warehouse
from tests.documented import code_blocks
from tests.strategies.tables import rows

CUT_OFF, CORRECT, SKIP, ALLOW = code_blocks("snapshots.md", "sh")
FIRST_VERSION = [("1", "Oslo"), ("2", "Lima"), ("3", "Pune")]


def play(block, folder):
    """The block's last line is the update, which runs in this process."""
    *steps, update = block.splitlines()
    subprocess.run(["sh", "-ec", "\n".join(steps)], cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        result = CliRunner().invoke(main, shlex.split(update)[1:])
    with Warehouse(folder / "warehouse") as warehouse:
        return result, rows(warehouse.read("crm.customers").where("__END_AT IS NULL"), "id, city")


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runbook")
    (folder / "onboarding.yml").write_text(code_blocks("snapshots.md", "yaml")[0])
    return folder, *play(CUT_OFF, folder)


def test_the_refusal_prints_the_ways_out_and_leaves_the_rows_open(refused):
    _, result, open_rows = refused
    assert (result.exit_code, open_rows) == (1, FIRST_VERSION)
    for line in code_blocks("snapshots.md", "text")[0].splitlines():
        assert line in result.output


@pytest.mark.parametrize(
    ("way_out", "expected"),
    [(CORRECT, [("1", "Oslo"), ("2", "Lima"), ("3", "Bern")]), (SKIP, FIRST_VERSION), (ALLOW, [("1", "Oslo")])],
    ids=["correct", "skip", "allow"],
)
def test_each_way_out(refused, tmp_path, way_out, expected):
    result, open_rows = play(way_out, shutil.copytree(refused[0], tmp_path / "copy"))
    assert (result.exit_code, open_rows) == (0, expected), result.output
