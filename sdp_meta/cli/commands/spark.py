"""`sdp-meta spark`."""

from dataclasses import asdict

import click

from sdp_meta.cli import options
from sdp_meta.cli.output import print_json
from sdp_meta.local.resident import control
from sdp_meta.local.resident.control import ResidentStatus
from sdp_meta.local.resident.wire import why_unavailable

_STATES = {
    "stopped": "No resident Spark is running. `sdp-meta spark start` starts one.",
    "starting": "The resident Spark is starting. Until it is warm, commands start their own.",
    "ready": "The resident Spark is ready.",
    "cleaning": "The resident Spark is getting ready for its next use.",
    "busy": "The resident Spark is in use by process {borrower_pid}. Meanwhile, other commands start their own.",
    "hung": "The resident Spark does not answer. `sdp-meta spark stop` ends it.",
}


@click.group("spark")
def command() -> None:
    """Keep one Spark warm, for commands and tests that answer in seconds."""


@command.command()
def start() -> None:
    """Start it and warm it up. It stops by itself after 30 idle minutes."""
    if not why_unavailable() and control.status().state == "stopped":
        click.echo("Starting Spark and warming it up.", err=True)
    _describe(control.start())


@command.command()
@options.output_format
def status(output_format: str) -> None:
    """Say whether it runs, and whether commands from this shell can use it. If not, exit with 1."""
    found = control.status()
    print_json(asdict(found)) if output_format == "json" else _describe(found)
    if found.state in ("stopped", "hung") or found.differences:
        raise click.exceptions.Exit(1)


@command.command()
def stop() -> None:
    """Stop it. A command that is using it fails."""
    click.echo(
        "Stopped the resident Spark." if control.stop() else why_unavailable() or "No resident Spark was running."
    )


def _describe(found: ResidentStatus) -> None:
    click.echo(why_unavailable() or _STATES[found.state].format(borrower_pid=found.borrower_pid))
    if found.heap_bytes:
        click.echo(f"Process {found.pid}, used {found.uses} time(s), with {found.heap_bytes / 2**20:.0f} MB of heap.")
    if found.state == "ready" and found.stops_in_seconds:
        click.echo(f"It stops after {found.stops_in_seconds / 60:.0f} more idle minute(s).")
    if found.differences:
        click.echo(f"Commands from here start their own, since it differs in {', '.join(found.differences)}.")
        click.echo("To give it these settings, run `sdp-meta spark stop`, then `sdp-meta spark start`.")
    elif found.last_refusal:
        click.echo(f"The last process that it turned away started its own, since {found.last_refusal}.")
