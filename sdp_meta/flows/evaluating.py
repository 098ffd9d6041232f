"""The value of a term in a pipeline.

It is first bound: imports are made, users' code is found, and shared values are worked out. What is left can run in a
dataset function, which may have no side effects. It pickles, unless it names the session.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sdp_meta.flows import terms
from sdp_meta.flows.api import FlowError
from sdp_meta.flows.terms import ROWS, SPARK, Access, Chained, Shared, Term
from sdp_meta.plan.user_code import resolved

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class _Known(Term):
    value: Any


@dataclass(frozen=True)
class _BoundFunction:
    body: Any

    def __call__(self, rows: DataFrame | None = None) -> Any:
        return _value(self.body, rows)


class Evaluator:
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark
        self._shared: dict[int, tuple[Shared, Any]] = {}  # By identity. The term is kept so that its id stays its own.

    def know(self, term: Shared, value: Any) -> None:
        self._shared[id(term)] = term, value

    def value(self, term: Any) -> Any:
        return _value(self._bound(term), None)

    def function(self, term: Term) -> Callable[[], DataFrame]:
        bound = self._bound(term)

        def dataset() -> DataFrame:
            return _value(bound, None)

        return dataset

    def _bound(self, term: Any) -> Any:
        match term:
            case list():
                return [self._bound(item) for item in term]
            case dict():
                return {key: self._bound(item) for key, item in term.items()}
            case Chained(terms.Imported() as module, (Access(name, values, named), *rest)) if name:
                # A module does not pickle, and its functions do.
                member = _Known(getattr(self.value(module), name))
                return self._bound(
                    Chained(member, tuple(rest) if values is None else (Access("", values, named), *rest))
                )
            case Chained(start, accesses):
                bound = (Access(each.name, self._bound(each.values), self._bound(each.named)) for each in accesses)
                return Chained(self._bound(start), tuple(bound))
            case terms.SecretValue(scope, key):
                return _Known(_secret)(_Known(self._spark), scope, key)
            case Term() if not isinstance(term, _Known) and term != ROWS:
                return _Known(self._at_once(term))
        return term

    def _at_once(self, term: Term) -> Any:
        match term:
            case Shared():
                if id(term) not in self._shared:
                    self.know(term, self.value(term.value))
                return self._shared[id(term)][1]
            case terms.Deferred():
                return _BoundFunction(self._bound(term.body))
            case terms.Joined():
                return "".join(self.value(list(term.parts)))
            case terms.Imported() | terms.Portable():
                module = import_module(term.module)
                return getattr(module, term.name, None) or import_module(f"{term.module}.{term.name}")
            case terms.UserTransform(reference, folder, tables):
                code = terms.UserCode(reference, folder)
                return self.value(terms.RUNTIME.call("as_transform", code, name=reference, tables=tables))
            case terms.UserCode():
                return resolved(term.reference, term.folder)
        assert term == SPARK, term
        return self._spark


def _value(term: Any, rows: DataFrame | None) -> Any:
    match term:
        case list():
            return [_value(item, rows) for item in term]
        case dict():
            return {key: _value(item, rows) for key, item in term.items()}
        case _Known():
            return term.value
        case terms.Provided():
            return rows
        case Chained():
            value = _value(term.start, rows)
            for access in term.accesses:
                value = getattr(value, access.name) if access.name else value
                if access.values is not None:
                    value = value(*_value(access.values, rows), **_value(access.named, rows))
            return value
    return term


def _secret(spark: SparkSession, scope: str, key: str) -> str:
    try:
        from pyspark.dbutils import DBUtils
    except ImportError:
        raise FlowError(
            f"The secret '{key}' of scope '{scope}' needs dbutils, which open-source Spark lacks."
        ) from None
    return str(DBUtils(spark).secrets.get(scope, key))
