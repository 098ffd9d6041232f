from sdp_meta.migrations import get_spark, is_dbr


def test_on_databricks_compute_the_running_session_is_used(warehouse, monkeypatch):
    spark = warehouse.spark
    monkeypatch.delenv("DATABRICKS_RUNTIME_VERSION", raising=False)
    assert not is_dbr()
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "17.3")
    assert is_dbr()
    assert get_spark() is spark


def test_databricks_connect_counts_as_databricks(tmp_path, monkeypatch):
    (tmp_path / "databricks_connect-17.3.dist-info").mkdir()
    (tmp_path / "databricks_connect-17.3.dist-info" / "METADATA").write_text(
        "Name: databricks-connect\nVersion: 17.3\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert is_dbr()
