import pytest
from click.testing import CliRunner

from sdp_meta.cli import main


@pytest.fixture
def sdp_meta():
    def run(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def contents():
    """Of every table of a warehouse, but for those that only its tasks keep."""

    def read(warehouse):
        names = (name for name in warehouse.tables() if "_sdp_meta" not in name)
        frames = {
            name: warehouse.read(".".join(f"`{part}`" for part in name.replace("`", "").split("."))) for name in names
        }
        return {name: (rows.schema.json(), sorted(map(repr, rows.collect()))) for name, rows in frames.items()}

    return read
