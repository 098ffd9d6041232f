"""The calls of one entry as a Python module.

It is printed twice. The first time finds the names that imports and copies take, so that the second can keep clear of
them.
"""

import builtins
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from inspect import isbuiltin
from itertools import count, groupby, pairwise
from typing import Any

from sdp_meta.export.copies import Copies, Import
from sdp_meta.export.layout import INDENT, Bracketed, CallChain, Code, Quoted, statement
from sdp_meta.export.literals import Hole, one_line
from sdp_meta.flows import terms
from sdp_meta.flows.api import FlowError
from sdp_meta.flows.lowering import Call
from sdp_meta.flows.terms import RUNTIME, SPARK, Access, Chained, Deferred, Imported, Shared, Term, last_name
from sdp_meta.plan import Table

_DP = Imported("pyspark", "pipelines", "dp")
_DATA_FRAME = Imported("pyspark.sql", "DataFrame")
_SESSION = Imported("pyspark.sql", "SparkSession").call("active")
_DBUTILS = Imported("pyspark.dbutils", "DBUtils")(SPARK)
_BUILTINS = {name for name, value in vars(builtins).items() if isinstance(value, type) or isbuiltin(value)}
_RESERVED = {*keyword.kwlist, *_BUILTINS, "open", "spark", "dbutils", "rows", "l", "I", "O"}
_LONGEST_NAME = 60
_IMPORT_WIDTH = 88  # That of ruff's defaults. With its last comma, a wrapped import suits any width.


@dataclass(frozen=True)
class PrintedModule:
    text: str
    helpers: tuple[str, ...]
    """The names of sdp_meta's that it calls."""
    user_modules: tuple[str, ...]


def module_of(calls: Sequence[Call], summary: str) -> PrintedModule:
    first = _Printer(set(), [])
    first.text(calls)
    printer = _Printer(first.fixed_names(), first.dictionaries)
    text = f'"""{summary}"""\n\n{printer.text(calls)}'
    return PrintedModule(text, tuple(sorted(printer.helpers)), tuple(sorted({module for module, _ in printer.users})))


