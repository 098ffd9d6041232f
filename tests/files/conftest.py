import pytest


@pytest.fixture(scope="module")
def lax(spark):
    """A session with ANSI mode off, where a cast that fails gives NULL."""
    session = spark.newSession()
    session.conf.set("spark.sql.ansi.enabled", "false")
    session.conf.set("spark.sql.session.timeZone", "UTC")
    return session
