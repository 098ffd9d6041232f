"""Take a launch off the workspace, and nothing that the launcher did not create."""

from collections.abc import Callable
from functools import partial

from sdp_meta.deploy.launcher.connection import Connection, trying_to, unless_missing
from sdp_meta.deploy.launcher.definition import OWN_COMMENT, VOLUME, Launch, LaunchError, Say

_DELETED, _ABSENT, _NOT_OURS = "Deleted {}", "", "Kept {}, which the launcher did not create"


def remove(connection: Connection, launch: Launch, say: Say) -> None:
    """A step that fails does not stop the others."""
    failures, found_any = [], False
    for what, step in _steps(connection, launch).items():
        try:
            with trying_to(f"delete {what}"):
                outcome = step()
        except LaunchError as error:
            failures.append(str(error))
            continue
        if outcome != _ABSENT:
            found_any = True
            say(outcome.format(what))
    if failures:
        raise LaunchError("\n".join(failures))
    if not found_any:
        say(f"There is nothing of {launch.database} to delete")


def _steps(connection: Connection, launch: Launch) -> dict[str, Callable[[], str]]:
    """Users of a thing go before it."""
    pipelines = [launch.pipeline_name(group) for group in launch.groups]
    schemas = [f"{launch.catalog}.{schema}" for schema in launch.schemas.values()]
    folder, volume = launch.folder(connection.user), f"{launch.database}.{VOLUME}"
    return {
        f"the job {launch.database}": partial(_job, connection, launch.database),
        **{f"the pipeline {name}": partial(_pipeline, connection, name) for name in pipelines},
        f"the folder {folder}": partial(_folder, connection, folder),
        f"the volume {volume}": partial(_volume, connection, volume),
        **{f"the schema {name}": partial(_schema, connection, name) for name in schemas},
    }


def _job(connection: Connection, name: str) -> str:
    if (job_id := connection.own_job(name)) is None:
        return _ABSENT
    connection.client.jobs.delete(job_id)
    return _DELETED


def _pipeline(connection: Connection, name: str) -> str:
    if (pipeline_id := connection.own_pipeline(name)) is None:
        return _ABSENT
    # Stated, because Databricks has changed whether the tables go too by default.
    connection.client.pipelines.delete(pipeline_id, cascade=True)
    return _DELETED


def _folder(connection: Connection, path: str) -> str:
    if unless_missing(connection.client.workspace.get_status, path) is None:
        return _ABSENT
    connection.client.workspace.delete(path, recursive=True)
    return _DELETED


def _volume(connection: Connection, name: str) -> str:
    if (volume := unless_missing(connection.client.volumes.read, name)) is None:
        return _ABSENT
    if volume.comment != OWN_COMMENT:
        return _NOT_OURS
    connection.client.volumes.delete(name)
    return _DELETED


def _schema(connection: Connection, name: str) -> str:
    if (schema := unless_missing(connection.client.schemas.get, name)) is None:
        return _ABSENT
    if schema.comment != OWN_COMMENT:
        return _NOT_OURS
    connection.client.schemas.delete(name, force=True)
    return _DELETED
