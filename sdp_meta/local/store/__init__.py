"""The one place where a pipeline's tables are read and written."""
