"""A Spark session that acts as Databricks with Unity Catalog: three-level names, mounts, and its refusals."""
