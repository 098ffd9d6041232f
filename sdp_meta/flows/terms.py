"""What a query or an argument is lowered to: chains of calls, as plain data that needs no Spark.

`evaluating` gives a term its value in a pipeline, and `export` prints it as Python. Neither knows a read or a step.
An argument is a term, a literal, or a list or a dictionary of those. A caller's own function may stand there too,
and can then only be evaluated.
"""

from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from typing import Any


class Term:
    def get(self, name: str, /) -> "Chained":
        return self._then(Access(name))

    def call(self, method: str, /, *values: Any, **named: Any) -> "Chained":
        return self._then(Access(method, list(values), named))

    def __call__(self, /, *values: Any, **named: Any) -> "Chained":
        return self.call("", *values, **named)

    def _then(self, access: "Access") -> "Chained":
        return Chained(self.start, (*self.accesses, access)) if isinstance(self, Chained) else Chained(self, (access,))


@dataclass(frozen=True)
class Access:
    """`.name` if `values` is None, or else `.name(...)`. With no name, it calls what stands before it."""

    name: str
    values: list[Any] | None = None
    named: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Chained(Term):
    start: Term
    accesses: tuple[Access, ...]


@dataclass(frozen=True)
class Provided(Term):
    """The session, or the parameter of the function that the term stands in."""

    name: str


@dataclass(frozen=True)
class Imported(Term):
    module: str
    name: str
    alias: str | None = None


@dataclass(frozen=True)
class Portable(Term):
    """A short function of ours that needs only pyspark and others of its kind. An export gets a copy of its source."""

    name: str
    module: str = "sdp_meta.flows.portable"


@dataclass(frozen=True)
class UserCode(Term):
    """What `package.module:name` names."""

    reference: str
    folder: str | None = field(compare=False)


@dataclass(frozen=True)
class UserTransform(UserCode):
    """A function that takes the rows first, and then these tables by name. In a pipeline, its errors name it."""

    tables: tuple[str, ...] = ()


@dataclass(frozen=True)
class SecretValue(Term):
    """It is fetched where it is used, and goes to Spark and nowhere else."""

    scope: str
    key: str


@dataclass(frozen=True)
class Shared(Term):
    """A value that is worked out once, when the pipeline is declared, since a dataset function may run no action."""

    name: str
    value: Any
    note: str = ""
    """For whoever reads the export. It holds no user's text."""


@dataclass(frozen=True)
class Deferred(Term):
    """A function that gives `body`: of ROWS, or of nothing."""

    name: str
    body: Any
    takes_rows: bool = False


@dataclass(frozen=True)
class Joined(Term):
    """One text, of literals and of shared texts."""

    parts: tuple[str | Shared, ...]


SPARK, ROWS = Provided("spark"), Provided("rows")
F = Imported("pyspark.sql", "functions", "F")
RUNTIME = Imported("sdp_meta.flows", "runtime")


def joined(text: str, pieces: dict[str, Shared]) -> str | Term:
    """The text, with each of these terms wherever its key stands."""
    parts: list[str | Shared] = [text]
    for key, term in pieces.items():
        cut = (part.split(key) if isinstance(part, str) else [part] for part in parts)
        parts = [each for first, *rest in cut for each in (first, *(new for piece in rest for new in (term, piece)))]
    parts = [part for part in parts if part]
    return parts[0] if len(parts) == 1 else Joined(tuple(parts))


def given(**arguments: Any) -> dict[str, Any]:
    """Those that are not unset, empty or false, as literals."""
    return {name: literal(value) for name, value in arguments.items() if value}


def changed_fields(value: Any) -> dict[str, Any]:
    """Those fields of a dataclass that are compared and differ from their defaults, as literals."""
    defaults = {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(value)
        if each.compare
    }
    return {
        name: literal(getattr(value, name)) for name, default in defaults.items() if getattr(value, name) != default
    }


def literal(value: Any) -> Any:
    """With lists for tuples, and a call of its class for an object that a package of ours exports."""
    if isinstance(value, tuple | list):
        return [literal(item) for item in value]
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, Term):
        return Imported(type(value).__module__.rpartition(".")[0], type(value).__name__)(**changed_fields(value))
    return value


def last_name(name: str) -> str:
    """Of a table, to name a term after."""
    return name.rpartition(".")[2]
