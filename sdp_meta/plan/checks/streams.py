"""A stream over a table whose rows change passes the first update, and fails or goes stale on the second."""

from sdp_meta.plan.checks.findings import Findings
from sdp_meta.plan.datasets import Table
from sdp_meta.plan.graph import Plan
from sdp_meta.plan.keyed import cdc_settings
from sdp_meta.plan.reads import Source, is_on, reads_table, source_table_parts, sources_of
from sdp_meta.spec.layer_spec import LayerSpec
from sdp_meta.spec.origin import Origin
from sdp_meta.spec.sources import AppendFlow

_CHANGE_FEED = "delta.enableChangeDataFeed"


def check_streams(plan: Plan) -> Findings:
    for key, spec in plan.specs.items():
        for source, path in () if spec.reads_snapshots else sources_of(spec):
            is_batch = isinstance(source, AppendFlow) and source.once and not cdc_settings(spec)
            if reads_table(source) and not is_batch:
                upstream = plan.tables_by_name.get(plan.naming.full_name(*source_table_parts(source.source_details)))
                if upstream:
                    yield from _stream(spec, source, upstream, plan.origins[key], (*path, "source_details"))


def _stream(spec: LayerSpec, source: Source, upstream: Table, origin: Origin, at: tuple[str | int, ...]) -> Findings:
    options, snapshots = source.reader_options, spec.key_name("apply_changes_from_snapshot")
    if upstream.materialized:
        message = f"{upstream.name} is a materialized view, which cannot be streamed. Use {snapshots} or a strategy."
        yield origin.error("stream-over-updates", message, *at)
    elif is_on(options, "readChangeFeed"):
        yield from _change_feed(spec, upstream, origin, at)
    elif upstream.scd_type and (is_on(options, "skipChangeCommits") or is_on(options, "ignoreChanges")):
        message = f"{upstream.name} gets updates and deletes, and this stream will not follow them. Use {snapshots}."
        yield origin.warning("stream-over-updates", message, *at)
    elif upstream.scd_type:
        current = " and where_clause: __END_AT IS NULL" if upstream.scd_type == "2" else ""
        message = (
            f"{upstream.name} gets updates and deletes, so a stream over it fails from the second update on. "
            f"Use {snapshots}{current}; or set {_CHANGE_FEED} on it, read it with readChangeFeed: true, and use "
            f"{spec.key_name('cdc_apply_changes')} with sequence_by: _commit_version and "
            "apply_as_deletes: _change_type = 'delete'."
        )
        yield origin.error("stream-over-updates", message, *at)


def _change_feed(spec: LayerSpec, upstream: Table, origin: Origin, at: tuple[str | int, ...]) -> Findings:
    if upstream.scd_type and not is_on(upstream.properties, _CHANGE_FEED):
        message = f"readChangeFeed needs {_CHANGE_FEED}: true among the properties of {upstream.name}."
        yield origin.error("stream-over-updates", message, *at)
    if upstream.scd_type is None or (cdc := cdc_settings(spec)) is None:
        return
    if "_change_type" not in (cdc.apply_as_deletes or "").lower():
        message = (
            f"Deletes in {upstream.name} will be applied as updates. Set apply_as_deletes: _change_type = 'delete'."
        )
        yield origin.warning("stream-over-updates", message, *at)
    if spec.transformation and spec.transformation.where_clause:
        message = (
            f"When a row of {upstream.name} changes and no longer meets where_clause, its old values stay here. "
            f"Use {spec.key_name('apply_changes_from_snapshot')}, or move the condition into apply_as_deletes."
        )
        yield origin.warning("stream-over-updates", message, "transformation", "where_clause")
