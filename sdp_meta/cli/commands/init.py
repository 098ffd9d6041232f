"""`sdp-meta init`"""

import shlex
from pathlib import Path

import click

from sdp_meta.authoring.scaffold import FOR_TOOLS, create_project


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--name", help="Of the bundle, the Python package and the schemas. By default, the folder's.")
@click.option("--catalog", default="main", show_default=True, help="The catalog to deploy into.")
def command(folder: Path, name: str | None, catalog: str) -> None:
    """Make a working project: a bundle, a feed with sample data and a gold table, a migration, a test and CI."""
    written = create_project(folder, name=name, catalog=catalog)
    for file in written:
        click.echo(f"Wrote {file}")
    for file in (folder / each for each in FOR_TOOLS if folder / each not in written):
        click.echo(f"Left out {file}: a file of yours is there. To see ours, run `sdp-meta init` on an empty folder.")
    steps = [f"cd {shlex.quote(str(folder))}", "pip install -r requirements-dev.txt"]
    click.echo("\n  ".join(["\nNext:", *steps, "sdp-meta validate", "sdp-meta run", "pytest"]))
