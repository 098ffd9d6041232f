import asyncio

import pytest

from sdp_meta.agents.bounds import MAX_BYTES, as_json, bounded, bounded_error
from sdp_meta.agents.server import LISTINGS
from sdp_meta.agents.workers import WorkerProcess
from tests.agents.clients import NOTES_ITS_GROUP, edited, new_project, noted_group, running_in, until


def cut(tool, answer):
    shown = bounded(answer, LISTINGS[tool])
    assert len(as_json(shown).encode()) <= MAX_BYTES
    return shown


def test_an_answer_that_fits_is_left_whole():
    answer = {"ok": True, "tables": [], "unchanged": [f"t{n}" for n in range(1000)]}
    assert cut("plan", answer) == answer


def test_a_plan_keeps_its_verdict_and_the_table_that_blocks():
    table = {"verdict": "replay", "needs_consent": True, "acknowledged": True, "findings": ["é" * 500]}
    tables = [table | {"name": f"t{n}"} for n in range(500)] + [table | {"name": "last", "acknowledged": False}]
    answer = cut("plan", {"ok": False, "tables": tables, "unchanged": ["t"] * 5000})
    assert (answer["ok"], answer["tables"][-1]["name"]) == (False, "last")
    assert answer["cut"]["counts"] == {"replay": 501}
    assert answer["cut"]["lists"] == {
        "tables": {"shown": len(answer["tables"]), "total": 501},
        "unchanged": {"shown": 200, "total": 5000},
    }


def test_every_edge_between_the_columns_that_are_shown_is_shown():
    columns = [{"id": n, "dataset": "d" * 50} for n in range(2000)]
    answer = cut("lineage", {"columns": columns, "edges": [{"from": n, "to": 0} for n in range(1, 2000)]})
    assert [edge["from"] for edge in answer["edges"]] == [column["id"] for column in answer["columns"][1:]]


@pytest.mark.parametrize(
    "row",
    [
        {f"c{n}": "x" * 3000 for n in range(5000)},
        {"nested": [[["y" * 300] * 40] * 40] * 40},
        {"k" * 100_000: 1},
    ],
)
def test_one_row_that_is_too_large_is_shown_in_part(row):
    answer = cut("query", {"columns": [{"name": name} for name in row], "rows": [row], "over_limit": False})
    assert len(answer["rows"]) == 1
    assert answer["cut"]["texts"]


def test_an_error_is_bounded_and_can_be_sent():
    assert bounded_error("a\udc80" + "b" * 9000) == "a?" + "b" * 7998 + "... [1,002 more characters]"


def test_an_idle_worker_ends_and_the_next_call_gets_another(tmp_path):
    project, note = new_project(tmp_path), tmp_path / "group"

    async def groups():
        worker, found = WorkerProcess(project, (), idle_seconds=0), set()
        for _ in range(2):
            assert (await worker.call("validate", {"strict": False}, seconds=300))["passed"]
            await asyncio.to_thread(until, lambda: not running_in(noted_group(note)))
            found.add(noted_group(note))
        return found

    with edited(project / "src/shop/transforms.py", "@dataclass", f"{NOTES_ITS_GROUP.format(str(note))}\n@dataclass"):
        assert len(asyncio.run(groups())) == 2
