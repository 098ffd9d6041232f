import pytest
import yaml

from tests.documented import code_blocks


@pytest.fixture
def accounts_file(tmp_path):
    """Writes the manual's entry, with these keys changed."""
    (entry,) = yaml.safe_load(code_blocks("variance.md", "yaml")[0])

    def write(**changes):
        (tmp_path / "onboarding.yml").write_text(yaml.safe_dump([entry | changes]))
        return tmp_path / "onboarding.yml"

    return write
