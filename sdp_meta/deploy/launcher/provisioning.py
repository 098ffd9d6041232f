"""Put a launch on the workspace. What an earlier launch of the same name left there is used again."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from posixpath import dirname

from databricks.sdk.service.catalog import VolumeType
from databricks.sdk.service.jobs import JobSettings
from databricks.sdk.service.pipelines import PipelineSpec
from databricks.sdk.service.workspace import ImportFormat

from sdp_meta.deploy.launcher.connection import Connection, trying_to, unless_missing
from sdp_meta.deploy.launcher.definition import OWN_COMMENT, VOLUME, Launch, Say
from sdp_meta.deploy.launcher.resources import Settings, job_settings, pipeline_settings


@dataclass(frozen=True)
class Deployed:
    job_id: int
    pipeline_ids: tuple[str, ...]


def provision(connection: Connection, launch: Launch, wheel: Path, say: Say) -> Deployed:
    for schema in launch.schemas.values():
        say(_ensure_schema(connection, launch.catalog, schema))
    say(_ensure_volume(connection, launch))
    wheel_path, user = launch.wheel_path(wheel.name), connection.user
    data = {f"{launch.landing}/{name}": content for name, content in launch.data.items()}
    _upload_to_volume(connection, {wheel_path: wheel.read_bytes()} | data)
    say(f"Uploaded {wheel.name} and the data to {launch.volume_path}")
    _upload_to_workspace(connection, launch.folder(user), launch.workspace_files())
    say(f"Uploaded the metadata to {launch.folder(user)}")
    pipeline_ids = {}
    for group in launch.groups:
        pipeline_ids[group] = _put_pipeline(connection, pipeline_settings(launch, group, user=user, wheel=wheel_path))
        say(f"Pipeline {group}: {connection.link(f'pipelines/{pipeline_ids[group]}')}")
    job_id = _put_job(connection, job_settings(launch, pipeline_ids, user=user, wheel=wheel_path))
    say(f"Job: {connection.link(f'jobs/{job_id}')}")
    return Deployed(job_id, tuple(pipeline_ids.values()))


def _ensure_schema(connection: Connection, catalog: str, schema: str) -> str:
    """It asks first, since the error for a duplicate can be a plain BadRequest."""
    schemas, full_name = connection.client.schemas, f"{catalog}.{schema}"
    with trying_to(f"create the schema {full_name}"):
        if unless_missing(schemas.get, full_name):
            return f"Using the existing schema {full_name}"
        schemas.create(name=schema, catalog_name=catalog, comment=OWN_COMMENT)
    return f"Created the schema {full_name}"


def _ensure_volume(connection: Connection, launch: Launch) -> str:
    volumes, full_name = connection.client.volumes, f"{launch.database}.{VOLUME}"
    with trying_to(f"create the volume {full_name}"):
        if unless_missing(volumes.read, full_name):
            return f"Using the existing volume {full_name}"
        volumes.create(
            catalog_name=launch.catalog,
            schema_name=launch.name,
            name=VOLUME,
            volume_type=VolumeType.MANAGED,
            comment=OWN_COMMENT,
        )
    return f"Created the volume {full_name}"


def _upload_to_volume(connection: Connection, files: dict[str, bytes]) -> None:
    """A file that is there stays as it is: a snapshot with a new time would look like a second delivery."""
    for path, content in files.items():
        with trying_to(f"upload {path}"):
            if not unless_missing(connection.client.files.get_metadata, path):
                connection.client.files.upload(path, BytesIO(content), overwrite=True)


def _upload_to_workspace(connection: Connection, folder: str, files: dict[str, bytes]) -> None:
    workspace = connection.client.workspace
    with trying_to(f"upload to {folder}"):
        for directory in sorted({dirname(f"{folder}/{name}") for name in files}):
            workspace.mkdirs(directory)
        for name, content in files.items():
            # Not `upload`, which the SDK does not retry after a 429. With no format, code would become a notebook.
            text = b64encode(content).decode()
            workspace.import_(f"{folder}/{name}", content=text, format=ImportFormat.AUTO, overwrite=True)


def _put_pipeline(connection: Connection, settings: Settings) -> str:
    pipelines, fields = connection.client.pipelines, PipelineSpec.from_dict(settings).as_shallow_dict()
    with trying_to(f"create the pipeline '{settings['name']}'"):
        if existing := connection.own_pipeline(settings["name"]):
            pipelines.update(existing, **fields)
            return existing
        return pipelines.create(**fields).pipeline_id or ""


def _put_job(connection: Connection, settings: Settings) -> int:
    jobs, typed = connection.client.jobs, JobSettings.from_dict(settings)
    with trying_to(f"create the job '{settings['name']}'"):
        if existing := connection.own_job(settings["name"]):
            jobs.reset(existing, typed)
            return existing
        return jobs.create(**typed.as_shallow_dict()).job_id or 0
