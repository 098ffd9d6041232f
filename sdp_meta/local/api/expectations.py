"""The six expectation decorators. They work above and below the dataset's own decorator."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pyspark.sql import Column

from sdp_meta.local.api.declarations import Expectation, Expression, QueryFunction, Table, View
from sdp_meta.local.results import Action, PipelineError

Decorator = Callable[[QueryFunction], QueryFunction]
_EXPECTATIONS, _DATASET = "_sdp_expectations", "_sdp_dataset"


def expectations(action: Action, constraints: Mapping[str, Expression] | None) -> list[Expectation]:
    if not isinstance(constraints, Mapping | None):
        raise PipelineError(f"Expectations are a dict of names and constraints; got {type(constraints).__name__}.")
    for name, constraint in (constraints or {}).items():
        if not isinstance(constraint, str | Column):
            raise PipelineError(f"The expectation '{name}' must be a SQL string or a Column; got {constraint!r}.")
    return [Expectation(name, constraint, action) for name, constraint in (constraints or {}).items()]


def expectations_on(function: QueryFunction) -> list[Expectation]:
    return list(getattr(function, _EXPECTATIONS, ()))


def declared(function: QueryFunction, dataset: Table | View | None) -> QueryFunction:
    """What a dataset's or a flow's decorator returns."""
    return _marked(function, **{_DATASET: dataset, _EXPECTATIONS: ()})


def refused_on_a_flow() -> PipelineError:
    return PipelineError("An append flow takes no expectations. Give them to create_streaming_table, or to a view.")


def _marked(function: QueryFunction, **marks: Any) -> QueryFunction:
    """A copy, since one function may serve several datasets."""
    copy = functools.wraps(function)(lambda: function())
    vars(copy).update(marks)
    return copy


def _adding(added: Iterable[Expectation]) -> Decorator:
    def decorate(function: QueryFunction) -> QueryFunction:
        if not hasattr(function, _DATASET):
            return _marked(function, **{_EXPECTATIONS: (*added, *expectations_on(function))})
        if (dataset := getattr(function, _DATASET)) is None:
            raise refused_on_a_flow()
        dataset.expectations.extend(added)
        return function

    return decorate


def _one(action: Action) -> Callable[..., Decorator]:
    def expect(
        name: str | None = None,
        inv: Expression | None = None,
        *,
        description: str | None = None,
        constraint: Expression | None = None,
    ) -> Decorator:
        named: dict[Any, Any] = {name or description: constraint if inv is None else inv}
        return _adding(expectations(action, named))

    return expect


def _all(action: Action, build: Callable[..., list[Expectation]] = expectations) -> Callable[..., Decorator]:
    def expect_all(expectations: Mapping[str, Expression]) -> Decorator:
        return _adding(build(action, expectations))

    return expect_all


expect, expect_or_drop, expect_or_fail = _one("warn"), _one("drop"), _one("fail")
expect_all, expect_all_or_drop, expect_all_or_fail = _all("warn"), _all("drop"), _all("fail")
