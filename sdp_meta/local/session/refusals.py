"""What Databricks refuses and local Spark would allow, and the reverse."""

import re

from sdp_meta.errors import SdpMetaError
from sdp_meta.local.results import PipelineError
from sdp_meta.local.session.definition import Phase, current_definition

EVERY_PHASE: tuple[Phase, ...] = ("source file", "dataset function", "snapshot function")

_QUERY = re.compile(r"[\s(]*(SELECT|WITH|FROM|VALUES|TABLE|DESC|DESCRIBE|SHOW|USE)\b", re.IGNORECASE)
_DATABRICKS_ONLY = re.compile(
    r"\b((?:CREATE|DROP|ALTER)\s+(?:OR\s+\w+\s+)?(?:EXTERNAL\s+)?"
    r"(?:CATALOG|VOLUME|STREAMING\s+TABLE|MATERIALIZED\s+VIEW|SHARE|CONNECTION)"
    r"|GRANT|REVOKE|(?:PRIMARY|FOREIGN)\s+KEY|(?:UN)?SET\s+TAGS?|OWNER\s+TO|ROW\s+FILTER|SET\s+MASK|MANAGED\s+LOCATION)\b",
    re.IGNORECASE,
)
DATA_CHANGING_RULES = re.compile(r"Insert.*|SaveAsTable|UpdateTable|DeleteFromTable|MergeIntoTable")
TABLE_CHANGING_RULES = re.compile(
    r"(Create|Replace)TableHeader|(Add|Drop|Alter|Rename|Set|Unset|Hive|Truncate)(?!View).*|CreateView"
)


def refuse_in(phases: tuple[Phase, ...], what: str, why: str) -> None:
    definition = current_definition()
    if definition is not None and definition.phase in phases:
        raise PipelineError(f"{what} is not allowed in a pipeline's {definition.phase}: {why}")


def refuse_commands_in_definitions(code: str, *, changes_data: bool) -> None:
    if changes_data or not _QUERY.match(code):
        refuse_in(
            EVERY_PHASE,
            f"[UNSUPPORTED_SPARK_SQL_COMMAND] '{' '.join(code.split()[:2])}'",
            "spark.sql takes only SELECT, DESCRIBE, SHOW and USE there. Put DDL in a migration.",
        )


def databricks_only_error(code: str) -> SdpMetaError | None:
    """The explanation for SQL that failed here, if it holds something that only Databricks has."""
    if (match := _DATABRICKS_ONLY.search(code)) is None:
        return None
    return SdpMetaError(
        f"{' '.join(match[1].upper().split())} exists only on Databricks, and open-source Spark rejects it. "
        "Put it in a Databricks-only migration: dbr_only_migrations/, or inside {% if is_dbr %}."
    )
