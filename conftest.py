"""Fixtures for all tests, and the line between those that need a JVM and those that `make test-fast` runs.

A test is marked `spark` if a fixture says so, or by hand. While a test with neither that mark nor `slow` runs, the
shim forgets any JVM that it has, and JAVA_HOME leads to a script that only leaves a note. Child processes inherit it.
"""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from sdp_meta.local import Warehouse, jvm, plain_session
from sdp_meta.testing.plugin import ScenarioItem

pytest_plugins = ["pytester"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
jvm.tune_for_small_data()
# A developer's resident Spark is left alone, unless the variable names its folder.
os.environ.setdefault("SDP_META_RESIDENT", "off")

SPARK_FIXTURES = {"spark", "warehouse", "sdp_spark", "sdp_pipeline"}
SMOKE_TEST = "demo/tests/late_change.scenario.yml"
UNMARKED = "This test starts a JVM, so it needs @pytest.mark.spark."
_NOTE = pytest.StashKey[Path]()


@pytest.fixture(scope="session")
def spark():
    """A session as a caller would bring it: `spark_catalog` names only."""
    return plain_session()


@pytest.fixture
def warehouse(tmp_path):
    with Warehouse(tmp_path / "warehouse") as opened:
        yield opened


@pytest.hookimpl(tryfirst=True)  # Before -m chooses.
def pytest_collection_modifyitems(items):
    for item in items:
        # A parameter may name the fixture to ask for.
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        named = {*getattr(item, "fixturenames", ()), *(value for value in parameters if isinstance(value, str))}
        if isinstance(item, ScenarioItem) or named & SPARK_FIXTURES:
            item.add_marker("spark")
        if item.nodeid.startswith(SMOKE_TEST):
            item.add_marker("smoke")
    items.sort(key=lambda item: item.get_closest_marker("smoke") is None)  # The others run beside it.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if item.get_closest_marker("spark") or item.get_closest_marker("slow"):
        return (yield)
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        java = Path(home, "bin", "java")
        java.parent.mkdir()
        java.write_text(f'#!/bin/sh\n: > "$0.called"\necho "{UNMARKED}" >&2\nexit 1\n')
        java.chmod(0o755)
        item.stash[_NOTE] = java.with_suffix(".called")
        patch.setenv("JAVA_HOME", home)
        patch.setenv("SDP_META_RESIDENT", "off")
        patch.setattr(jvm, "_root", None)
        if "pyspark" in sys.modules:
            patch.setattr("pyspark.SparkContext._gateway", None)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """The test fails even if it swallows the error, or expects one."""
    report = yield
    if (note := item.stash.get(_NOTE, None)) and note.exists():
        note.unlink()
        report.outcome, report.longrepr = "failed", UNMARKED
    return report
