"""Store what a statement did to Spark's in-memory catalog, so that it outlives the process.

A script may fail part-way, skip a branch or swallow an error. So its text only says where to look, and Spark's
catalog says what happened.
"""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sdp_meta.local.session.references import Reference, find_references
from sdp_meta.local.session.rewriting import DEFINING_RULES, DROPPING_RULES, is_temporary
from sdp_meta.local.session.routines import Routine
from sdp_meta.local.table_name import Namespace, TableName

if TYPE_CHECKING:
    from sdp_meta.local.session.shim import SessionShim

Placed = tuple[Reference, Namespace]
_TABLE_RULES = ("CreateTableHeader", "ReplaceTableHeader", "CreateTableLike", "DropTable", "RenameTable", "RenameTo")


class CatalogChanges:
    """Made just before the statement runs."""

    def __init__(self, shim: "SessionShim", sql: str, rewritten: str, placed: Sequence[Placed]) -> None:
        self._shim, self._catalog = shim, shim.catalog
        self._sql, self._rewritten, self._placed = sql, rewritten, placed
        self._mentions: dict[tuple[str, TableName], list[Placed]] = defaultdict(list)
        for reference, namespace in placed:
            if reference.rule in DEFINING_RULES + DROPPING_RULES and not is_temporary(sql, reference):
                kind = "function" if reference.kind == "function" else "view"
                self._mentions[kind, namespace.table(reference.parts)].append((reference, namespace))
        self._before = {key: self._catalog.entry(*key) for key in self._mentions}

    def keep(self) -> None:
        for kind, name in self._mentions:
            self._keep_routine(kind, name)
        for position, (reference, namespace) in enumerate(self._placed):
            if reference.rule == "DropNamespace":
                self._forget_if_dropped(namespace.namespace(reference.parts))
            elif reference.rule in _TABLE_RULES and not self._is_path_or_temporary(reference):
                name = namespace.table(reference.parts)
                if reference.rule == "RenameTo":
                    self._move_view(namespace.table(self._placed[position - 1][0].parts), name)
                self._catalog.keep_table(name)

    def _keep_routine(self, kind: str, name: TableName) -> None:
        entry = self._catalog.entry(kind, name)
        query = None if entry is None else self._catalog.query_of(kind, entry)
        definitions = [pair for pair in self._mentions[kind, name] if pair[0].rule in DEFINING_RULES]
        if query is None and not self._is_renamed(name):
            if self._before[kind, name] is not None:  # Otherwise the name meant a temporary view.
                self._shim.routines.remove(kind, name)
        elif definitions and (query is None or not entry.equals(self._before[kind, name])):
            reference, namespace = self._definition_that_ran(definitions, query or "")
            body = self._sql[reference.stop : reference.rule_stop]
            self._shim.routines.put(kind, name, Routine(body, namespace.catalog, namespace.schema))

    def _is_path_or_temporary(self, reference: Reference) -> bool:
        return "/" in reference.parts[-1] or self._shim.is_temporary_view(reference.parts)

    def _is_renamed(self, name: TableName) -> bool:
        return any(ref.rule == "RenameTable" and namespace.table(ref.parts) == name for ref, namespace in self._placed)

    def _definition_that_ran(self, definitions: Sequence[Placed], query: str) -> Placed:
        """The last one that, as it was sent to Spark, ends with the query that Spark now holds."""
        if len(definitions) == 1:
            return definitions[0]
        written = [pair for pair in self._placed if pair[0].rule in DEFINING_RULES]
        sent = [ref for ref in find_references(self._shim.spark, self._rewritten) if ref.rule in DEFINING_RULES]
        ran = [
            pair
            for pair, reference in zip(written, sent, strict=True)
            if pair in definitions and self._rewritten[: reference.rule_stop].endswith(query)
        ]
        return (ran or definitions)[-1]

    def _move_view(self, old: TableName, new: TableName) -> None:
        view = self._shim.routines.get("view", old)
        if view and self._catalog.holds("view", new) and not self._catalog.holds("view", old):
            self._shim.routines.put("view", new, view)
            self._shim.routines.remove("view", old)

    def _forget_if_dropped(self, namespace: Namespace) -> None:
        if not self._catalog.layout.schema(namespace).is_dir():
            shutil.rmtree(self._catalog.layout.definitions(namespace), ignore_errors=True)
