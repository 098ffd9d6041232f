"""Find what "package.module:name" names. This imports, and so runs, the user's code. Not public."""

import sys
import traceback
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from sdp_meta.contracts.errors import ContractError
from sdp_meta.errors import did_you_mean, reason


class MissingDependency(ContractError):
    """The user's module was found, but it imports something that is not installed here, such as pyspark."""


def resolve(reference: str, *, search: Iterable[Path] = ()) -> Any:
    """The object. Folders in `search` join the end of `sys.path` for good, since the code may import more later."""
    module_name, _, attributes = reference.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), *attributes.split(".")]):
        raise ContractError(f"{reference!r} is not a reference: write 'package.module:name'.")
    for folder in search:
        if (entry := str(folder.resolve())) not in sys.path:
            sys.path.append(entry)
    found: Any = _imported(module_name)
    for name in attributes.split("."):
        if not hasattr(found, name):
            public = [each for each in dir(found) if not each.startswith("_")]
            raise ContractError(f"{reference}: {module_name} has no '{name}'.{did_you_mean(name, public)}")
        found = getattr(found, name)
    return found


def _imported(name: str) -> ModuleType:
    invalidate_caches()
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise ContractError(f"There is no module '{error.name}'. Install it, or add it to PYTHONPATH.") from error
        own = (error.name or "").split(".")[0] == name.split(".")[0]
        kind = ContractError if own else MissingDependency
        raise kind(f"Importing {name} failed{_place(error, name)}: there is no module '{error.name}'.") from error
    except (Exception, SystemExit) as error:
        raise ContractError(f"Importing {name} failed{_place(error, name)}: {_why(error)}") from error


def _place(error: BaseException, module: str) -> str:
    """The innermost line of the user's own package."""
    places = [
        f" at {frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").split(".")[0] == module.split(".")[0]
    ]
    return places[-1] if places else ""


def _why(error: BaseException) -> str:
    innermost = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][-1]
    needs_session = isinstance(error, AssertionError) or "SESSION_OR_CONTEXT_NOT_EXISTS" in str(error)
    if needs_session and innermost.f_globals.get("__name__", "").startswith("pyspark."):
        return "it uses Spark as it is imported, when there is no session. Build columns inside the function."
    return reason(error)
