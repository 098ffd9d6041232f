"""A run does not read the ledger for migrations that are applied, and still refuses and applies all that it did."""

import shutil

import pytest

from sdp_meta.local import Warehouse
from sdp_meta.migrations import MigrationError, repair
from sdp_meta.runner import RunRequest
from sdp_meta.runner.migrating import LocalMigrations
from tests.local.pipelines import land_text, spark_jobs


def write(folder, name, sql, previous=""):
    revision = name.rpartition("/")[2]
    return land_text(folder, f"{name}.sql", f"-- revision_id:{revision};\n-- prev_revision_id:{previous};\n{sql};\n")


@pytest.mark.spark
def test_only_an_unchanged_ledger_and_unchanged_files_go_unread(tmp_path):
    folder = tmp_path / "migrations"
    first = write(folder, "aaa1", "SELECT {{ number }}")
    write(folder, "after_pipeline/ccc1", "SELECT * FROM main.default.later")
    text = first.read_text()
    with Warehouse(tmp_path / "warehouse") as warehouse:

        def migrations(**variables):
            return LocalMigrations(warehouse, RunRequest(warehouse=warehouse.path, variables=variables), folder)

        def before():
            return [each.revision for each in migrations(number="1").before_pipeline()]

        def after():
            return migrations(number="1").after_pipeline(())

        assert before() == ["aaa1"]
        jobs = spark_jobs(warehouse.spark)
        assert before() == []
        assert spark_jobs(warehouse.spark) == jobs

        assert "waits until main.default.later exists" in after().waiting
        warehouse.spark.sql("CREATE VIEW later AS SELECT 1 AS id")
        assert [each.revision for each in after().applied] == ["ccc1"]
        jobs = spark_jobs(warehouse.spark)
        assert (before(), after()) == ([], ((), None))
        assert spark_jobs(warehouse.spark) == jobs

        with pytest.raises(MigrationError, match="number"):
            migrations()
        first.write_text(text + "SELECT 2;\n")
        for _ in range(2):
            with pytest.raises(MigrationError, match="was edited after it was applied"):
                before()
        first.write_text(text)
        assert before() == []

        second = write(folder, "aaa2", "SELECT 2", previous="aaa1")
        assert before() == ["aaa2"]
        second.unlink()
        with pytest.raises(MigrationError, match="no file has that revision"):
            before()
        repair(warehouse.spark, folder, "aaa2", mark_as="pending", catalog="main", schema="default")
        assert before() == []

        shutil.rmtree(warehouse.path / "main/default/_sdp_meta_migrations")
        assert before() == ["aaa1"]
