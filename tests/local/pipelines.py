"""Small helpers for tests that write pipelines by hand."""

import json
from itertools import count

_numbers = count()


def land(folder, *rows, name=None):
    """Write rows as one new file of JSON lines."""
    return land_text(folder, name or f"{next(_numbers):06}.json", "".join(json.dumps(row) + "\n" for row in rows))


def land_text(folder, name, text):
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode() if isinstance(text, str) else text)
    return file


def json_stream(spark, folder, schema):
    folder.mkdir(parents=True, exist_ok=True)
    options = {"cloudFiles.format": "json", "mode": "PERMISSIVE"}
    return spark.readStream.format("cloudFiles").options(**options).schema(schema).load(str(folder))


def rows(warehouse, table, *columns):
    """The rows as sorted tuples."""
    frame = warehouse.read(table)
    return sorted((tuple(row) for row in (frame.selectExpr(*columns) if columns else frame).collect()), key=repr)


def flow(result, name):
    (found,) = [each for each in result.flows if each.name in (name, f"main.default.{name}")]
    return found


def succeeded(result):
    assert result.ok, result.errors
    return result


def commits(warehouse):
    return sorted(warehouse.path.glob("*/*/*/_delta_log/*.json"))


def spark_jobs(spark):
    """How many this JVM's Spark has started so far."""
    return spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs()
