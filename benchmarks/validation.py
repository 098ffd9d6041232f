"""The time of `sdp-meta validate` on generated estates, start-up included.

Every entry has a bronze table with a schema file, rules and a quarantine table, and a silver SCD 2 table with rules and
a transformation. No two entries share a column name, a rule or a file, apart from the one list of transformations.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from benchmarks.measuring import REPEATS, Figure, seconds


def entry(n: int, suffix: str, environments: list[str]) -> dict:
    per_environment = {
        "bronze_database": "lake_{}.bronze",
        "bronze_database_quarantine": "lake_{}.rejected",
        "bronze_data_quality_expectations_json": f"rules/bronze_{n}.{suffix}",
        "silver_database": "lake_{}.silver",
        "silver_data_quality_expectations_json": f"rules/silver_{n}.{suffix}",
        "silver_transformation_json": f"transformations.{suffix}",
    }
    paths = {f"source_path_{env}": f"/Volumes/lake_{env}/raw/in/feed_{n}" for env in environments}
    return {
        "data_flow_id": str(n),
        "data_flow_group": f"group_{n // 50}",
        "source_format": "cloudFiles",
        "source_details": {**paths, "source_schema_path": f"schemas/feed_{n}.ddl"},
        "bronze_reader_options": {"cloudFiles.format": "csv", "header": "true"},
        "bronze_table": f"feed_{n}",
        "bronze_quarantine_table": f"feed_{n}",
        "silver_table": f"feed_{n}",
        "silver_table_properties": {"pipelines.reset.allowed": "false"},
        "silver_cdc_apply_changes": {
            "keys": [f"id_{n}"],
            "sequence_by": f"seen_{n}",
            "scd_type": "2",
            "apply_as_deletes": f"op_{n} = 'D'",
            "except_column_list": [f"op_{n}", f"seen_{n}"],
        },
        **{f"{key}_{env}": value.format(env) for key, value in per_environment.items() for env in environments},
    }


def companions(n: int) -> dict[str, dict]:
    return {
        f"rules/bronze_{n}": {
            "expect_or_drop": {"has_id": f"id_{n} IS NOT NULL", "has_amount": f"amount_{n} >= {n}"},
            "expect_or_quarantine": {"bad": f"id_{n} IS NULL OR amount_{n} IS NULL OR amount_{n} < {n}"},
        },
        f"rules/silver_{n}": {"expect": {"named": f"length(full_name_{n}) > 1", "known": f"op_{n} IN ('I', 'U', 'D')"}},
    }


def transformation(n: int) -> dict:
    computed = [f"concat(first_{n}, ' ', last_{n}) AS full_name_{n}", f"CAST(amount_{n} AS DECIMAL(12, 2)) AS paid_{n}"]
    select = [f"id_{n}", f"op_{n}", f"seen_{n}", *computed]
    return {"target_table": f"feed_{n}", "select_exp": select, "where_clause": [f"last_{n} <> 'test {n}'"]}


def write_estate(folder: Path, entries: int, suffix: str = "json", environments: tuple[str, ...] = ("dev",)) -> Path:
    documents: dict[str, object] = {
        "onboarding": [entry(n, suffix, list(environments)) for n in range(entries)],
        "transformations": [transformation(n) for n in range(entries)],
    }
    (folder / "rules").mkdir()
    (folder / "schemas").mkdir()
    for n in range(entries):
        documents |= companions(n)
        ddl = f"id_{n} INT, op_{n} STRING, seen_{n} TIMESTAMP, first_{n} STRING, last_{n} STRING, amount_{n} DOUBLE"
        (folder / f"schemas/feed_{n}.ddl").write_text(ddl)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    for name, content in documents.items():
        text = json.dumps(content, indent=2) if suffix == "json" else yaml.dump(content, Dumper=dumper)
        (folder / f"{name}.{suffix}").write_text(text)
    return folder / f"onboarding.{suffix}"


def _seconds(entries: int, suffix: str) -> float:
    """Of a whole process, which must find the estate valid and give no warning."""
    with TemporaryDirectory() as folder:
        file = write_estate(Path(folder), entries, suffix)
        command = [sys.executable, "-m", "sdp_meta", "validate", "--strict", file.name]
        run = partial(subprocess.run, command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return median(seconds(run) for _ in range(REPEATS))


def validate() -> Iterator[Figure]:
    for suffix in ("json", "yml"):
        small, large = _seconds(1000, suffix), _seconds(10_000, suffix)
        yield Figure(f"validate, 1,000 entries in .{suffix}", small, "the budget", 2.0, at_most=1)
        yield Figure(f"validate, 10,000 entries in .{suffix}", large, "1,000 entries", small, at_most=12)
