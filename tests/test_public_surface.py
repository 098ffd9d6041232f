"""What users may depend on. A name can join these lists, and none may ever leave."""

from importlib import import_module

import click

from sdp_meta.cli import main
from tests.documented import ROOT

PACKAGES = ("", ".contracts", ".migrations", ".strategies", ".testing", ".variance")


def flags(command, path):
    yield " ".join([*path, *sorted(flag for p in command.params for flag in p.opts if flag.startswith("--"))])
    if isinstance(command, click.Group):
        for name in command.list_commands(context := click.Context(command)):
            yield from flags(command.get_command(context, name), [*path, name])


def surface():
    for module in (import_module(f"sdp_meta{package}") for package in PACKAGES):
        yield " ".join([f"{module.__name__}:", *sorted(name for name in module.__all__ if getattr(module, name))])
    yield from flags(main, ["sdp-meta"])


def test_the_surface_is_the_recorded_one():
    assert list(surface()) == (ROOT / "tests/public_surface.txt").read_text().splitlines()
