"""SQL datasets and inputs on Spark: one estate, over two updates."""

from types import SimpleNamespace

import pytest

from sdp_meta.flows.evaluating import Evaluator
from sdp_meta.flows.queries import Queries
from sdp_meta.plan import Naming
from sdp_meta.validation.loading import load_plan
from tests.flows import estate as e
from tests.joins import insurer as i
from tests.joins.insurer import CLAIMS, POLICIES, feeds, gold
from tests.onboarding.estates import plan_of
from tests.plan.inferred import assert_inferred_as_stored

CLAIM, POLICY = "id policy_id amount day", "id region premium since"
ENTRIES = [
    gold(
        "regions",
        i.BY_REGION + ";",
        cluster_by=["region"],
        column_comments={"total": "Claimed"},
        column_masks={"region": "lab.gold.hide"},
        quality_engine="lakeflow",
        data_quality_expectations={"expect_or_quarantine": {"small": "total < 100"}},
        **e.quarantine("large"),
    ),
    gold(
        "latest",
        f"SELECT claims.policy_id, day, amount, '{{{{x}}}} ${{{{y}}}}' AS note FROM STREAM {CLAIMS}",
        cdc_apply_changes={"keys": ["policy_id"], "sequence_by": "day", "scd_type": "1"},
        column_comments={"note": "Text"},
    ),
    gold("events", f"SELECT id, _change_type AS kind FROM STREAM({POLICIES}) WITH (readChangeFeed = true) p"),
    gold(
        "counts",
        f"SELECT policy_id, count(*) AS n FROM {CLAIMS} GROUP BY policy_id",
        apply_changes_from_snapshot={"keys": ["policy_id"], "scd_type": "2"},
    ),
    gold("located", transforms=[i.LOCATED], inputs=i.INPUTS, column_comments={"region": "Now"}),
    i.CURRENT,
    i.WIDE,
]


@pytest.mark.spark
def test_queries_and_inputs_follow_their_tables(tmp_path):
    with e.estate_in(tmp_path) as estate:
        claims, policies, history = feeds()
        history["silver_table_properties"] = {"delta.enableChangeDataFeed": "true"}
        estate.describe(*ENTRIES, claims, policies, history)
        estate.land("policies", POLICY, (1, "north", 5, "2025-01-01"), (2, "west", 7, "2025-01-01"))
        estate.land("claims", CLAIM, (1, 1, 10, "2025-02-01"), (2, 1, 20, "2025-03-01"), (3, 2, 500, "2025-03-01"))
        estate.update()
        assert estate.rows("lab.gold.regions") == [("north", 30)]
        assert estate.rows("lab.bad.large", "region", "total") == [("west", 500)]

        # The move comes late, and takes effect on the day of a claim that is already counted.
        estate.land("policies", POLICY, (1, "south", 5, "2025-03-01"))
        estate.land("claims", CLAIM, (4, 1, 1, "2025-01-15"))
        estate.update()
        assert estate.rows("lab.gold.regions") == [("north", 11), ("south", 20)]
        assert estate.rows("lab.gold.latest", "amount", "note") == [(20, "{x} ${y}"), (500, "{x} ${y}")]
        assert (1, "update_postimage") in estate.rows("lab.gold.events")
        assert estate.rows("lab.gold.counts", "policy_id", "n", "__END_AT IS NULL") == [
            (1, 2, False),
            (1, 3, True),
            (2, 1, True),
        ]
        assert estate.rows("lab.gold.located") == [("south", 1), ("south", 10), ("south", 20), ("west", 500)]
        assert estate.warehouse.read("lab.gold.regions").schema["total"].metadata["comment"] == "Claimed"
        assert assert_inferred_as_stored(load_plan([estate.file]).require(), estate.warehouse) == []


def test_under_legacy_publishing_the_pipelines_own_tables_are_live():
    sql = "SELECT id FROM STREAM(lab.old.claims) JOIN `policies` p USING (id) JOIN lab.other.claims USING (id)"
    naming = Naming(catalog="lab", schema="old", legacy_publishing=True)
    plan = plan_of(feeds()[0], gold("policies", "SELECT 1 AS id"), gold("t", sql), naming=naming)
    rows = Queries(plan).rows(plan.views[-1].query, plan.views[-1].entry.key)
    assert Evaluator(SimpleNamespace(sql=str)).value(rows) == (
        "SELECT id FROM STREAM(LIVE.claims) JOIN LIVE.policies p USING (id) JOIN lab.other.claims USING (id)"
    )
