"""The source of every pipeline in this bundle. Its `configuration` says which flows to declare."""

import sdp_meta

sdp_meta.declare_pipeline(spark)  # noqa: F821 (Databricks provides it)
