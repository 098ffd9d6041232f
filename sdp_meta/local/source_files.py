"""Hand-written pipeline files, run as Databricks runs them."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sdp_meta.local.dbutils import DBUtils

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def pipeline_files(files: Sequence[str | Path]) -> "Callable[[SparkSession], None]":
    """A `declare` function that runs the files, each with `spark` and `dbutils` as globals."""
    paths = [Path(file).absolute() for file in files]

    def declare(spark: "SparkSession") -> None:
        # The update puts sys.path back. A file's folder stands for the pipeline's root folder.
        sys.path[:0] = [str(path.parent) for path in paths]
        for path in paths:
            variables = {"__name__": "__main__", "__file__": str(path), "spark": spark, "dbutils": DBUtils(spark)}
            exec(compile(path.read_bytes(), path, "exec"), variables)

    return declare
