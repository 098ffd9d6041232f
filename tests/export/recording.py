"""A pipeline with no Spark. Everything that Spark, Databricks or run-time help would give notes how it was reached.

Declaring and an export are both run against it, so they compare equal only if they make the same calls throughout.
"""

import ast
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import isfunction
from types import ModuleType, SimpleNamespace
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

from sdp_meta import flows, variance
from sdp_meta.flows import declaring, portable
from sdp_meta.flows.evaluating import Evaluator
from sdp_meta.flows.lowering import lower
from sdp_meta.flows.queries import Queries

API = (
    "temporary_view table materialized_view create_streaming_table append_flow create_auto_cdc_flow create_sink "
    "create_auto_cdc_from_snapshot_flow"
)


class Trace:
    def __init__(self, text):
        self._text = text

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return Trace(f"{self._text}.{name}")

    def __call__(self, *values, **named):
        if self._text == "runtime.as_transform" and isfunction(values[0]):
            return values[0]  # Declaring puts it around every transform, for the sake of its errors.
        return Trace(f"{self._text}({shown(list(values))}, {shown(named)})")

    def __bool__(self):
        return not self._text.endswith(".is_gone")

    def __str__(self):
        return self._text


# These two look at a frame's columns while the pipeline is declared.
LOOKING = {"table_ddl": Trace("table_ddl"), "as_subquery": lambda rows: f"<like {rows}>"}
DBUTILS = SimpleNamespace(secrets=SimpleNamespace(get=lambda scope, key: f"<secret {scope}/{key}>"))


def shown(value):
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Trace):
        return str(value)
    if type(value).__name__ == "_BoundFunction":
        return f"function of {value(Trace('rows'))}"
    if isfunction(value) and value.__module__ == "exported" and value.__code__.co_argcount < 2:
        return f"function of {value(*[Trace('rows')][: value.__code__.co_argcount])}"
    return value.__name__ if callable(value) else repr(value)


@contextmanager
def recording():
    calls, api = [], ModuleType("dlt")

    def declare(function, name=None, **arguments):
        arguments |= {"name": name}
        calls.append(call := [function, {name: shown(value) for name, value in sorted(arguments.items())}])
        return lambda rows: call.extend([getattr(rows, "rules", []), str(rows())])

    def expect(function, rules):
        return lambda rows: vars(rows).setdefault("rules", []).append((function, rules)) or rows

    vars(api).update({name: partial(declare, name) for name in API.split()})
    vars(api).update(
        {name: partial(expect, name) for name in ("expect_all", "expect_all_or_drop", "expect_all_or_fail")}
    )
    modules = {"dlt": api, "pyspark.pipelines": api, "pyspark.dbutils": SimpleNamespace(DBUtils=lambda spark: DBUTILS)}
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(sys.modules, modules))
        stack.enter_context(mock.patch.object(pyspark, "pipelines", api, create=True))
        stack.enter_context(mock.patch.object(pyspark.sql, "functions", Trace("F")))
        stack.enter_context(mock.patch.object(flows, "runtime", Trace("runtime"), create=True))
        stack.enter_context(mock.patch.object(SparkSession, "active", lambda: Trace("spark")))
        stack.enter_context(mock.patch.dict(vars(portable), LOOKING))
        for name in ("differing_rows", "check_summary"):
            stack.enter_context(mock.patch.dict(vars(variance), {name: Trace(name)}))
        yield calls


def declared_calls(plan):
    with recording() as calls:
        api, evaluator = declaring.PipelinesApi.find(), Evaluator(Trace("spark"))
        for call in lower(Queries(plan)):
            declaring._make(call, api, evaluator)
    return sorted(calls, key=str)


def exported_calls(export):
    with recording() as calls:
        for file in export.files:
            module = ast.parse(file.text)
            module.body = [each for each in module.body if getattr(each, "name", None) not in LOOKING]
            exec(compile(module, file.path, "exec"), {"__name__": "exported", **LOOKING})
    return sorted(calls, key=str)
