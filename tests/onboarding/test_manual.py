"""The manual's examples that need no Spark, and the pages that are generated from the models."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from sdp_meta.cli import main
from sdp_meta.spec.codes import CODES
from tests.documented import ROOT, code_blocks

WITHOUT_SPARK = "import sys; sys.modules['pyspark'] = None; from sdp_meta.cli import main; main()"


@pytest.fixture
def typed(tmp_path, monkeypatch):
    """Runs a documented command in a process that cannot import pyspark."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        done = subprocess.run(
            [sys.executable, "-c", WITHOUT_SPARK, *shlex.split(line)[1:]], capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("page", "flags"), [("onboarding.schema.json", []), ("fields.md", ["--markdown"])])
def test_generated_pages_are_fresh(page, flags):
    generated = CliRunner().invoke(main, ["schema", *flags]).stdout
    assert generated == (ROOT / "docs" / page).read_text(encoding="utf-8"), (
        f"Run: sdp-meta schema {flags} -o docs/{page}"
    )


def test_every_code_is_explained():
    page = (ROOT / "docs/validation.md").read_text(encoding="utf-8")
    assert dict(re.findall(r"^\| `([a-z-]+)` \| (?:error|warning|note) \| (.*) \|$", page, re.MULTILINE)) == CODES


def test_the_example_is_valid_and_its_typo_is_found(typed):
    text, command = code_blocks("onboarding.md", "yaml")[0], code_blocks("validation.md", "sh")[0]
    jsonschema.validate(yaml.safe_load(text), json.loads((ROOT / "docs/onboarding.schema.json").read_text()))
    Path("onboarding.yml").write_text(text)
    assert "3 tables" in typed(f"{command} --strict")
    Path("onboarding.yml").write_text(text.replace("trim(name)", "trim(nmae)"))
    assert typed(command, status=1) == code_blocks("validation.md", "text")[0]
    found = json.loads(typed(f"{command} --format json", status=1))
    assert (found["passed"], [each["code"] for each in found["diagnostics"]]) == (False, ["unknown-column"])


def test_plan_and_graph(typed):
    text = code_blocks("running.md", "yaml")[0]
    Path("onboarding.yml").write_text(text)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init -b main", "add .", "commit -m first"):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    Path("onboarding.yml").write_text(text.replace("scd_type: 2", "scd_type: 1"))
    assert typed(code_blocks("changes.md", "sh")[0], status=1) == code_blocks("changes.md", "text")[0]

    as_svg, as_mermaid = map(typed, code_blocks("pictures.md", "sh")[0].splitlines())
    assert "rejected" in Path("lineage.svg").read_text(), as_svg
    assert "orders" in as_mermaid and "rejected" not in as_mermaid


def test_every_link_in_the_manual_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings), anchor
