"""Runs the tests of contracts and variance on whichever pyspark is installed, such as 3.5, or through Spark Connect:

    pytest --noconftest -p tests.contracts.other_spark [--connect] tests/contracts tests/variance

Tests that need the shim are left out. --connect needs pyspark 4 with its [connect] extra.
"""

import os
import sys

import pytest
from pyspark.sql import SparkSession

_NEED_THE_SHIM = ("test_command.py", "test_in_pipelines.py", "test_validation.py")
_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
}


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="Use a local Spark Connect server.")


def pytest_ignore_collect(collection_path):
    return collection_path.name in _NEED_THE_SHIM or None


@pytest.fixture(scope="session")
def spark(request):
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = SparkSession.builder.config(map=_SETTINGS)
    session = (builder.remote if request.config.getoption("connect") else builder.master)("local[2]").getOrCreate()
    yield session
    session.stop()
