import random
import re
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest

from sdp_meta import SdpMetaError
from sdp_meta.drawing import Edge, Graph, Node, to_mermaid, to_svg
from sdp_meta.drawing.layout import lay_out

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = '<b>"R&D"</b> `a`|_b_ #1;'


def cards(graph):
    """Each card's left, top, right and bottom, by title."""
    boxes = {}
    for group in ElementTree.fromstring(to_svg(graph)).iter(f"{SVG}g"):
        if group.get("class").startswith("node"):
            x, y, width, height = (float(group.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width", "height"))
            boxes[group.find(f"{SVG}title").text.split("\n")[0]] = (x, y, x + width, y + height)
    return boxes


def texts(graph):
    return [text.text for text in ElementTree.fromstring(to_svg(graph)).iter(f"{SVG}text")]


def crossings(ids, edges):
    routes = lay_out(dict.fromkeys(ids, 40), edges).routes.values()
    pieces = [(a.column, a.middle, b.middle) for route in routes for a, b in pairwise(route)]
    return sum(p[0] == q[0] and (p[1] - q[1]) * (p[2] - q[2]) < 0 for p, q in combinations(pieces, 2))


@pytest.mark.parametrize("seed", range(20))
def test_cards_never_overlap_and_edges_point_right(seed):
    rng = random.Random(seed)
    nodes = [Node(str(n), str(n), ["line"] * rng.randrange(4)) for n in range(25)]
    edges = [Edge(*map(str, sorted(rng.sample(range(25), 2)))) for _ in range(rng.randrange(40))]
    boxes = cards(Graph(rng.sample(nodes, 25), edges))
    assert len(boxes) == 25
    assert all(boxes[edge.source][2] < boxes[edge.target][0] for edge in edges)
    assert all(a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1] for a, b in combinations(boxes.values(), 2))


@pytest.mark.parametrize("seed", range(10))
def test_a_tree_has_no_crossings_in_any_order(seed):
    rng = random.Random(seed)
    edges = [(str(rng.randrange(child)), str(child)) for child in range(1, 30)]
    assert crossings(map(str, rng.sample(range(30), 30)), rng.sample(edges, 29)) == 0


def test_a_zigzag_is_untangled():
    assert crossings("bcaxzy", [("b", "y"), ("a", "x"), ("c", "z"), ("b", "x"), ("c", "y")]) == 0


def test_a_long_edge_passes_beside_the_card_that_it_skips():
    layout = lay_out(dict.fromkeys("abc", 40), [("a", "b"), ("b", "c"), ("a", "c")])
    assert abs(layout.routes["a", "c"][1].middle - layout.cards["b"].middle) > 20


def test_separate_chains_are_aligned_rows_in_the_given_order():
    names = [[f"{layer}.t{n}" for layer in ("source", "bronze", "silver")] for n in range(100)]
    nodes = [Node(name, name) for chain in names for name in chain]
    boxes = cards(Graph(nodes, [Edge(*pair) for chain in names for pair in pairwise(chain)]))
    assert len({box[0] for box in boxes.values()}) == 3
    assert all(len({boxes[name][1] for name in chain}) == 1 for chain in names)
    assert all(boxes[upper[0]][3] < boxes[lower[0]][1] for upper, lower in pairwise(names))


def test_cycles_and_empty_graphs_are_drawn():
    loop = Graph([Node(name, name) for name in "abc"], [Edge(*pair, "x") for pair in ("ab", "bc", "ca", "bb")])
    assert to_svg(loop).count('class="edge"') == 4
    assert cards(Graph([])) == {}


def test_text_stays_text_in_svg():
    graph = Graph([Node(MARKUP, MARKUP, [MARKUP + "\x00"], MARKUP), Node("b", "b")], [Edge(MARKUP, "b", "<i>&")])
    assert texts(graph) == [MARKUP, MARKUP, MARKUP + " ", "table", "b", "<i>&"]
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(to_svg(graph)).iter()}
    assert tags == {"svg", "rect", "g", "title", "text", "path"}


def test_a_long_title_wraps_and_keeps_its_end():
    path = "/Volumes/" + "folder/" * 40 + "orders"
    graph = Graph([Node("a", path)])
    assert cards(graph)[path][2] < 300
    assert texts(graph)[-1].endswith("orders")


def test_statuses_and_parallel_edges_are_written_out():
    nodes = [Node("a", "a", status="failed"), Node("b", "b", status="skipped")]
    graph = Graph(nodes, [Edge("a", "b", "one"), Edge("a", "b", "two")])
    assert texts(graph) == ["table", "failed", "a", "table", "skipped", "b", "one, two"]


def test_mermaid_has_generated_ids_and_escaped_text():
    graph = Graph(
        [Node("end", "raw_orders", [MARKUP], "bronze"), Node("b", "b", status="failed")], [Edge("end", "b", "|")]
    )
    header, first, second, edge = [line.strip() for line in to_mermaid(graph).splitlines()[:4]]
    assert (header, edge) == ("flowchart LR", 'n0 -->|"#124;"| n1')
    assert second == 'n1["<small>table, failed</small><br/><b>b</b>"]'
    escaped = first.removeprefix('n0["<small>bronze</small><br/><b>raw_orders</b><br/>').removesuffix('"]')
    assert not set(escaped) & set('<>"&`|_')
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), escaped) == MARKUP


def test_a_broken_graph_is_refused():
    with pytest.raises(SdpMetaError, match="Two nodes have the id 'a'"):
        Graph([Node("a", "a"), Node("a", "b")])
    with pytest.raises(SdpMetaError, match="'b', which is not a node"):
        Graph([Node("a", "a")], [Edge("a", "b")])
    with pytest.raises(SdpMetaError, match="status 'done'"):
        Node("a", "a", status="done")
