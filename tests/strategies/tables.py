"""Small frames, and what a table holds."""

import json


def frame(spark, columns, values):
    """From SQL literals, which need no Python worker."""
    return spark.sql(f"SELECT * FROM VALUES {values} AS t({columns})")


def read(spark, target):
    return spark.read.format("delta").load(str(target))


def rows(table, columns):
    return sorted((tuple(row) for row in table.selectExpr(*columns.split(", ")).collect()), key=repr)


def history(table, columns):
    """Each row with the days of January on which it began and ended. An open row has no end."""
    day = "INT(unix_seconds(_META_valid_{}) / 86400 - unix_date(DATE'2024-12-31'))"
    return rows(table, f"{columns}, {day.format('from')}, IF(_META_active,NULL,{day.format('to')})")


def commits(path):
    """The actions of each commit."""
    files = sorted((path / "_delta_log").glob("*[0-9].json"))
    return [[json.loads(line) for line in file.read_text().splitlines()] for file in files]


def protocols(path):
    return {json.dumps(action["protocol"]) for commit in commits(path) for action in commit if "protocol" in action}


def counts(result):
    return result.inserted, result.updated, result.closed, result.unchanged
