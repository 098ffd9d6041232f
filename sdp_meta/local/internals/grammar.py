"""Find the names in a user's SQL with Spark's own grammar, so that strings, comments and columns are left alone."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sdp_meta.local.internals.calls import java
from sdp_meta.local.layout import SchemaName
from sdp_meta.local.sql_text import NAME, code_only
from sdp_meta.sql.lexer import tokens
from sdp_meta.sql.literals import literal_value
from sdp_meta.sql.names import as_spark_reads, quote
from sdp_meta.sql.options import options_in

Kind = Literal["table", "schema", "function", "table function", "location", "statement", "json path"]

# The names of Spark's grammar rules, and a few of our own for what has no rule to itself. A function's call is a Call.
READ, STREAM, CALL, RENAME_FROM, RENAME_TO = "TableName", "Stream", "Call", "RenameTable", "RenameTo"
MERGE_SOURCE = "MergeSource"
CREATE_SCHEMA, DROP_SCHEMA = "CreateNamespace", "DropNamespace"
READING_RULES = (READ, "Table", STREAM, "FunctionTableSubqueryArgument")
SECRET_FUNCTIONS = ("secret", "try_secret")
USE_RULES = ("Use", "UseNamespace")
DEFINING_RULES = ("CreateView", "AlterViewQuery", "CreateUserDefinedFunction")
DROPPING_RULES = ("DropView", "DropFunction")
TABLE_ENTRY_RULES = ("CreateTableHeader", "ReplaceTableHeader", "CreateTableLike", "DropTable", RENAME_FROM, RENAME_TO)
CREATING_RULES = ("CreateTableHeader", "ReplaceTableHeader", "DeltaChange")
OVERWRITING_RULES = re.compile(r"InsertOverwrite.*|InsertIntoReplace.*")
INSERTING_RULES = re.compile(r"Insert.*|MergeIntoTable")
DATA_CHANGING_RULES = re.compile(r"Insert.*|SaveAsTable|UpdateTable|DeleteFromTable|MergeIntoTable")
ROW_CHANGING_RULES = re.compile(r"UpdateTable|DeleteFromTable|MergeIntoTable")
TABLE_CHANGING_RULES = re.compile(r"(Add|Drop|Alter|Rename|Set|Unset|Hive|Truncate)(?!View).*|CreateView")

_ASCII_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_EVERY_ELEMENT = re.compile(r"\[\s*\*\s*\]")
_PATH_AFTER_JSON = re.compile(r"""[\]}]['"]:[\w`]""")
_KEEP_A_NAME = ("Cast", "CastByColon", "ParenthesizedExpression")
_SCHEMA_RULE = re.compile(r".*Namespace.*|Use|AnalyzeTables|Show(Tables|TableExtended|Views|Functions)")
_FUNCTION_RULE = re.compile(r".*Function|DescribeFuncName")
_NOT_IN_THE_CATALOG = re.compile(r".*Variable|.*Cursor.*|Call|.*Procedures?")
# Delta's own statements are outside Spark's grammar.
_DELTA_STATEMENT = re.compile(
    rf"\s*(OPTIMIZE|VACUUM|RESTORE|REORG|GENERATE|DESC(RIBE)?\s+(HISTORY|DETAIL)\s|ALTER\s+TABLE\s+{NAME}\s+DROP\s+FEATURE"
    r"|(CREATE|REPLACE)\s.*\sSHALLOW\s+CLONE\s)",
    re.IGNORECASE | re.DOTALL,
)
_DELTA_TABLE = re.compile(
    rf"\b(?:OPTIMIZE|VACUUM|RESTORE|HISTORY|DETAIL|CLONE|TABLE)\s+(?:TABLE\s+|IF\s+NOT\s+EXISTS\s+)?({NAME})", re.I
)
_DELTA_CHANGE = re.compile(r"\s*(RESTORE|ALTER|CREATE|REPLACE)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    kind: Kind
    rule: str
    """The grammar rule that holds the name, such as `DropTable`."""
    parts: tuple[str, ...]
    start: int
    stop: int
    rule_stop: int = 0
    has_alias: bool = False
    options: Mapping[str, str] = field(default_factory=dict, compare=False)
    whole: tuple[int, int] | None = None
    """Of a relation or a JSON path: with the STREAM, the options or the operand that go with it."""
    item_stop: int = 0
    """The end of the selected item, if that has no alias and takes its name from this."""


def find_references(sql: str) -> list[Reference]:
    """Every name of a table, schema or function, and every location. SQL that does not parse has none."""
    code = code_only(sql)
    if _DELTA_STATEMENT.match(code):
        return list(_delta_names(sql, code))
    tree = ParseTree(sql)
    if tree.has_errors:
        return []
    found = [*_without_common_tables(tree, _names(tree)), *_functions(tree), *_locations(tree)]
    if ":" in code:
        found += _json_paths(tree)
    if "IMMEDIATE" in code.upper():
        found += _dynamic_statements(tree)
    return sorted(found, key=lambda reference: reference.start)


def in_their_namespaces(references: Iterable[Reference], start: SchemaName) -> Iterator[tuple[Reference, SchemaName]]:
    """Each reference with the schema that is current where it stands, which a script may change."""
    for reference in references:
        yield reference, start
        if reference.rule in USE_RULES:
            start = start.namespace(reference.parts)


class ParseTree:
    def __init__(self, sql: str) -> None:
        antlr, grammar = java().org.antlr.v4.runtime, java().org.apache.spark.sql.catalyst.parser
        lexer = grammar.SqlBaseLexer(antlr.CharStreams.fromString(_with_sparks_json_paths(sql).translate(_ASCII_UPPER)))
        self._parser = grammar.SqlBaseParser(antlr.CommonTokenStream(lexer))
        self._parser.removeErrorListeners()
        # As in Spark: the quick mode reads nearly everything, and only the exact one can call SQL wrong.
        for mode in (antlr.atn.PredictionMode.SLL, antlr.atn.PredictionMode.LL):
            self._parser.reset()
            self._parser.getInterpreter().setPredictionMode(mode)
            self._root = self._parser.compoundOrSingleStatement()
            self.has_errors = self._parser.getNumberOfSyntaxErrors() > 0
            if not self.has_errors:
                break
        self._find_all = antlr.tree.xpath.XPath.findAll
        self._sql = sql

    def find(self, path: str) -> list[Any]:
        return list(self._find_all(self._root, f"//{path}", self._parser).toArray())

    def span(self, node: Any) -> tuple[int, int]:
        return node.getStart().getStartIndex(), node.getStop().getStopIndex() + 1

    def text(self, node: Any) -> str:
        return self._sql[slice(*self.span(node))]

    def parts(self, node: Any) -> tuple[str, ...]:
        found = list(tokens(self.text(node)))
        words = [token.text for token in found]
        if words[1:2] == ["("] and len(words) == 4 and found[2].kind == "string":  # IDENTIFIER('name')
            return as_spark_reads(literal_value(found[2].text))
        return () if "(" in words else as_spark_reads("".join(words))


def _with_sparks_json_paths(sql: str) -> str:
    """At the same length. Spark has no `[*]`, and takes `'{}':a` for a string and a parameter."""
    for token in tokens(sql) if "':" in sql or '":' in sql else ():
        if token.kind == "string" and _PATH_AFTER_JSON.match(sql, token.stop - 2):
            sql = sql[: token.start] + quote("_" * (len(token.text) - 2)) + sql[token.stop :]
    return _EVERY_ELEMENT.sub(lambda found: found[0].replace("*", "0"), sql)


def rule_of(node: Any) -> str:
    return str(node.getClass().getSimpleName()).removesuffix("Context")


def _delta_names(sql: str, code: str) -> Iterator[Reference]:
    for position, name in enumerate(_DELTA_TABLE.finditer(code)):
        rule = "DeltaChange" if position == 0 and _DELTA_CHANGE.match(code) else "Delta"
        yield Reference("table", rule, as_spark_reads(sql[slice(*name.span(1))]), *name.span(1))


def _names(tree: ParseTree) -> Iterator[Reference]:
    for node in tree.find("identifierReference") + tree.find("statement/multipartIdentifier"):
        parent = node.getParent()
        rule, parts = rule_of(parent), tree.parts(node)
        if rule_of(node) == "MultipartIdentifier":
            if rule != "RenameTable":
                continue
            rule = "RenameTo"
        elif rule == "MergeIntoTable" and not node.equals(parent.identifierReference(0)):
            rule = MERGE_SOURCE
        if parts and not _NOT_IN_THE_CATALOG.fullmatch(rule):
            kind: Kind = "table"
            if _SCHEMA_RULE.fullmatch(rule):
                kind = "schema"
            elif _FUNCTION_RULE.fullmatch(rule):
                kind = "function"
            start, stop = tree.span(node)
            if rule != READ or (end := tree.span(parent)[1]) == stop:
                yield Reference(kind, rule, parts, start, stop, tree.span(parent)[1], rule != READ)
                continue
            clause = None if parent.temporalClause() else parent.optionsClause()
            whole = start, tree.span(clause)[1] if clause else stop
            yield Reference(kind, rule, parts, start, stop, end, _has_alias(parent), _options(tree, clause), whole)
    for stream in tree.find("streamRelationPrimary/multipartIdentifier"):
        parent = stream.getParent()
        (start, end), stop = tree.span(parent), tree.span(stream)[1]
        if (bracket := parent.RIGHT_PAREN()) is not None:
            stop = bracket.getSymbol().getStopIndex() + 1
        if (clause := parent.optionsClause()) is not None:
            stop = tree.span(clause)[1]
        yield Reference(
            "table", STREAM, tree.parts(stream), start, stop, end, _has_alias(parent), _options(tree, clause)
        )


def _has_alias(relation: Any) -> bool:
    return bool(relation.tableAlias().getChildCount())


def _options(tree: ParseTree, clause: Any) -> dict[str, str]:
    inside_brackets = list(tokens(tree.text(clause)))[2:-1] if clause else []
    return {name.lower(): value for name, value in options_in(inside_brackets).items()}


def _without_common_tables(tree: ParseTree, references: Iterable[Reference]) -> Iterator[Reference]:
    """A WITH name is visible from its own end, or its start if it is recursive, to the end of its query."""
    scopes = []
    for node in tree.find("namedQuery"):
        clause = node.getParent()
        start = tree.span(node)[0 if clause.RECURSIVE() else 1]
        scopes.append((tree.parts(node.getChild(0))[0].lower(), range(start, tree.span(clause.getParent())[1])))
    for reference in references:
        name = quote(*reference.parts).lower() if reference.rule in READING_RULES else None
        if not any(name == quote(common) and reference.start in scope for common, scope in scopes):
            yield reference


def _dynamic_statements(tree: ParseTree) -> Iterator[Reference]:
    for node in tree.find("executeImmediate/expression"):
        yield Reference("statement", "ExecuteImmediate", (tree.text(node),), *tree.span(node))


def _functions(tree: ParseTree) -> Iterator[Reference]:
    for node in tree.find("functionName"):
        if parts := tree.parts(node):
            call, span = node.getParent(), tree.span(node)
            stop = tree.span(call)[1]
            if rule_of(call) == "TableFunctionCall":
                yield Reference("table function", CALL, parts, *span, stop, whole=_with_stream(tree, call))
            else:
                item_stop = _item_stop(tree, call) if parts[-1].lower() in SECRET_FUNCTIONS else 0
                yield Reference("function", CALL, parts, *span, stop, item_stop=item_stop)


def _with_stream(tree: ParseTree, call: Any) -> tuple[int, int] | None:
    """None unless it is read as a stream."""
    parent = call.getParent()
    if rule_of(parent) == "StreamTableValuedFunction":
        return tree.span(parent)[0], parent.RIGHT_PAREN().getSymbol().getStopIndex() + 1
    if rule_of(outer := parent.getParent()) == "StreamTableValuedFunction":
        return tree.span(outer)[0], tree.span(call)[1]
    return None


def _json_paths(tree: ParseTree) -> Iterator[Reference]:
    """The parts are the path as written. `rule_stop` is the end of the operand."""
    for path in tree.find("semiStructuredExtractionPath"):
        node = path.getParent()
        operand_stop, item_stop = tree.span(node.getChild(0))[1], _item_stop(tree, node)
        yield Reference(
            "json path",
            "SemiStructuredExtract",
            (tree.text(path),),
            *tree.span(path),
            operand_stop,
            whole=tree.span(node),
            item_stop=item_stop,
        )


def _item_stop(tree: ParseTree, node: Any) -> int:
    while (parent := node.getParent()).getChildCount() == 1 or rule_of(parent) in _KEEP_A_NAME:
        if rule_of(node := parent) == "NamedExpression":
            return tree.span(node)[1]
    return 0


def _locations(tree: ParseTree) -> Iterator[Reference]:
    for node in tree.find("locationSpec/stringLit"):
        yield Reference("location", "Location", (literal_value(tree.text(node)),), *tree.span(node))


def is_temporary(sql: str, reference: Reference) -> bool:
    """Whether the statement creates a temporary view or function of this name."""
    before = code_only(sql)[: reference.start]
    return re.search(r"\bTEMP(ORARY)?\s+\w+\s+(IF\s+NOT\s+EXISTS\s+)?$", before, re.IGNORECASE) is not None
