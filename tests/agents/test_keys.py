import re

import pytest

from sdp_meta.agents.bounds import bounded
from sdp_meta.agents.keys import described
from sdp_meta.agents.server import LISTINGS
from sdp_meta.errors import SdpMetaError
from tests.documented import ROOT


def test_every_row_of_the_field_reference_is_found_by_its_key():
    rows = re.findall(r"^\| `(\S+)` \| (.*) \|$", (ROOT / "docs/fields.md").read_text(), re.MULTILINE)
    assert len(rows) > 150
    for key, rest in rows:
        found = [" | ".join((each["value"], each["default"], each["meaning"])) for each in described(key)]
        assert rest.replace("\\|", "|") in found, key


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("bronze_table", "bronze_table"),
        ("L_database[_{env}]", "L_database[_{env}]"),
        ("cluster_by", "L_cluster_by"),
        ("silver_cdc_apply_changes.keys", "silver_cdc_apply_changes.keys"),
        ("sequence_by", "L_cdc_apply_changes.sequence_by"),
        ("source_details.source_path_dev", "source_details.source_path[_{env}]"),
        ("source_details.kafka.bootstrap.servers", "source_details.connection"),
        ("bronze_reader_options.cloudFiles.format", "bronze_reader_options"),
        ("extends", "extends"),
    ],
)
def test_a_key_is_found_as_it_is_written(written, key):
    assert described(written)[0]["key"] == key


def test_a_suffix_is_told_as_an_environment_and_a_block_with_its_keys():
    assert described("silver_database_prod")[0]["environment"] == "prod"
    assert "scd_type" in [row["key"] for row in described("bronze_cdc_apply_changes")[0]["keys"]]


def test_the_keys_of_an_entry_fit_in_one_answer():
    answer = bounded({"keys": described("")}, LISTINGS["describe_key"])
    assert "cut" not in answer
    assert answer["keys"][0]["key"] == "data_flow_id"


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("silver_clustr_by", "Did you mean silver_cluster_by?"),
        ("silver_cdc_apply_changes.sequence", "Did you mean sequence_by?"),
        ("sequnce_by", "Did you mean 'sequence_by'?"),
        ("silver_cdc_apply_changes.colour", "silver_cdc_apply_changes takes keys, "),
        ("bronze_sql", "Silver and gold take a query."),
        ("bronze_table_dev", "bronze_table"),
    ],
)
def test_a_miss_says_what_was_meant(written, advice):
    with pytest.raises(SdpMetaError, match=re.escape(advice)):
        described(written)
