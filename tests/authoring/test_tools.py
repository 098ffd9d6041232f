"""What `init` writes for git and for agents."""

import re
import shlex
import subprocess

import pytest
import yaml

from sdp_meta.authoring.scaffold import FOR_TOOLS
from tests.deploy.editing import contents


def test_the_hooks_pass_and_see_a_deleted_file(project, cli):
    [repo] = yaml.safe_load((project / ".pre-commit-config.yaml").read_text())["repos"]
    assert [(hook["always_run"], hook["pass_filenames"]) for hook in repo["hooks"]] == [(True, False)] * 2
    validate, bundle = (shlex.split(hook["entry"])[1:] for hook in repo["hooks"])
    cli(*validate)
    cli(*bundle)
    (project / "resources/main.generated.yml").unlink()
    cli(*bundle, status=1)
    next((project / "migrations").iterdir()).unlink()
    assert "bad-migration" in cli(*validate, status=1)


def test_the_commands_and_keys_that_agents_are_told_of_exist(project, cli):
    text = (project / "AGENTS.md").read_text()
    commands = re.findall(r"(?:`|^)sdp-meta (?!turns)([^`#\n]+)", text, flags=re.MULTILINE)
    assert {"mcp", "spark start"} < set(commands)
    for command in commands:
        assert "Usage:" in cli(*shlex.split(command), "--help")
    schema = (project / "onboarding.schema.json").read_text()
    assert all(f'"{key}"' in schema for key in re.findall(r"`([a-z]+_[a-z]+)`", text))


def test_git_ignores_none_of_the_files(project, pristine_project):
    subprocess.run(["git", "init", "-q"], check=True)
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"], text=True)
    assert set(FOR_TOOLS) < set(listed.splitlines()) == contents(pristine_project).keys()


@pytest.mark.parametrize("mine", [*FOR_TOOLS, ".vscode"])
def test_the_users_own_file_for_a_tool_stays_and_the_rest_is_written(tmp_path, cli, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    output = cli("init", tmp_path)
    assert (output.count("Left out"), f"Left out {tmp_path / mine}" in output) == (1, True)
    assert ((tmp_path / mine).read_text(), (tmp_path / "onboarding.yml").is_file()) == ("mine", True)


def test_nothing_is_written_through_a_link_or_below_a_file(tmp_path, cli):
    (tmp_path / "README.md").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "src").write_text("mine")
    assert "already has README.md, src." in cli("init", tmp_path, status=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.md", "src"]
