"""The steps of a query as a term. Only a step that takes other tables names the session."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

from sdp_meta.flows.api import FlowError
from sdp_meta.flows.terms import RUNTIME, Portable, Shared, Term, UserCode, UserTransform, changed_fields, given
from sdp_meta.plan import queries
from sdp_meta.plan.queries import ERRORS, Step, TableRead
from sdp_meta.plan.user_code import chain_of, resolved
from sdp_meta.sql.literals import sql_string

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Transform = Callable[["DataFrame"], "DataFrame"]
TableReader = Callable[[TableRead], Term]
STOP_IF = Portable("stop_if", "sdp_meta.sql.guards")
_NEVER_EMPTY = Portable("never_empty", "sdp_meta.deliveries.handover")


def shaped(rows: Term, steps: Iterable[Step], custom: Transform | None, read: TableReader | None = None) -> Term:
    """Steps that take other tables need `read`. Without it the rows are a snapshot, which an error only refuses."""
    for step in steps:
        rows = _after(step, rows, custom, read)
    return rows


def _after(step: Step, rows: Term, custom: Transform | None, read: TableReader | None) -> Term:
    match step:
        case queries.Select():
            return rows.call("selectExpr", *step.expressions)
        case queries.Where():
            for predicate in step.predicates:
                rows = rows.call("where", predicate)
            return rows
        case queries.Refuse():
            name = f"{step.message.partition(' ')[0]}_guard".upper()
            return rows.call("where", Shared(name, STOP_IF(step.fault, sql_string(step.message))))
        case queries.Drop():
            return rows.call("drop", *step.columns)
        case queries.CustomTransform():
            return rows.call("transform", _Custom(custom, step.origin.entry)) if custom else rows
        case queries.Transforms():
            tables = {parameter: read(table) for parameter, table in step.tables.items()} if read else {}
            for reference in step.references:
                rows, tables = _transformed(rows, UserCode(reference, step.folder), tables, is_snapshot=not read), {}
            return rows
        case queries.Conform():
            name = f"{step.contract.rpartition(':')[2]}_contract".lower()
            contract = Shared(name, RUNTIME.call("as_contract", UserCode(step.contract, step.folder)))
            return rows.call("transform", contract, **given(keep=step.keep))
        case queries.KeepBroken():
            rules = Shared("RULES", {rule.name: rule.predicate for rule in step.rules})
            return rows.call("transform", Portable("keep_broken"), rules, ERRORS)
        case queries.Guard() if not (step.keys or step.delivery.marker_path):
            return rows if step.delivery.allow_empty else rows.call("transform", _NEVER_EMPTY, step.target)
        case queries.Guard():
            more = given(keys=step.keys, delivery=changed_fields(step.delivery), ignored=step.ignored)
            return rows.call("transform", RUNTIME.get("guard_snapshot"), table=step.target, **more)
    raise TypeError(f"{step} is no step of a query")


def _transformed(rows: Term, code: UserCode, tables: dict[str, Term], *, is_snapshot: bool) -> Term:
    if not is_snapshot and _is_plain(code, tables):
        return rows.call("transform", UserTransform(code.reference, code.folder, tuple(tables)), **tables)
    made = RUNTIME.call("as_transform", code, name=code.reference, **given(tables=list(tables)))
    function = Shared(f"run_{code.reference.rpartition(':')[2]}".lower(), made)
    return rows.call("transform", function, *([list(tables.values())] if tables else []))


def _is_plain(code: UserCode, tables: dict[str, Term]) -> bool:
    """Whether it is a function that `DataFrame.transform` can call: with no context, and with the rows first."""
    from sdp_meta.contracts import Pipeline
    from sdp_meta.contracts.transforms import signature_of

    chain_of([code.reference], code.folder, tables)  # It refuses what cannot be a step.
    if isinstance(function := resolved(code.reference, code.folder), Pipeline) or signature_of(function).context_types:
        return False
    first, *others = signature(function).parameters.values()
    by_name = {each.name for each in others if each.kind is not Parameter.POSITIONAL_ONLY} - {"func", "self"}
    takes_rows = first.default is Parameter.empty and first.kind is not Parameter.KEYWORD_ONLY
    return takes_rows and by_name.issuperset(tables)


@dataclass(frozen=True)
class _Custom:
    transform: Transform
    entry: str | None

    def __call__(self, rows: Any) -> Any:
        result = self.transform(rows)
        if not hasattr(result, "selectExpr"):
            raise FlowError(
                f"The custom transform must return a DataFrame, and for entry {self.entry} it gave {result!r}."
            )
        return result
