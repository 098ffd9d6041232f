"""An estate with every kind of flow runs from its metadata, and then from its export, on the same checkpoints."""

import shutil
from collections import Counter

import pytest

from sdp_meta.deliveries import SnapshotError
from sdp_meta.deploy.around_update import PipelineSettings, admit_deliveries
from sdp_meta.files.mounts import Mounts
from sdp_meta.local import Warehouse, pipeline_files
from sdp_meta.local.kafka import read_records
from tests.export import every_kind
from tests.flows.estate import VOLUME, Estate, bronze, estate_in

pytestmark = pytest.mark.slow


def exported(sdp_meta, estate):
    sdp_meta("export", estate.file, "-o", estate.folder / "code")
    return pipeline_files(sorted((estate.folder / "code").rglob("*.py")))


def test_a_switch_gives_the_tables_of_a_run_that_never_switched(tmp_path, sdp_meta, contents, monkeypatch):
    for name, value in every_kind.SECRETS.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "stays").mkdir()
    with estate_in(tmp_path / "stays") as estate:
        every_kind.prepare(estate)
        every_kind.land(estate, 1)
        estate.update()
        every_kind.land(estate, 2)
    shutil.copytree(tmp_path / "stays", tmp_path / "switches")

    outcomes, topics = [], tmp_path / "stays/topics"  # A checkpoint knows a topic by its folder, so both read this one.
    for folder in (tmp_path / "stays", tmp_path / "switches"):
        with Warehouse(folder / "warehouse", mounts=Mounts({VOLUME: folder / "in"}), topics=topics) as warehouse:
            estate, before = Estate(folder, warehouse), Counter(read_records(topics, "out"))
            result = estate.update(exported(sdp_meta, estate)) if folder.name == "switches" else estate.update()
            flows = {(each.target, each.name): (each.status, each.rows_written) for each in result.flows}
            sent = Counter(read_records(topics, "out")) - before
            outcomes.append((flows, sent, contents(estate.warehouse)))
            events = estate.rows("lab.bronze.events", "id")
            prices = estate.rows("lab.bronze.prices", "string(price)")
            letters = estate.rows("lab.bronze.guessed", "`€`")
    for switched, stayed in zip(outcomes[1], outcomes[0], strict=True):
        assert switched == stayed != {}
    assert events == sorted([(each,) for each in (1, 2, 9, 21, 30, 31, 1, 3, 9, 22)], key=repr)
    assert (prices, letters) == ([("1201.50",), ("1202.50",)], [("€1",), ("€2",)])
    assert [name for name, (_, rows) in outcomes[1][2].items() if not rows] == ["lab.bad.changes_replayed"]


def test_a_feed_with_no_snapshot_yet_is_refused_by_name_until_it_has_one(tmp_path, sdp_meta):
    with estate_in(tmp_path) as estate:
        estate.describe(bronze("stock", every_kind.snapshots(), strategy={"type": "truncate"}))
        estate.put("stock/.keep", "")
        with pytest.raises(SnapshotError, match=r"lab\.bronze\.stock: there is no snapshot to apply yet"):
            estate.update(exported(sdp_meta, estate))
        estate.put("stock/v1.csv", "id,v\n1,a\n")
        estate.update(exported(sdp_meta, estate))
        assert estate.rows("lab.bronze.stock") == [(1, "a")]


def test_beside_the_task_admit_an_export_applies_only_what_is_admitted(tmp_path, sdp_meta):
    with estate_in(tmp_path) as estate:
        keyed = {"keys": ["id"], "scd_type": 1}
        estate.describe(bronze("stock", every_kind.snapshots(), apply_changes_from_snapshot=keyed))
        conf = {"sdp_meta.onboarding": str(estate.file), "sdp_meta.deliveries": "main.default._sdp_meta_deliveries"}
        task = PipelineSettings(catalog="main", schema="default", root_path=None, configuration=conf)
        estate.put("stock/v1.csv", "id,v\n1,admitted\n")
        admit_deliveries(estate.warehouse.spark, task, [])
        estate.put("stock/v2.csv", "id,v\n1,not yet\n")
        estate.update(exported(sdp_meta, estate), conf=conf)
        assert estate.rows("lab.bronze.stock") == [(1, "admitted")]
