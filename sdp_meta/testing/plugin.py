"""The pytest plugin. It imports nothing heavy until a test asks for a pipeline."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from sdp_meta.errors import SdpMetaError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from sdp_meta.testing.pipeline import LocalPipeline


@pytest.fixture
def sdp_pipeline(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> "Iterator[Callable[..., LocalPipeline]]":
    """Makes pipelines, each with its own tables and sources, on one shared Spark."""
    from sdp_meta.testing.pipeline import LocalPipeline

    def make(files: Any = None, **settings: Any) -> LocalPipeline:
        folder = tmp_path_factory.mktemp("pipeline")
        return pipelines.enter_context(LocalPipeline(files, folder=folder, project=request.path.parent, **settings))

    with ExitStack() as pipelines:
        yield make


@pytest.fixture(scope="session")
def sdp_spark() -> "SparkSession":
    """A plain session on the shared Spark, for unit tests of transforms."""
    from sdp_meta.local.jvm import plain_session, tune_for_small_data

    tune_for_small_data()
    return plain_session()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name.endswith((".scenario.yml", ".scenario.yaml")):
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ScenarioItem.from_parent(self, name=self.path.name.partition(".scenario.")[0])


class ScenarioItem(pytest.Item):
    def runtest(self) -> None:
        from sdp_meta.testing.scenarios import run_scenario

        try:
            run_scenario(self.path)
        except (AssertionError, SdpMetaError) as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
