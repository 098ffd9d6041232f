import pytest

from sdp_meta.local import Warehouse


@pytest.fixture(scope="module")
def shared_warehouse(tmp_path_factory):
    with Warehouse(tmp_path_factory.mktemp("warehouse")) as opened:
        yield opened


@pytest.fixture
def session(shared_warehouse):
    """The active session, which is where a snapshot callable looks for one."""
    return shared_warehouse.spark


@pytest.fixture
def inbox(tmp_path, session):
    folder = tmp_path / "inbox"
    folder.mkdir()
    return folder
