"""One more entry in the text of an onboarding file. What is there stays as it was written, comments included."""

import json
import re
import textwrap
from typing import Any

import yaml

from sdp_meta.errors import SdpMetaError


class _Dumper(yaml.SafeDumper):
    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)


_Dumper.add_representer(list, _Dumper.represent_list)


def as_yaml(keys: dict[str, Any]) -> str:
    return yaml.dump(keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def appended(text: str, entry: dict[str, Any], *, is_yaml: bool, comment: str = "") -> str:
    """JSON cannot hold the comment."""
    lines = text.replace("\r\n", "\n")
    lines = _in_yaml(lines, entry, comment) if is_yaml else _in_json(lines, entry)
    return lines.replace("\n", "\r\n") if "\r\n" in text else lines


def _in_yaml(text: str, entry: dict[str, Any], comment: str) -> str:
    entries = _entries(text)
    if entries.flow_style:
        return _in_brackets(text, entries, entry)
    dash = entries.start_mark.column
    body = textwrap.indent(as_yaml(entry) + textwrap.indent(comment, "# "), " " * (dash + 2))
    end = entries.end_mark.index
    head, tail = text[:end].rstrip(" "), text[len(text[:end].rstrip(" ")) :]
    # Comments at the margin, after the last entry, belong to the key that follows.
    if tail and (margin := re.search(r"(?m)(^#.*\n|^\n)*\Z", head)):
        head, tail = head[: margin.start()], head[margin.start() :] + tail
    gap = "" if head.endswith("\n\n") else "\n" if head.endswith("\n") else "\n\n"
    return f"{head}{gap}{' ' * dash}- {body.lstrip(' ')}{tail}"


def _in_json(text: str, entry: dict[str, Any]) -> str:
    # JSON is YAML, but for its tabs. Spaces in their place keep every position.
    return _in_brackets(text, _entries(text.replace("\t", " ")), entry)


def _in_brackets(text: str, entries: yaml.SequenceNode, entry: dict[str, Any]) -> str:
    last = entries.value[-1]
    item = textwrap.indent(json.dumps(entry, indent=2, ensure_ascii=False), " " * max(last.start_mark.column, 1))
    return f"{text[: last.end_mark.index]},\n{item}{text[last.end_mark.index :]}"


def _entries(text: str) -> yaml.SequenceNode:
    try:
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise SdpMetaError(f"The end of its entries cannot be found: {error}") from error
    if isinstance(node, yaml.MappingNode):
        node = next((value for key, value in node.value if key.value == "flows"), None)
    if not isinstance(node, yaml.SequenceNode) or not node.value:
        raise SdpMetaError("It has no list of entries to add to. Write its entry as an item of a list.")
    return node
