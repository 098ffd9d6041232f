"""A pipeline as a graph to draw."""

from collections.abc import Mapping

from sdp_meta.contracts.ports import FramePort, ValuePort
from sdp_meta.contracts.signature import Signature
from sdp_meta.drawing import Edge, Graph, Node


def picture(signatures: Mapping[str, Signature], feeds: Mapping[str, Mapping[str, str]]) -> Graph:
    edges = [
        Edge(source, step, parameter if len(signatures[step].inputs) > 1 else "")
        for step, fed in feeds.items()
        for parameter, source in fed.items()
    ]
    return Graph([_card(step, signature) for step, signature in signatures.items()], edges)


def _card(step: str, signature: Signature) -> Node:
    lines = [] if step == signature.name else [f"{signature.name}()"]
    lines += [f"{name}: {port}" for name, port in signature.inputs.items()]
    lines += [f"{name}: {ValuePort(wanted)} (context)" for name, wanted in signature.context_types.items()]
    lines += [f"→ {signature.output}"] if signature.output else []
    kind = "side effect" if signature.side_effect else "frame" if isinstance(signature.output, FramePort) else "value"
    return Node(step, step, lines, kind)
