"""The pipelines API as user code sees it. Calling it only records declarations."""
