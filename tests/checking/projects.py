"""A small project that reads a file of each kind. Its Python needs no pyspark, and its package has no __init__.py."""

from pathlib import Path

FILES = {
    "pyproject.toml": """\
[tool.sdp-meta]
files = ["feeds"]
migrations-dir = "migrations"
var = { db = "bronze" }
""",
    "feeds/orders.yml": """\
- data_flow_id: orders
  data_flow_group: g
  source_format: cloudFiles
  bronze_reader_options: {cloudFiles.format: json}
  source_details:
    source_path: /Volumes/c/s/v/orders
    source_schema_path: ../orders.ddl
  bronze_database: "{db}"
  bronze_table: orders
  bronze_data_quality_expectations_json: ../rules.json
  silver_database: silver
  silver_table: orders
  silver_contract: watched.models:Order
  gold_database: gold
  gold_table: totals
  gold_sql_path: ../totals.sql
  accept_findings: [reset-allowed]
""",
    "orders.ddl": "id BIGINT, amount BIGINT",
    "rules.json": '{"expect": {"has_id": "id > 0"}}',
    "totals.sql": "SELECT\n  sum(amount) AS total\nFROM silver.orders\n",
    "migrations/1.sql": "-- revision_id:a1;\nCREATE TABLE notes (id INT);\n",
    "src/watched/base.py": "from dataclasses import dataclass\n\n@dataclass\nclass Base:\n    id: int\n",
    "src/watched/models.py": """\
from dataclasses import dataclass
from watched import base

@dataclass
class Order(base.Base):
    amount: int
""",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))
