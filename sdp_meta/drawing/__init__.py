"""A graph as a picture: self-contained SVG, or Mermaid text."""

from sdp_meta.drawing.graph import Edge, Graph, Node
from sdp_meta.drawing.mermaid import to_mermaid
from sdp_meta.drawing.svg import to_svg

__all__ = ["Edge", "Graph", "Node", "to_mermaid", "to_svg"]
