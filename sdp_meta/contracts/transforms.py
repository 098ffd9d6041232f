"""The decorators. A transform stays a plain function, so it pickles, binds and documents as one."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar, overload

from sdp_meta.contracts.errors import ContractError, WiringError
from sdp_meta.contracts.models import UndefinedName, callers_types
from sdp_meta.contracts.signature import Signature, read_signature

P = ParamSpec("P")
R = TypeVar("R")

_MARK = "__sdp_meta_transform__"


@overload
def transform(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def transform(*, side_effect: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def transform(function: Any = None, /, *, side_effect: bool = False) -> Any:
    """Check a function's inputs before every call, and its result after, against their annotations."""
    local_names = callers_types(1)
    if function is None:
        return lambda function: _checked(_Declaration(function, local_names, side_effect))
    return _checked(_Declaration(function, local_names, side_effect))


def side_effect(function: Callable[P, None], /) -> Callable[P, None]:
    """A transform that writes or notifies. It is declared `-> None`, and a pipeline's run can skip it."""
    return _checked(_Declaration(function, callers_types(1), side_effect=True))


def signature_of(function: Any) -> Signature:
    declaration = getattr(function, _MARK, None)
    if not isinstance(declaration, _Declaration):
        raise WiringError(
            f"{getattr(function, '__name__', function)!r} is not a transform: decorate it with @transform."
        )
    signature = declaration.read()
    if inspect.ismethod(function):
        return replace(signature, parameters=dict(list(signature.parameters.items())[1:]))
    return signature


@dataclass
class _Declaration:
    function: Callable[..., Any]
    local_names: dict[str, Any]
    side_effect: bool
    signature: Signature | None = None

    def read(self) -> Signature:
        if self.signature is None:
            self.signature = read_signature(self.function, self.local_names, side_effect=self.side_effect)
            self.local_names = {}
        return self.signature


def _checked(declaration: _Declaration) -> Callable[..., Any]:
    function = declaration.function
    if not inspect.isroutine(function):
        raise ContractError(f"@transform decorates a function, not {function!r}.")
    with suppress(UndefinedName):  # a model further down the module is read at first use
        declaration.read()
    python_signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        signature, bound = declaration.read(), python_signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if (port := parameter.port) and value is not parameter.default:
                bound.arguments[name] = port.admit(value, f"Parameter '{name}' of {signature.name}")
        return _checked_result(function(*bound.args, **bound.kwargs), signature)

    setattr(checked, _MARK, declaration)
    return checked


def _checked_result(result: Any, signature: Signature) -> Any:
    if signature.output:
        return signature.output.admit(result, f"The result of {signature.name}")
    if result is not None:
        raise ContractError(f"{signature.name} returned a {type(result).__name__}, but declares no result.")
    return None