class _Printer:
    def __init__(self, taken: set[str], dictionaries: list[Shared]) -> None:
        self._taken, self._shared_rules = taken | _RESERVED, dictionaries
        self._imports: set[Import] = set()
        self._copies, self._names = Copies(), list[tuple[Term, str]]()
        self._session: dict[str, str] = {}
        self._blocks: list[str] = []
        self.dictionaries: list[Shared] = []
        self.helpers: set[str] = set()
        self.users: dict[tuple[str, str], str] = {}

    def fixed_names(self) -> set[str]:
        imported = (each.alias or each.name or each.module for each in self._imports | self._copies.imports)
        return {*imported, *self._copies.definitions}

    def text(self, calls: Sequence[Call]) -> str:
        tables = [last_name(call.dataset.name) for call in calls if isinstance(call.dataset, Table)]
        for call in calls:
            lines = self._declaration(call, tables, INDENT if call.unless else "")
            if call.unless:
                lines = [*statement(self._code(call.unless), "if not "), "", *lines]
                lines[0] += ":"
            self._blocks.append("\n".join(lines))
        users = (Import(module, name, None if alias == name else alias) for (module, name), alias in self.users.items())
        copies = sorted(self._copies.definitions.values(), key=lambda source: source.startswith("def "))
        head = [_import_lines({*self._imports, *self._copies.imports, *users}), "\n".join(self._session.values())]
        blocks = [*filter(None, head), *copies, *self._blocks]
        gaps = ("\n\n\n" if any(map(_is_definition, pair)) else "\n\n" for pair in pairwise(blocks))
        return "".join(block + gap for block, gap in zip(blocks, [*gaps, "\n"], strict=True))

    def _declaration(self, call: Call, tables: Sequence[str], indent: str) -> list[str]:
        function = "temporary_view" if call.function == "view" else call.function
        arguments = {name: self._as_shared(value) for name, value in call.arguments.items()}
        declaration = _DP.call(function, **arguments)
        if call.rows is None:
            return statement(self._code(declaration))
        rules = (_DP.call(name, self._as_shared(each)) for name, each in reversed(call.expectations.items()))
        decorators = [line for each in (declaration, *rules) for line in statement(self._code(each), "@", indent)]
        return [*decorators, *self._function(self._name(_function_name(call, tables)), "", call.rows, indent)]

    def _as_shared(self, value: Any) -> Any:
        """The rules of a table are written once, if its quarantine has the same."""
        same = (
            each for each in self._shared_rules if isinstance(value, dict) and [*each.value.items()] == [*value.items()]
        )
        return next(same, value)

    def _function(self, name: str, parameter: str, body: Any, indent: str = "") -> list[str]:
        returned = statement(self._code(body), "return ", indent + INDENT)
        return [f"{indent}def {name}({parameter}) -> {self._code(_DATA_FRAME)}:", *returned]

    def _code(self, term: Any) -> Code:
        match term:
            case str():
                return Quoted([term])
            case None | bool() | int() | float():
                return repr(term)
            case list():
                return Bracketed("[", [("", self._code(item)) for item in term], "]")
            case dict():
                return Bracketed("{", [(f"{one_line([key])}: ", self._code(item)) for key, item in term.items()], "}")
            case terms.Joined():
                return Quoted([each if isinstance(each, str) else Hole(self._variable(each)) for each in term.parts])
            case terms.SecretValue():
                return self._chain(
                    f"{self._provided('dbutils', _DBUTILS)}.secrets", [Access("get", [term.scope, term.key])]
                )
            case Chained():
                if term.start == RUNTIME:
                    self.helpers.add(term.accesses[0].name)
                return self._chain(self._variable(term.start), term.accesses)
            case Term():
                return self._variable(term)
        raise FlowError(f"{term!r} cannot be written as code.")

    def _chain(self, text: str, accesses: Iterable[Access]) -> Code:
        calls = []
        for access in accesses:
            text += f".{access.name}" if access.name else ""
            if access.values is not None:
                items = [*(("", each) for each in access.values), *((f"{k}=", v) for k, v in access.named.items())]
                calls.append(Bracketed(f"{text}(", [(label, self._code(item)) for label, item in items], ")"))
                text = ""
        return CallChain(calls, text) if calls else text

    def _variable(self, term: Term) -> str:
        """The name of the term's value. Whatever defines that name comes before the statement that is being printed."""
        match term:
            case terms.Provided():
                return self._provided("spark", _SESSION) if term == SPARK else term.name
            case Imported():
                self._imports.add(Import(term.module, term.name, term.alias))
                self.helpers |= {term.name} if term.module.startswith("sdp_meta") and term != RUNTIME else set()
                return term.alias or term.name
            case terms.Portable():
                self._copies.add(term.module, term.name)
                return term.name
            case terms.UserCode():
                return self._imported(term.reference)
            case Shared() | Deferred():
                return next((name for known, name in self._names if known == term), None) or self._defined(term)
        raise FlowError(f"{term!r} cannot be written as code.")

    def _provided(self, name: str, value: Term) -> str:
        if name not in self._session:
            (self._session[name],) = statement(self._code(value), f"{name} = ")
        return name

    def _imported(self, reference: str) -> str:
        module, _, path = reference.partition(":")
        if any(map(keyword.iskeyword, re.split("[.:]", reference))):
            raise FlowError(f"Python cannot import {reference}, since a part of it is a keyword. Rename that part.")
        name, dot, rest = path.partition(".")
        if (module, name) not in self.users:
            self.users[module, name] = self._name(name)
        return self.users[module, name] + dot + rest

    def _defined(self, term: Shared | Deferred) -> str:
        name = self._name(term.name)
        self._names.append((term, name))
        if isinstance(term, Deferred):
            lines = self._function(name, f"rows: {self._code(_DATA_FRAME)}" if term.takes_rows else "", term.body)
        else:
            self.dictionaries += [term] if isinstance(term.value, dict) else []
            lines = [*([f"# {term.note}"] if term.note else []), *statement(self._code(term.value), f"{name} = ")]
        self._blocks.append("\n".join(lines))
        return name

    def _name(self, wanted: str) -> str:
        name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")[-_LONGEST_NAME:].lstrip("_")
        name = name if name[:1].isalpha() else f"data_{name}".rstrip("_")
        options = (f"{name}_{number}" if number > 1 else name for number in count(1))
        self._taken.add(name := next(each for each in options if each not in self._taken))
        return name


def _function_name(call: Call, tables: Sequence[str]) -> str:
    """A view is named after its table, less the catalog, schema and layer that make its name the only one."""
    name = last_name(call.arguments["name"]).lower()
    if isinstance(call.dataset, Table) and call.dataset.role == "quarantine" and tables.count(name) > 1:
        return f"{name}_quarantine"
    own = "|".join(re.sub(r"\W", ".", table) for table in tables)
    return re.sub(rf"^(?:.*?_)?({own})_{call.dataset.entry.layer}_inputview", r"\1_input", name)


def _is_definition(block: str) -> bool:
    return block.startswith(("@", "def ", "if "))


def _import_lines(imports: set[Import]) -> str:
    """Whether sdp_meta and the user's packages count as the project's own depends on where a linter runs."""

    def rank(each: Import) -> tuple[int, str]:
        package = each.module.partition(".")[0]
        return 0 if each.name is None else {"pyspark": 1, "sdp_meta": 2}.get(package, 3), package

    sections = groupby(sorted(imports, key=rank), key=rank)
    texts = (("# isort: split\n" if place > 1 else "") + "\n".join(_from_lines(each)) for (place, _), each in sections)
    return "\n\n".join(texts)


def _from_lines(imports: Iterable[Import]) -> Iterator[str]:
    def order(each: Import) -> tuple[str, bool, bool, str]:
        name = each.name or ""
        return each.module.lower(), not (name.isupper() and len(name) > 1), not name[:1].isupper(), name.lower()

    for (module, alias), members in groupby(sorted(imports, key=order), key=lambda each: (each.module, each.alias)):
        names = [f"{each.name} as {alias}" if alias else each.name for each in members if each.name]
        if not names:
            yield f"import {module}"
        elif len(line := f"from {module} import {', '.join(names)}") <= _IMPORT_WIDTH:
            yield line
        else:
            yield from (f"from {module} import (", *(f"{INDENT}{name}," for name in names), ")")
