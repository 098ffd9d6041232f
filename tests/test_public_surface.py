"""What users may depend on. A name or a parameter can join the record, and none may ever leave.

To record anew: `python -m tests.test_public_surface > tests/public_surface.txt`
"""

import inspect
from dataclasses import fields, is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

import click

from sdp_meta.cli import main

COMPAT = (".compat", ".compat.dataflow_pipeline", ".compat.dataflow_spec", ".compat.onboard_dataflowspec")
MODULES = ("", *COMPAT, ".contracts", ".flows.runtime", ".migrations", ".strategies", ".testing", ".variance")
OPERATORS = {
    f"__{name}__" for name in ("call", "enter", "getitem", "iter", "len", "lshift", "rshift", "rlshift", "rrshift")
}


class Shown(str):
    __repr__ = str.__str__


def signature(function, factories=()):
    """Names, kinds and defaults. Annotations and addresses differ between Pythons, so they are left out."""

    def plain(parameter):
        default = factories[parameter.name]() if parameter.name in factories else parameter.default
        if inspect.isroutine(default):
            default = Shown(default.__name__)
        elif is_dataclass(default) and default == type(default)():
            default = Shown(f"{type(default).__name__}()")
        return parameter.replace(annotation=parameter.empty, default=default)

    return str(inspect.Signature([plain(each) for each in inspect.signature(function).parameters.values()]))


def is_ours(kind):
    return kind.__module__.startswith("sdp_meta")


def class_lines(name, kind):
    """Its constructor, and the methods and properties that it has from this package."""
    declared = fields(kind) if is_dataclass(kind) else ()
    factories = {field.name: field.default_factory for field in declared if callable(field.default_factory)}
    own = {key: value for base in reversed(kind.__mro__) if is_ours(base) for key, value in vars(base).items()}
    yield name + (signature(kind, factories) if own.keys() & {"__init__", "__new__"} else "")
    for key, member in sorted(own.items()):
        if key.startswith("_") and key not in OPERATORS:
            continue
        if isinstance(member, property | cached_property):
            yield f"{name}.{key}"
        elif inspect.isfunction(member) or isinstance(member, staticmethod | classmethod):
            yield f"{name}.{key}{signature(getattr(kind, key))}"


def module_lines(module, seen):
    yield " ".join([f"{module.__name__}:", *sorted(module.__all__)])
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if isinstance(value, str):
            yield f"  {name} = {value!r}"
        elif value not in seen and (inspect.isclass(value) or inspect.isfunction(value)):
            seen.append(value)
            lines = class_lines(name, value) if inspect.isclass(value) else [name + signature(value)]
            yield from (f"  {line}" for line in lines)


def flags(command, path):
    yield " ".join([*path, *sorted(flag for p in command.params for flag in p.opts if flag.startswith("--"))])
    if isinstance(command, click.Group):
        for name in command.list_commands(context := click.Context(command)):
            yield from flags(command.get_command(context, name), [*path, name])


def surface():
    seen = []
    for module in MODULES:
        yield from module_lines(import_module(f"sdp_meta{module}"), seen)
    yield from flags(main, ["sdp-meta"])


def test_the_surface_is_the_recorded_one():
    assert list(surface()) == Path(__file__).with_name("public_surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
