"""`sdp-meta mcp`."""

from importlib.util import find_spec
from pathlib import Path

import click

from sdp_meta.errors import SdpMetaError

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command("mcp")
@click.argument("project", type=_FOLDER, default=".", metavar="[DIR]")
@click.option("--allow", multiple=True, type=_FOLDER, metavar="DIR", help="Let the tools use this folder too.")
def command(*, project: Path, allow: tuple[Path, ...]) -> None:
    """Serve the project in DIR to a coding agent, over MCP on stdio.

    The tools check, test and read. They stay inside DIR, which is the current folder by default, and never reach a
    workspace. They do run the project's own Python.
    """
    if not (find_spec("mcp") and find_spec("mcp.server.mcpserver")):
        raise SdpMetaError(
            "This needs the MCP SDK, version 2. "
            'Install sdp-meta with its [mcp] extra: pip install ".[mcp]" in its checkout.'
        )
    from sdp_meta.agents.server import ProjectServer

    ProjectServer(project, allow).run("stdio")
