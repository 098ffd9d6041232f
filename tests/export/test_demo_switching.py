"""The demo's first day from its metadata, and the other two from its export."""

import shutil

import pytest

from demo import story
from demo.sources import FOLDER
from sdp_meta.local import Warehouse
from tests.demo.expected import assert_demo_tables
from tests.documented import code_blocks, play

pytestmark = pytest.mark.slow


def test_the_demo_ends_with_the_tables_of_a_run_that_never_switched(tmp_path, sdp_meta, monkeypatch):
    demo = shutil.copytree(FOLDER, tmp_path / "demo", ignore=shutil.ignore_patterns("out", "__pycache__"))
    monkeypatch.chdir(demo)
    story.stage_day(1, demo / "out/landing")
    sdp_meta("run")
    for day in (2, 3):
        story.stage_day(day, demo / "out/landing")
        result = play(code_blocks("export.md", "sh")[2], demo)
        assert result.exit_code == 0, result.output
    with Warehouse(demo / "out/warehouse") as warehouse:
        assert_demo_tables(warehouse)
