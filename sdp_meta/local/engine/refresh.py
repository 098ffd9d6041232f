"""Which targets an update empties and fills anew."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from sdp_meta.local.api.declarations import SnapshotFlow, Table, Target
from sdp_meta.local.api.registry import Registry
from sdp_meta.local.engine.analysis import Analysis, Step
from sdp_meta.local.engine.flow_run import Pipeline
from sdp_meta.local.options import UpdateOptions
from sdp_meta.local.results import PipelineError
from sdp_meta.local.session.shim import SessionShim
from sdp_meta.local.store.properties import is_on
from sdp_meta.local.store.state import SCD_TYPE

RESET_ALLOWED = "pipelines.reset.allowed"


def is_protected(target: Target) -> bool:
    return isinstance(target, Table) and not is_on(target.properties, RESET_ALLOWED, default=True)


def targets_to_refresh(
    shim: SessionShim, registry: Registry, chosen: Sequence[Target], options: UpdateOptions
) -> set[Target]:
    """`chosen` are the targets that were asked for. Those that only feed them are never refreshed unasked."""
    named = [registry.chosen(name) for name in options.full_refresh_tables]
    if protected := [target for target in named if is_protected(target)]:
        raise PipelineError(
            f"[TABLE_NOT_RESETTABLE] {protected[0].name} has {RESET_ALLOWED}=false, so it cannot be refreshed in full."
        )
    targets = {*named, *(target for target in chosen if options.full_refresh and not is_protected(target))}
    with_history = sorted(str(target.name) for target in targets if _holds_history(shim, target))
    if with_history and not options.discard_history:
        raise PipelineError(
            f"A full refresh erases the SCD 2 history of {', '.join(with_history)}, and only what the sources still "
            "hold comes back. Nothing was changed. If that history may go, add --discard-history."
        )
    return targets


def check_protected_readers(pipeline: Pipeline, analysed: Mapping[Target, Step], refreshed: set[Target]) -> None:
    """A refresh breaks the streams below it, and a protected table cannot be refreshed to mend its own."""
    if not refreshed:
        return
    wider = Analysis(pipeline, refreshed)
    wider.steps |= analysed
    for table in filter(is_protected, pipeline.registry.flows_by_target()):
        # A table that was not selected need have no input.
        with suppress(PipelineError):
            wider.analyse(table)
        step = wider.steps.get(table)
        if step and _streams(step) and (upstream := _upstream(step, wider.steps) & refreshed):
            raise PipelineError(
                f"[INVALID_RESETTABLE_DEPENDENCY] {table.name} has {RESET_ALLOWED}=false, and a full refresh of "
                f"{', '.join(sorted(str(each.name) for each in upstream))} would break its stream for good. Nothing "
                "was changed. Refresh only other tables, or lift that protection and refresh it too."
            )


def _streams(step: Step) -> bool:
    is_streaming_table = step.writer is not None and step.writer.state.kind == "streaming table"
    return is_streaming_table and not isinstance(step.runs[0].flow, SnapshotFlow)


def _upstream(step: Step, steps: Mapping[Target, Step]) -> set[Target]:
    return step.inputs.union(*(_upstream(steps[table], steps) for table in step.inputs))


def _holds_history(shim: SessionShim, target: Target) -> bool:
    if not isinstance(target, Table):
        return False
    stored = shim.stored(target.name)
    return stored.state is not None and stored.state.changes.settings.get(SCD_TYPE) == "2" and bool(stored.log.files)
