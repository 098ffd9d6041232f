import pytest

from tests.flows.estate import estate_in


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """One pipeline holds all of a module's cases, since most of an update's time goes to starting it."""
    with estate_in(tmp_path_factory.mktemp("estate")) as made:
        yield made


@pytest.fixture
def fresh_estate(tmp_path):
    with estate_in(tmp_path) as made:
        yield made
