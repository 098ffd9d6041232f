"""The source of a portable function, and of what it uses. It is read and not imported, since it may import pyspark."""

import ast
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Import(NamedTuple):
    module: str
    name: str | None = None
    alias: str | None = None


@dataclass
class Copies:
    definitions: dict[str, str] = field(default_factory=dict)
    """By name, each after those that it uses."""
    imports: set[Import] = field(default_factory=set)
    _begun: set[str] = field(default_factory=set)

    def add(self, module: str, name: str) -> None:
        definitions, imports = _top_level(module)
        if (origin := imports.get(name)) and origin.module.startswith("sdp_meta."):
            self.add(origin.module, name)
        elif origin:
            self.imports.add(origin)
        elif name in definitions and name not in self._begun:
            self._begun.add(name)
            source, used = definitions[name]
            for each in used:
                self.add(module, each)
            self.definitions[name] = source


@cache
def _top_level(module: str) -> tuple[dict[str, tuple[str, list[str]]], dict[str, Import]]:
    """Each function's and constant's source with the names in it, and where each imported name is from."""
    place = Path(__file__).parents[2].joinpath(*module.split("."))
    file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
    text, definitions, imports = file.read_text(encoding="utf-8"), {}, dict[str, Import]()
    # An `if` holds the imports that only annotations need.
    for node in (each for top in ast.parse(text).body for each in (top.body if isinstance(top, ast.If) else [top])):
        if isinstance(node, ast.ImportFrom):
            imports |= {
                each.asname or each.name: Import(node.module or "", each.name, each.asname) for each in node.names
            }
        elif isinstance(node, ast.Import):
            imports |= {each.name: Import(each.name) for each in node.names}
        elif isinstance(node, ast.FunctionDef | ast.Assign):
            name = node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0])
            used = sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)})
            definitions[name] = ast.get_source_segment(text, node) or "", used
    return definitions, imports
