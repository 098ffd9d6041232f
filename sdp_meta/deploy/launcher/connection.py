"""A workspace client, and its errors in the user's terms."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from databricks.sdk import WorkspaceClient
from databricks.sdk.config import Config
from databricks.sdk.errors import NotFound

from sdp_meta.deploy.launcher.definition import LaunchError

T = TypeVar("T")

# The SDK's own default retries a mistyped host for five minutes, in silence.
_RETRY_SECONDS = 60
_SIGN_IN = "Run `databricks auth login` and pass --profile, or set DATABRICKS_HOST and DATABRICKS_TOKEN."


@dataclass(frozen=True)
class Connection:
    client: WorkspaceClient
    user: str

    def link(self, path: str) -> str:
        return f"{self.client.config.host}/{path}"

    def own_job(self, name: str) -> int | None:
        """Names are not unique, and another user's job is never ours to change."""
        jobs = self.client.jobs.list(name=name)
        return next((job.job_id for job in jobs if job.creator_user_name == self.user), None)

    def own_pipeline(self, name: str) -> str | None:
        # In LIKE an underscore matches any character, hence the second comparison.
        similar = self.client.pipelines.list_pipelines(filter=f"name LIKE '{name}'")
        return next(
            (each.pipeline_id for each in similar if (each.name, each.creator_user_name) == (name, self.user)), None
        )


def connect(profile: str | None) -> Connection:
    """With no profile, the SDK looks at the environment and then at the DEFAULT profile."""
    try:
        client = WorkspaceClient(config=Config(profile=profile, retry_timeout_seconds=_RETRY_SECONDS))
        return Connection(client, client.current_user.me().user_name or "")
    except (ValueError, OSError) as error:
        raise LaunchError(f"Could not sign in to a workspace: {_why(error)}\n{_SIGN_IN}") from error


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """The SDK's errors, its timeouts and those of `requests` are all OSErrors."""
    try:
        yield
    except OSError as error:
        raise LaunchError(f"Could not {action}: {_why(error)}") from error


def unless_missing(call: Callable[[str], T], name: str) -> T | None:
    try:
        return call(name)
    except NotFound:
        return None


def _why(error: Exception) -> str:
    """When the SDK gives up retrying, it says only for how long it tried."""
    return f"{error} ({error.__cause__})" if isinstance(error, TimeoutError) and error.__cause__ else str(error)
