"""A launch from end to end: check, build, provision, run, and perhaps remove."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from sdp_meta.deploy.launcher.definition import Launch, LaunchError, Say
from sdp_meta.deploy.wheels import installed_wheel

if TYPE_CHECKING:
    from sdp_meta.deploy.launcher.connection import Connection


def launch(
    definition: Launch,
    *,
    profile: str | None = None,
    cleanup: bool = False,
    timeout_minutes: float = 60,
    say: Say = print,
) -> None:
    """Returns when the job has succeeded. `cleanup` removes the launch afterwards, whatever its result."""
    definition.check()
    connection = _connect(profile, say)
    from sdp_meta.deploy.launcher.removal import remove

    failures = []
    try:
        _deploy_and_run(connection, definition, say, timeout_minutes)
    except LaunchError as error:
        failures.append(error)
    try:
        if cleanup:
            remove(connection, definition, say)
    except LaunchError as error:
        failures.append(error)
    if failures:
        raise LaunchError("\n".join(map(str, failures))) from failures[0]


def clean_up(definition: Launch, *, profile: str | None = None, say: Say = print) -> None:
    """Remove what an earlier launch of this name left."""
    connection = _connect(profile, say)
    from sdp_meta.deploy.launcher.removal import remove

    remove(connection, definition, say)


def _deploy_and_run(connection: "Connection", definition: Launch, say: Say, timeout_minutes: float) -> None:
    from sdp_meta.deploy.launcher.following import run_job
    from sdp_meta.deploy.launcher.provisioning import provision

    with TemporaryDirectory() as scratch:
        deployed = provision(connection, definition, installed_wheel(Path(scratch)), say)
    run_job(connection.client, deployed, say, timeout_minutes=timeout_minutes)
    silver = definition.schemas["silver_schema"]
    say(f"The run succeeded. Tables: {connection.link(f'explore/data/{definition.catalog}/{silver}')}")


def _connect(profile: str | None, say: Say) -> "Connection":
    try:
        from sdp_meta.deploy.launcher.connection import connect
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("databricks"):
            raise
        raise LaunchError("A launch needs the Databricks SDK: pip install 'databricks-sdk>=0.103'") from error
    connection = connect(profile)
    say(f"Signed in to {connection.client.config.host} as {connection.user}")
    return connection
