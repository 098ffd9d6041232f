"""Getting a project onto Databricks: the job's tasks, the bundle, new projects and the demo's launcher."""
