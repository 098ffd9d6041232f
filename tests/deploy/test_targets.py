import json

import click
import pytest
from click.testing import CliRunner

from sdp_meta.cli import defaults_for, options
from sdp_meta.cli.target import chosen_target, target_option
from sdp_meta.deploy.bundles import BundleError, read_target
from sdp_meta.spec.project import project_settings
from tests.deploy.editing import replace_in

BUNDLE = """
bundle: {name: shop}
variables:
  catalog: {default: dev_catalog}
  short: plain
  code: {default: 007}
  flag: {default: no}
  derived: {default: "${bundle.name}_${bundle.target}_${var.catalog}"}
  sizes: {type: complex, default: {nodes: [small, large]}}
  largest: {default: "${var.sizes.nodes[1]}"}
  mine: {default: "${workspace.current_user.short_name}"}
  cluster: {lookup: {cluster: shared}}
  required: {description: No default.}
targets:
  dev:
  prod:
    variables: {catalog: prod_catalog, required: {default: given}}
"""


@pytest.fixture
def bundle(tmp_path):
    (tmp_path / "databricks.yml").write_text(BUNDLE)
    return tmp_path


def test_values_are_resolved_as_written_and_those_of_a_workspace_are_left_out(bundle):
    shared = {"short": "plain", "code": "007", "flag": "no", "largest": "large"}
    assert read_target(bundle, "dev").placeholders == shared | {
        "catalog": "dev_catalog",
        "derived": "shop_dev_dev_catalog",
    }
    assert read_target(bundle / "sub", "prod").placeholders == shared | {
        "catalog": "prod_catalog",
        "derived": "shop_prod_prod_catalog",
        "required": "given",
    }


def test_the_environment_wins_over_the_overrides_file_and_that_over_the_target(bundle, monkeypatch):
    folder = bundle / ".databricks/bundle/prod"
    folder.mkdir(parents=True)
    (folder / "variable-overrides.json").write_text(json.dumps({"catalog": "from_file", "code": 8}))
    assert read_target(bundle, "prod").placeholders["derived"] == "shop_prod_from_file"
    monkeypatch.setenv("BUNDLE_VAR_catalog", "from_env")
    assert read_target(bundle, "prod").placeholders["derived"] == "shop_prod_from_env"


def test_env_is_the_targets_name_unless_a_variable_says_otherwise(bundle):
    assert read_target(bundle, "prod").env == "prod"
    replace_in(bundle / "databricks.yml", "short: plain", "env: live")
    assert read_target(bundle, "prod").env == "live"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  prod:", "  prd:", "no target 'prod'. Its targets are: dev, prd"),
        ("{catalog: prod", "{catalg: prod", "sets 'catalg', which is not under variables. Did you mean 'catalog'"),
        ("short: plain", "short: ${var.cod}", "Did you mean 'code'"),
        ("prod_catalog", "'${var.derived}'", "go in a circle"),
        ("bundle: {name: shop}", "include: resources/*.yml", "include must be a list"),
        ("variables: {catalog: prod_catalog, required: {default: given}}", "variables: [a]", "variables must be a map"),
    ],
)
def test_a_mistake_is_named(bundle, old, new, message):
    replace_in(bundle / "databricks.yml", old, new)
    with pytest.raises(BundleError, match=message):
        dict(read_target(bundle, "prod").placeholders)


def test_a_typed_flag_wins_over_the_target_and_that_over_the_project(project):
    @click.command()
    @options.env
    @options.variables
    @options.catalog
    @options.schema
    @target_option
    def command(**given):
        click.echo(json.dumps(given | {"target": chosen_target()}))

    def given(*arguments):
        defaults = defaults_for(command, project_settings(project))
        return json.loads(CliRunner().invoke(command, arguments, default_map=defaults).output)

    replace_in("databricks.yml", "mode: production", "mode: production\n    variables: {catalog: live}")
    assert (given()["env"], given()["catalog"], given()["target"]) == (None, "main", None)
    prod = given("--var", "bronze_schema=typed", "--target", "prod")
    assert (prod["env"], prod["catalog"], prod["schema"], prod["target"]) == ("prod", "live", "shop", "prod")
    assert prod["variables"]["landing"] == "/Volumes/live/shop/landing"
    assert prod["variables"]["bronze_schema"] == "typed"
    assert given("--env", "test", "--target", "prod")["env"] == "test"
