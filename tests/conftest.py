import pytest
from hypothesis import settings

from sdp_meta.local import Warehouse, plain_session
from sdp_meta.local.jvm import tune_for_small_data

pytest_plugins = ["pytester"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
tune_for_small_data()


@pytest.fixture(scope="session")
def spark():
    """A session as a caller would bring it: `spark_catalog` names only."""
    return plain_session()


@pytest.fixture
def warehouse(tmp_path):
    with Warehouse(tmp_path / "warehouse") as opened:
        yield opened
