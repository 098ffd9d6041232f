"""Protection against a full refresh, which rebuilds only the history that a source still holds."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.plan.datasets import Table
from sdp_meta.plan.graph import Plan
from sdp_meta.sql.names import fits
from sdp_meta.sql.options import option

RESET_ALLOWED = "pipelines.reset.allowed"
ALLOW_RESET = "sdp_meta.allow_reset"
DROP_INACTIVE = "pipelines.dropInactiveTables"
EVERY_TABLE = "*"


def is_protected(table: Table) -> bool:
    return (option(table.properties, RESET_ALLOWED) or "").lower() == "false"


def other_properties(table: Table) -> dict[str, str]:
    """All but the one that allows or forbids a refresh."""
    return {key: value for key, value in table.properties.items() if key.lower() != RESET_ALLOWED}


def with_default_protection(table: Table) -> Table:
    if table.scd_type != "2" or option(table.properties, RESET_ALLOWED) is not None:
        return table
    return replace(table, properties={**table.properties, RESET_ALLOWED: "false"}, protected_by_default=True)


def allowing_reset(plan: Plan, names: Iterable[str]) -> Plan:
    """The plan without the default protection of these tables. What an entry itself says still holds."""
    return unprotected(plan, {table for name in names for table in _meant(plan, name)})


def unprotected(plan: Plan, names: Collection[str]) -> Plan:
    tables = (replace(each, properties=lifted(each.properties)) if each.name in names else each for each in plan.tables)
    return replace(plan, tables=tuple(tables)) if names else plan


def lifted(properties: Mapping[str, str]) -> dict[str, str]:
    """With a refresh allowed, if they forbid it."""
    if (option(properties, RESET_ALLOWED) or "").lower() != "false":
        return dict(properties)
    return {key: value for key, value in properties.items() if key.lower() != RESET_ALLOWED} | {RESET_ALLOWED: "true"}


def _meant(plan: Plan, name: str) -> list[str]:
    """The table behind `historize` also goes by the name of the view over it."""
    protected = [table for table in plan.tables if table.protected_by_default]
    if name == EVERY_TABLE:
        return [table.name for table in protected]
    named = [table for table in plan.tables if fits(table.name, name)]
    if not named:
        advice = did_you_mean(name, [each for table in protected for each in (table.name, table.name.split(".")[2])])
        raise SdpMetaError(f"{ALLOW_RESET} names {name}, which is no table of this pipeline.{advice}")
    entries = {table.entry for table in named if table.role in ("main", "history")}
    meant = [table.name for table in protected if table.entry in entries]
    if len(meant) > 1:
        raise SdpMetaError(f"In {ALLOW_RESET}, {name} may be {' or '.join(meant)}. Give the full name.")
    return meant
