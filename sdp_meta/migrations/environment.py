"""Whether SQL from this process goes to Databricks."""

import os
from importlib import metadata


def on_databricks_compute() -> bool:
    return bool(os.environ.get("DATABRICKS_RUNTIME_VERSION"))


def is_dbr() -> bool:
    """True on Databricks compute, and wherever databricks-connect is installed, since that has no other Spark."""
    return on_databricks_compute() or any(metadata.distributions(name="databricks-connect"))
