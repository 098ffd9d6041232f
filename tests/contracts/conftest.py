import sys

import pytest
import yaml

from tests.documented import code_blocks

MORE_TRANSFORMS = """

@transform
def book(payments: Annotated[DataFrame, Strict(Payment)]) -> Annotated[DataFrame, Strict(Payment)]:
    return payments


@dataclass
class Change(RawPayment):
    op: str


@transform
def mark(raw: Annotated[DataFrame, Project(RawPayment)]) -> Annotated[DataFrame, Strict(Change)]:
    return raw.withColumn("op", F.expr("IF(method = 'void', 'D', 'U')"))


from sdp_meta.contracts import Pipeline

tidy_and_mark = Pipeline()
tidy_and_mark.add_step(tidy) >> tidy_and_mark.add_step(mark)
"""


@pytest.fixture
def payments_file(tmp_path, monkeypatch):
    """Writes the manual's module and entry, with these keys changed. A key that is None is left out."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "payments.py").write_text(code_blocks("contracts.md", "python")[0] + MORE_TRANSFORMS)
    (entry,) = yaml.safe_load(code_blocks("contracts.md", "yaml")[0])

    def write(**changes):
        changed = {key: value for key, value in (entry | changes).items() if value is not None}
        (tmp_path / "onboarding.yml").write_text(yaml.safe_dump([changed]))
        return tmp_path / "onboarding.yml"

    yield write
    sys.modules.pop("payments", None)
