"""Transforms and contracts in onboarding files, run by the shim."""

from decimal import Decimal

NO_QUARANTINE = {"silver_database_quarantine": None, "silver_quarantine_table": None}


def test_text_stays_in_bronze_and_a_failed_cast_is_quarantined(sdp_pipeline, payments_file):
    pipeline = sdp_pipeline(payments_file())
    rows = "id,zip,amt,method\n1,00123,9.50, Card\n2,00123,x,cash\n3,,1,cheque\n,,1,cash\n"
    pipeline.land_file("bronze.payments", "day1.csv", rows)
    pipeline.run()
    assert {"id": "2", "zip": "00123", "amt": "x"}.items() <= next(
        row for row in pipeline.rows("bronze.payments") if row["id"] == "2"
    ).items()
    assert pipeline.rows("silver.payments") == [{"id": 1, "zip": "00123", "amt": Decimal("9.50"), "method": "card"}]
    assert {
        row["id"]: ([error["name"] for error in row["_errors"]], row["_cast_errors"])
        for row in pipeline.rows("silver.payments_quarantine")
    } == {
        2: (["types_fit_contract", "amt_not_null"], ["amt: 'x' is not a valid decimal(10,2)"]),
        3: (["method_allowed"], []),
        None: (["id_not_null"], []),
    }


def test_with_nowhere_to_put_it_a_failed_cast_fails_the_update(sdp_pipeline, payments_file):
    pipeline = sdp_pipeline(payments_file(**NO_QUARANTINE))
    pipeline.land_file("bronze.payments", "day1.csv", "id,zip,amt,method\n1,00123,x,cash\n")
    errors = str(pipeline.run(check=False).errors)
    assert "types_fit_contract" in errors


def test_a_pipeline_of_steps_and_a_contract_feed_cdc_from_every_source(sdp_pipeline, payments_file):
    details = {"source_path": "/Volumes/main/landing/late", "source_schema": "id STRING, zip STRING, amt STRING"}
    details["source_schema"] += ", method STRING"
    late = {"name": "late", "source_format": "cloudFiles", "source_details": details}
    cdc = {"keys": ["id"], "sequence_by": "amt", "scd_type": 1, "apply_as_deletes": "op = 'D'"}
    file = payments_file(
        **NO_QUARANTINE,
        bronze_transforms=["payments:tidy"],
        bronze_append_flows=[late | {"reader_options": {"cloudFiles.format": "json"}}],
        silver_transforms=["payments:tidy_and_mark"],
        silver_contract_action="drop",
        silver_cdc_apply_changes=cdc | {"except_column_list": ["op"]},
    )
    pipeline = sdp_pipeline(file)
    rows = "id,zip,amt,method\n1,a,9,CARD\n2,b,1,CASH\n3,c,1,CHEQUE\n"
    pipeline.land_file("/Volumes/main/landing/payments", "day1.csv", rows)
    changes = [{"id": "1", "amt": "10", "method": "CASH"}, {"id": "2", "amt": "2", "method": "VOID"}]
    pipeline.land("/Volumes/main/landing/late", changes)
    pipeline.run()
    assert {row["method"] for row in pipeline.rows("bronze.payments")} == {"card", "cash", "cheque", "void"}
    assert pipeline.rows("silver.payments") == [{"id": 1, "zip": None, "amt": Decimal(10), "method": "cash"}]
