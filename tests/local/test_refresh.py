"""What happens between updates: failures, changed definitions and refreshes."""

import pytest

from sdp_meta.local import PipelineError, UpdateOptions
from tests.local.pipelines import commits, flow, json_stream, land, rows, succeeded


def statuses(result):
    return {each.name.removeprefix("main.default."): each.status for each in result.flows}


def test_a_failed_flow_rolls_back_and_skips_its_dependants_while_others_finish(warehouse, tmp_path):
    def pipeline(limit):
        def declare(spark):
            import dlt

            checked = dlt.expect_or_fail("small", f"id < {limit}")(
                lambda: json_stream(spark, tmp_path / "in", "id INT")
            )
            dlt.table(checked, name="checked")
            dlt.table(lambda: dlt.read("checked"), name="dependant")
            dlt.table(lambda: json_stream(spark, tmp_path / "in", "id INT"), name="other")

        return declare

    land(tmp_path / "in", {"id": 1})
    succeeded(warehouse.update(pipeline(5)))
    land(tmp_path / "in", {"id": 2}, {"id": 7})
    failed = warehouse.update(pipeline(5))
    assert statuses(failed) == {"checked": "FAILED", "dependant": "SKIPPED", "other": "COMPLETED"}
    assert "Violated expectations: 'small'. Output record: {\"id\":7}" in failed.errors[0]
    assert rows(warehouse, "checked") == [(1,)]

    succeeded(warehouse.update(pipeline(10)))
    assert rows(warehouse, "dependant") == rows(warehouse, "other") == [(1,), (2,), (7,)]


def test_history_survives_until_its_owner_lets_it_go(warehouse, tmp_path):
    def update(keys=("id",), **options):
        def declare(spark):
            import dlt

            dlt.view(lambda: json_stream(spark, tmp_path / "in", "id INT, v STRING, seq INT"), name="source")
            dlt.table(
                lambda: dlt.read_stream("source"), name="kept", table_properties={"pipelines.reset.allowed": "false"}
            )
            dlt.create_streaming_table("history")
            dlt.apply_changes("history", "source", list(keys), "seq", stored_as_scd_type=2)
            dlt.table(lambda: dlt.read_stream("history"), name="reader")

        return warehouse.update(declare, UpdateOptions(**options))

    expired = land(tmp_path / "in", {"id": 1, "v": "a", "seq": 1})
    succeeded(update())
    land(tmp_path / "in", {"id": 1, "v": "b", "seq": 2})
    assert "main.default.history had rows updated or deleted" in flow(update(), "reader").error
    expired.unlink()

    before = commits(warehouse)
    for message, options in {
        "list of keys is 'id int'.*full refresh": {"keys": ("id", "v")},
        "erases the SCD 2 history of main.default.history": {"full_refresh": True},
        "TABLE_NOT_RESETTABLE": {"full_refresh_tables": ["kept"]},
        "no table histroy. Did you mean 'history'": {"select": ["histroy"]},
    }.items():
        with pytest.raises(PipelineError, match=message):
            update(**options)
    assert commits(warehouse) == before

    succeeded(update(full_refresh_tables=["reader"]))
    assert rows(warehouse, "reader", "v") == [("a",), ("b",)]

    refreshed = succeeded(update(keys=("id", "v"), full_refresh=True, discard_history=True))
    assert rows(warehouse, "history", "v") == rows(warehouse, "reader", "v") == [("b",)]
    assert rows(warehouse, "kept", "v") == [("a",), ("b",)]
    assert "not refreshed in full" in flow(refreshed, "kept").warnings[0]


def test_a_streaming_tables_schema_only_grows(warehouse, tmp_path):
    def update(*columns, **properties):
        def declare(spark):
            import dlt

            dlt.table(
                lambda: json_stream(spark, tmp_path / "in", "id INT").selectExpr(*columns),
                name="t",
                table_properties=properties,
            )

        land(tmp_path / "in", {"id": 1})
        return succeeded(warehouse.update(declare))

    update("id", "'old' AS a")
    update("'new' AS b", "id")
    assert rows(warehouse, "t") == [(1, "old", None), (1, None, "new")]
    with pytest.raises(PipelineError, match=r"DELTA_FAILED_TO_MERGE_FIELDS.*delta.enableTypeWidening"):
        update("bigint(id) AS id")
    update("id + 5000000000 AS id", **{"delta.enableTypeWidening": "true"})
    assert rows(warehouse, "t", "id") == [(1,), (1,), (5000000001,), (5000000001,)]


@pytest.mark.parametrize("mend", ["corrected", "removed"])
def test_a_file_that_failed_its_flow_can_be_corrected_or_removed(warehouse, tmp_path, mend):
    def declare(spark):
        import dlt

        dlt.table(
            dlt.expect_or_fail("small", "id < 5")(lambda: json_stream(spark, tmp_path / "in", "id INT")), name="t"
        )

    land(tmp_path / "in", {"id": 1})
    bad = land(tmp_path / "in", {"id": 7})
    assert not warehouse.update(declare).ok
    bad.write_text('{"id": 2}\n{"id": 3}') if mend == "corrected" else bad.unlink()
    succeeded(warehouse.update(declare))
    assert rows(warehouse, "t") == ([(1,), (2,), (3,)] if mend == "corrected" else [(1,)])
