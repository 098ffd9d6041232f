import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from sdp_meta.cli import main
from sdp_meta.plan.lineage import around, lineage
from tests.compare import entries as e
from tests.documented import ROOT

CHECK = {"name": "c", "against": "x.ledger", "keys": ["id"]}
BACKFILL = e.files("old", name="old", once=True)
FEEDS = [
    e.SILVER_SCD2 | e.QUARANTINING | e.SINKING | {"silver_variance_checks": [CHECK], "bronze_append_flows": [BACKFILL]},
    e.KAFKA | {"data_flow_id": "2", "bronze_table": "events", "bronze_reader_options": {"kafka.ssl.key": "hidden"}},
]


@pytest.fixture
def graph_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "o.json").write_text(json.dumps(FEEDS))
    return lambda *arguments: CliRunner().invoke(main, ["graph", "o.json", *arguments], catch_exceptions=False)


def arrows(graph):
    names = {node.id: f"{node.kind} {node.title}" for node in graph.nodes}
    return {f"{names[edge.source]} -{edge.label}> {names[edge.target]}" for edge in graph.edges}


def test_every_kind_of_thing_is_drawn_and_no_view():
    assert arrows(lineage(e.plan_of(FEEDS))) == {
        "source t -> bronze t",
        "source old -once> bronze t",
        "source t -> quarantine q",
        "source t -> sink out",
        "bronze t -> silver t",
        "silver t -> check t_c",
        "source ledger -> check t_c",
        "check t_c -> check t_c_summary",
        "source t -> bronze events",
    }


def test_one_table_comes_with_its_ancestors_and_descendants_but_not_its_siblings():
    graph = lineage(e.plan_of(FEEDS))
    assert {node.title for node in around(graph, ["S.t"]).nodes} == {"t", "old", "t_c", "t_c_summary"}
    assert arrows(around(graph, ["s.t"], depth=1)) == {"bronze t -> silver t", "silver t -> check t_c"}
    assert {node.id for node in around(graph, ["t"], depth=0).nodes} == {"main.b.t", "main.s.t"}


def test_mermaid_is_printed_with_no_option_in_it(graph_command):
    output = graph_command("--table", "events").output
    assert output.startswith("flowchart LR\n")
    assert (output.count("-->"), "hidden" in output) == (1, False)


def test_the_file_decides_the_format(graph_command, tmp_path):
    graph_command("-o", "pictures/g.SVG")
    graph_command("-o", "g.md")
    assert ElementTree.parse(tmp_path / "pictures/g.SVG").getroot().tag.endswith("svg")
    assert (tmp_path / "g.md").read_text().startswith("```mermaid\nflowchart LR\n")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--table", "evnts"], 1, "no table evnts. Did you mean 'events'?"),
        (["-o", "g.png"], 2, "must end in .svg"),
        (["--depth", "1"], 2, "add --table"),
    ],
)
def test_mistakes_are_named(graph_command, arguments, status, message):
    result = graph_command(*arguments)
    assert result.exit_code == status
    assert message in result.output


def test_the_picture_of_the_demo_is_current(monkeypatch):
    monkeypatch.chdir(ROOT / "demo")
    drawn = CliRunner().invoke(main, ["graph", "--group", "sales", "--format", "svg"], catch_exceptions=False).output
    stored = (ROOT / "docs" / "demo-lineage.svg").read_text(encoding="utf-8")
    assert drawn == stored, "In demo/, run: sdp-meta graph --group sales -o ../docs/demo-lineage.svg"
