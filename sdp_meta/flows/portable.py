"""The few things that a chain of calls cannot say. An export gets a copy of each function that it uses.

So they are short, speak for themselves, and import only pyspark and other functions that can be copied.
"""

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

from sdp_meta.sql.literals import sql_string
from sdp_meta.sql.names import identifier, quote


def keep_broken(rows: DataFrame, rules: dict[str, str], column: str) -> DataFrame:
    """The rows that break a rule, with the names of those rules in a new column."""
    reasons = (
        F.when(
            ~F.coalesce(F.expr(rule), F.lit(False)),
            F.struct(F.lit(name).alias("name"), F.lit(rule).alias("expression")),
        )
        for name, rule in rules.items()
    )
    return rows.withColumn(column, F.array_compact(F.array(*reasons))).where(F.size(column) > 0)


def where_text(rows: DataFrame, predicate: str) -> DataFrame:
    """Filter by a predicate in which TEXT_COLUMNS stands for all the string columns, if there are any."""
    texts = ", ".join(quote(name) for name, kind in rows.dtypes if kind == "string")
    return rows.where(predicate.replace("TEXT_COLUMNS", texts, 1)) if texts else rows


def event_hub_login(namespace: str, policy: str, key: str) -> str:
    password = f"Endpoint=sb://{namespace}.servicebus.windows.net/;SharedAccessKeyName={policy};SharedAccessKey={key}"
    escaped = password.replace("\\", "\\\\").replace('"', '\\"')
    module = "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule"
    return f'{module} required username="$ConnectionString" password="{escaped}";'


def only_columns(rows: DataFrame, names: list[str]) -> DataFrame:
    """These columns, in the order that they have."""
    kept = {name.lower() for name in names}
    return rows.drop(*(name for name in rows.columns if name.lower() not in kept))


def as_subquery(rows: DataFrame) -> str:
    """SQL for a relation of the same columns."""
    columns = (f"CAST(NULL AS {type_ddl(each.dataType)}) AS {identifier(each.name)}" for each in rows.schema)
    return f"(SELECT {', '.join(columns)})"


def table_ddl(
    rows: DataFrame,
    *,
    comments: dict[str, str] | None = None,
    masks: dict[str, str] | None = None,
    has_all: bool = True,
) -> str:
    """A pipeline takes comments and masks only within a whole schema. They go by their columns, in lower case."""
    comments, masks, columns = comments or {}, masks or {}, []
    if has_all and (absent := {*comments, *masks} - {name.lower() for name in rows.columns}):
        raise AnalysisException(f"There is no column '{min(absent)}' to comment on or to mask, among {rows.columns}.")
    for column in rows.schema:
        ddl, mask = column_ddl(column, " ", comments.get(column.name.lower())), masks.get(column.name.lower())
        columns.append(f"{ddl} MASK {mask}" if mask else ddl)
    return ", ".join(columns)


def column_ddl(column: StructField, separator: str, comment: str | None = None) -> str:
    ddl = identifier(column.name) + separator + type_ddl(column.dataType)
    comment = comment or column.metadata.get("comment")
    return f"{ddl} COMMENT {sql_string(comment)}" if comment else ddl


def type_ddl(kind: DataType) -> str:
    """With no NOT NULL: that a literal is never NULL is no constraint that a table should have."""
    if isinstance(kind, StructType):
        return f"struct<{', '.join(column_ddl(each, ': ') for each in kind)}>"
    if isinstance(kind, ArrayType):
        return f"array<{type_ddl(kind.elementType)}>"
    if isinstance(kind, MapType):
        return f"map<{type_ddl(kind.keyType)}, {type_ddl(kind.valueType)}>"
    return kind.simpleString()
