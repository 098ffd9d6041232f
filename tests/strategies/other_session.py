"""A pytest plugin whose `spark` is not the shim's: Spark 3.5, or a Spark Connect client."""

import os
import socket

import pytest
from pyspark.sql import SparkSession


def pytest_addoption(parser):
    parser.addoption("--class-path")
    parser.addoption("--connect", action="store_true")


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    settings = {
        "spark.driver.extraClassPath": request.config.getoption("--class-path"),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("tables")),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    if not request.config.getoption("--connect"):
        return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    return _connect_client(settings)


def _connect_client(settings):
    from pyspark import SparkConf, SparkContext
    from pyspark.sql.connect.session import SparkSession as Client

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    SparkContext("local[2]", "connect server", conf=SparkConf().setAll(list((settings | server).items())))
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    return Client.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()


@pytest.fixture
def session(spark):
    return spark


@pytest.fixture
def inbox(tmp_path, spark):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"
