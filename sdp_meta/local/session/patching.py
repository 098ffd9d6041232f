"""Wrap pyspark's methods for warehouse sessions only.

pyspark makes new Python sessions, readers and writers all the time (in foreachBatch, in `df.write`), so a subclass
would not be seen. The classes themselves are wrapped, and any other session gets the original method.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from sdp_meta.local.session.shim import SessionShim, shim_of

# A hook gets the call, then the method's own arguments.
Hook = Callable[..., Any]
_SESSION_ATTRIBUTES = ("_spark", "_session", "_sparkSession", "session", "sparkSession")


@dataclass(frozen=True)
class Call:
    shim: SessionShim
    receiver: Any
    original: Callable[..., Any]


def _session_of(receiver: object) -> SparkSession | None:
    if isinstance(receiver, SparkSession):
        return receiver
    attributes = vars(receiver)
    # A RuntimeConfig does not know its session.
    return next((attributes[name] for name in _SESSION_ATTRIBUTES if name in attributes), SparkSession._activeSession)


def wrap(owner: type, methods: str, hook: Hook) -> None:
    """Send calls of the space-separated methods to the hook."""
    for name in methods.split():
        setattr(owner, name, _wrapped(getattr(owner, name), hook))


def _wrapped(original: Callable[..., Any], hook: Hook) -> Callable[..., Any]:
    first_parameter = next(iter(list(inspect.signature(original).parameters)[1:]), None)

    @functools.wraps(original)
    def method(receiver: object, *args: Any, **kwargs: Any) -> Any:
        shim = shim_of(_session_of(receiver))
        if shim is None:
            return original(receiver, *args, **kwargs)
        if not args and first_parameter in kwargs:
            args = (kwargs.pop(first_parameter),)
        with shim.readable_errors():
            return hook(Call(shim, receiver, functools.partial(original, receiver)), *args, **kwargs)

    return method
