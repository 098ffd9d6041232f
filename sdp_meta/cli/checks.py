"""What `validate` and `plan` share. They hand on only what was typed, and the library reads the project's settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from sdp_meta.checking.flags import ChoiceOfFilesError, Flags
from sdp_meta.cli import options

AS_TYPED: dict[str, Any] = {"default_map": {}}


@contextmanager
def typed_flags(parsed: Mapping[str, Any]) -> Iterator[Flags]:
    values = {**parsed, "mounts": parsed["mounts"].folders}
    try:
        yield Flags(**{name: value for name, value in values.items() if options.is_typed(name)})
    except ChoiceOfFilesError as error:
        raise click.UsageError(str(error)) from error
