"""Makes the calls that a plan is lowered to, in whichever pipelines API is here."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import SparkSession

from sdp_meta.deliveries.ledger import Account
from sdp_meta.flows.api import FlowError, PipelinesApi
from sdp_meta.flows.evaluating import Evaluator
from sdp_meta.flows.lowering import CDC, WAITING, WAITING_ROWS, Call, blamed_on, lower
from sdp_meta.flows.queries import Queries
from sdp_meta.flows.settings import SparkSettings
from sdp_meta.flows.snapshots import SnapshotCallback, SnapshotSources
from sdp_meta.flows.steps import Transform
from sdp_meta.plan import Plan, Table, View
from sdp_meta.plan.datasets import EntryKey
from sdp_meta.plan.queries import FileRead, SnapshotRead
from sdp_meta.plan.resets import ALLOW_RESET, allowing_reset


def declare_plan(
    spark: SparkSession,
    plan: Plan,
    *,
    custom_transforms: Mapping[EntryKey, Transform] | None = None,
    snapshot_callbacks: Mapping[EntryKey, SnapshotCallback] | None = None,
    accounts: Mapping[str, Account] | None = None,
) -> None:
    """Declare the plan's views, tables and sinks in the pipeline that is being defined.

    `accounts` are those of the ledger of deliveries, if the caller has them at hand.
    """
    api, transforms, callbacks = PipelinesApi.find(), custom_transforms or {}, snapshot_callbacks or {}
    plan = allowing_reset(plan, SparkSettings(spark).items(ALLOW_RESET))
    sources = SnapshotSources.of(spark, plan, accounts, custom_transforms=transforms, callbacks=callbacks)
    sources.require_something()
    evaluator = Evaluator(spark)
    if plan.tables and not (plan := sources.plan).tables:
        taken = {name: value for name, value in WAITING.items() if api.takes("materialized_view", name)}
        api.call("materialized_view", **taken)(evaluator.function(WAITING_ROWS))
    queries = Queries(plan, transforms, callbacks)
    for key, feed in queries.feeds.items():  # They have been looked at, with the caller's accounts and code.
        evaluator.know(feed, sources.feeds[key])
    datasets: list[View | Table] = [*plan.views, *plan.tables]
    for dataset in datasets if api.is_open_source else ():
        with blamed_on(dataset):
            _refuse_for_open_source(dataset, api, spark)
    for call in lower(queries):
        with blamed_on(call.dataset):
            if not evaluator.value(call.unless):
                _make(call, api, evaluator)


def _make(call: Call, api: PipelinesApi, evaluator: Evaluator) -> None:
    arguments = evaluator.value(_for_this_api(call, api))
    decorator = api.call(call.function, **{name: value for name, value in arguments.items() if not _is_empty(value)})
    if call.rows:
        function = evaluator.function(call.rows)
        for name, expectations in call.expectations.items():
            function = api.call(name, expectations)(function)
        decorator(function)


def _is_empty(value: object) -> bool:
    return isinstance(value, dict) and not value


def _for_this_api(call: Call, api: PipelinesApi) -> dict[str, Any]:
    arguments = dict(call.arguments)
    if call.function == "append_flow" and not api.takes(call.function, "comment"):
        arguments.pop("comment", None)  # It changes no data, so it is not worth a refusal.
    if call.function == CDC:
        if arguments["stored_as_scd_type"] == "2" and not api.takes(CDC, "track_history_column_list"):
            raise api.lacks("SCD type 2")
        if "name" in arguments and not api.names(CDC, "name"):
            arguments["flow_name"] = arguments.pop("name")
    return arguments


def _refuse_for_open_source(dataset: Table | View, api: PipelinesApi, spark: SparkSession) -> None:
    queries = [dataset.query] if isinstance(dataset, View) else [flow.query for flow in dataset.flows]
    if any(isinstance(query.read, FileRead | SnapshotRead) and query.read.streaming for query in queries):
        raise api.lacks("Auto Loader (cloudFiles)")
    if isinstance(dataset, View):
        return
    if dataset.column_masks:
        raise api.lacks("column masks")
    # Asking for the format table by table does not work: Delta then refuses Spark's second update.
    if len(dataset.flows) > 1 and str(spark.conf.get("spark.sql.sources.default")).lower() != "delta":
        raise FlowError(
            "Open-source Spark's file tables silently lose the rows of a second flow. "
            "Start Spark with Delta, and spark.sql.sources.default=delta."
        )
