"""Auto Loader (`cloudFiles`) on Spark's file stream."""
