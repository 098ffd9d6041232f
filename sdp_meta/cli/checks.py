"""What `validate` and `plan` share. They hand on only what was typed, and the library reads the project's settings."""

import secrets
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from typing import Any

import click

from sdp_meta.checking.annotating import github_commands
from sdp_meta.checking.flags import ChoiceOfFilesError, Flags
from sdp_meta.cli import is_verbose, options
from sdp_meta.errors import is_expected
from sdp_meta.errors.annotations import Annotation
from sdp_meta.errors.diagnostics import findings_of

AS_TYPED: dict[str, Any] = {"default_map": {}}


@contextmanager
def typed_flags(parsed: Mapping[str, Any]) -> Iterator[Flags]:
    values = {**parsed, "mounts": parsed["mounts"].folders}
    try:
        yield Flags(**{name: value for name, value in values.items() if options.is_typed(name)})
    except ChoiceOfFilesError as error:
        raise click.UsageError(str(error)) from error


@contextmanager
def github_log(given: Flags) -> Iterator[list[Annotation]]:
    """What is printed meanwhile is only text to GitHub's runner. The annotations that were added then follow it.

    The runner obeys a command in any line, be it in a quoted value or from a `print` in a transform. It reads stderr
    too, at a pace of its own, so that joins stdout. A failure becomes an annotation, and exits with 1.
    """
    annotations: list[Annotation] = []
    token, has_failed = secrets.token_hex(16), False
    click.echo(f"::stop-commands::{token}")
    try:
        with redirect_stderr(sys.stdout):
            yield annotations
    except ChoiceOfFilesError:
        raise
    except Exception as error:
        findings, has_failed = findings_of(error), True
        has_traceback = is_verbose() or not is_expected(error)
        click.echo(traceback.format_exc() if has_traceback else "\n".join(map(str, findings)))
        annotations += map(Annotation.of, findings)
    finally:
        click.echo(f"::{token}::")
    for line in github_commands(annotations, given):
        click.echo(line)
    if has_failed:
        click.get_current_context().exit(1)
