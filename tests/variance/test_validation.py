"""What `validate` says of variance checks."""

import pytest

from sdp_meta.plan.validation import validate


def test_the_manuals_entry_is_sound_and_each_check_is_two_tables(accounts_file):
    validation = validate([accounts_file()])
    assert (validation.diagnostics, validation.tables) == ((), 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "silver"}, "with itself"),
        ({"keys": ["idd"]}, "idd"),
        ({"columns": ["op"]}, "op"),
        ({"ignore_columns": ["id"]}, "is a key"),
        ({"tolerances": {"balanse": 1}}, "balanse"),
        ({"tolerances": {"balance": "a bit"}}, "is not a tolerance"),
        ({"aggregate": {"sums": ["balance"]}, "columns": ["region"]}, "do not apply"),
        ({"aggregate": {"group_by": ["regoin"]}}, "regoin"),
        ({"expected": {"deletes": "op = 'D'"}}, "needs `latest_by`"),
        ({"expected": {"latest_by": "sequence"}}, "sequence"),
        ({"actual": {"where_clause": "op = 'U'"}}, "op"),
        ({"max_percent": 101}, "100"),
        ({"on_violation": "drop"}, "warn, fail"),
        ({"max_row": 1}, "max_rows"),
    ],
)
def test_a_mistake_in_a_check_is_an_error_with_its_line(accounts_file, options, message):
    file = accounts_file(silver_variance_checks=[{"name": "check", "against": "bronze", **options}])
    errors = [each for each in validate([file]).diagnostics if each.severity == "error"]
    assert [each for each in errors if message in each.message and each.line], errors


def test_a_masked_key_needs_the_columns_of_its_mask(accounts_file):
    def errors(*keys):
        checks = [{"name": "check", "against": "bronze", "keys": list(keys)}]
        masks = {"id": "main.sec.hide USING COLUMNS (`Region`, 'balance', 1.5)"}
        found = validate([accounts_file(silver_variance_checks=checks, silver_column_masks=masks)]).diagnostics
        return [each.message for each in found if each.severity == "error"]

    (error,) = errors("id")
    assert error.endswith("whose mask needs region. Add region to the check's keys.")
    assert errors("id", "region") == []


def test_two_checks_cannot_share_a_name(accounts_file):
    file = accounts_file(silver_variance_checks=[{"name": name, "against": "bronze"} for name in ("same", "SAME")])
    assert not validate([file]).passes()
