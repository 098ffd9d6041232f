"""The time of `sdp-meta validate` on generated estates, start-up included.

Every entry has a bronze table with a schema file, rules and a quarantine table, and a silver SCD 2 table with rules and
a transformation. No two entries share a column name, a rule or a file, apart from the one list of transformations.
A gold entry joins three silver tables that no other reads.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from benchmarks.measuring import REPEATS, Figure, seconds

GROUP_SIZE = 50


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
        "data_flow_group": f"group_{n // GROUP_SIZE}",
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


def columns(n: int) -> dict[str, str]:
    types = {"id": "INT", "op": "STRING", "seen": "TIMESTAMP", "first": "STRING", "last": "STRING", "amount": "DOUBLE"}
    return {f"{name}_{n}": kind for name, kind in types.items()}


def join_entry(n: int, environments: list[str]) -> dict:
    return {
        "data_flow_id": f"joined_{n}",
        "data_flow_group": f"gold_{n // GROUP_SIZE}",
        "gold_table": f"joined_{n}",
        "gold_sql_path": f"sql/joined_{n}.sql",
        **{f"gold_database_{env}": f"lake_{env}.gold" for env in environments},
    }


def join_query(n: int) -> str:
    """The current rows of one feed, each with the versions of two others that were valid when it began."""
    a, b, c = range(3 * n, 3 * n + 3)
    joined = (
        f"{kind} JOIN lake_dev.silver.feed_{feed} {alias}\n"
        f"  ON {alias}.id_{feed} = a.id_{a} AND a.__START_AT >= {alias}.__START_AT\n"
        f"  AND (a.__START_AT < {alias}.__END_AT OR {alias}.__END_AT IS NULL)\n"
        for kind, alias, feed in (("INNER", "b", b), (("INNER", "LEFT")[n % 2], "c", c))
    )
    return (
        f"SELECT b.full_name_{b}, c.full_name_{c}, count(*) AS rows_{n},\n"
        f"  {('sum', 'avg', 'max')[n % 3]}(a.paid_{a}) AS paid_{a}, sum(b.paid_{b} - c.paid_{c}) AS gap_{n}\n"
        f"FROM lake_dev.silver.feed_{a} a\n{''.join(joined)}"
        f"WHERE a.__END_AT IS NULL AND a.paid_{a} > {n}\n"
        f"GROUP BY b.full_name_{b}, c.full_name_{c}\n"
    )


def write_estate(
    folder: Path, entries: int, suffix: str = "json", environments: tuple[str, ...] = ("dev",), joins: int = 0
) -> Path:
    feeds = [entry(n, suffix, list(environments)) for n in range(entries)]
    documents: dict[str, object] = {
        "onboarding": feeds + [join_entry(n, list(environments)) for n in range(joins)],
        "transformations": [transformation(n) for n in range(entries)],
    }
    for name in ("schemas", "sql"):
        (folder / name).mkdir(parents=True)
    for n in range(entries):
        documents |= companions(n)
        (folder / f"schemas/feed_{n}.ddl").write_text(", ".join(map(" ".join, columns(n).items())))
    for n in range(joins):
        (folder / f"sql/joined_{n}.sql").write_text(join_query(n))
    write_documents(folder, documents, suffix)
    return folder / f"onboarding.{suffix}"


def write_documents(folder: Path, documents: Mapping[str, object], suffix: str) -> None:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    for name, content in documents.items():
        text = json.dumps(content, indent=2) if suffix == "json" else yaml.dump(content, Dumper=dumper)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.{suffix}").write_text(text)


def run_validate(file: Path) -> None:
    """A whole process, which must find the estate valid and give no warning."""
    command = [sys.executable, "-m", "sdp_meta", "validate", "--strict", file.name]
    done = subprocess.run(command, cwd=file.parent, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(f"validate failed:\n{done.stdout}{done.stderr}")


def _seconds(entries: int, suffix: str) -> float:
    with TemporaryDirectory() as folder:
        run = partial(run_validate, write_estate(Path(folder), entries, suffix))
        return median(seconds(run) for _ in range(REPEATS))


def validate() -> Iterator[Figure]:
    for suffix in ("json", "yml"):
        small, large = _seconds(1000, suffix), _seconds(10_000, suffix)
        yield Figure(f"validate, 1,000 entries in .{suffix}", small, "the budget", 2.0, at_most=1)
        yield Figure(f"validate, 10,000 entries in .{suffix}", large, "1,000 entries", small, at_most=12)


def validate_watch() -> Iterator[Figure]:
    """From a save that makes or mends a mistake to the last line of the answer, which must tell of it."""
    with TemporaryDirectory() as folder:
        file = write_estate(Path(folder), 100, "yml")
        command = [sys.executable, "-m", "sdp_meta", "validate", "--watch", file.name]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        valid = file.read_text()

        def answer(text: str | None, verdict: str) -> None:
            if text:
                file.write_text(text)
            while not (line := process.stdout.readline()).startswith(("Valid", "Not valid")):
                assert line, "The watch has ended."
            assert line.startswith(verdict), line

        saves = [(valid.replace("sequence_by: seen_50", "sequence_by: sene_50"), "Not valid"), (valid, "Valid")]
        try:
            answer(None, "Valid")
            times = []
            for save in saves * 2 * REPEATS:
                time.sleep(0.2 + 0.037 * len(times))  # So that saves fall anywhere between two looks.
                times.append(seconds(partial(answer, *save)))
        finally:
            process.terminate()
            process.wait()
    yield Figure("validate --watch, 100 feeds, slowest save to answer", max(times), "the budget", 1.0, at_most=1)
