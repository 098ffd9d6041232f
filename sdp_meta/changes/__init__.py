"""Change-data logic, from DataFrame to DataFrame."""
