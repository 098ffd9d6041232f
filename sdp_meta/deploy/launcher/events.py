"""The events that a pipeline logs during one run of the job."""

from itertools import islice, takewhile

from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import DatabricksError
from databricks.sdk.service.pipelines import EventLevel, PipelineEvent

_PAGE_SIZE = 100
_MOST_PER_POLL = 1000


class PipelineEvents:
    """Make it before the run starts: events that are there by then belong to earlier runs."""

    def __init__(self, client: WorkspaceClient, pipeline_id: str) -> None:
        self._client, self._pipeline_id = client, pipeline_id
        self._newest_id: str | None = None
        self._unseen(limit=1)
        self.errors: list[str] = []
        """Each distinct error so far, oldest first."""

    def news(self) -> list[str]:
        """What is worth telling since the last call, oldest first."""
        try:
            events = self._unseen(limit=_MOST_PER_POLL)[::-1]
        except DatabricksError as error:  # The run goes on, and its result does not depend on these.
            return [f"Could not read the pipeline's events: {error}"]
        errors = [_with_causes(event) for event in events if event.level is EventLevel.ERROR]
        self.errors = list(dict.fromkeys([*self.errors, *errors]))
        return [event.message for event in events if event.message and _is_notable(event)]

    def _unseen(self, *, limit: int) -> list[PipelineEvent]:
        # No server-side filter: the SDK would send it again with a page token, which the API refuses.
        newest_first = self._client.pipelines.list_pipeline_events(self._pipeline_id, max_results=_PAGE_SIZE)
        events = list(islice(takewhile(lambda event: event.id != self._newest_id, newest_first), limit))
        if events:
            self._newest_id = events[0].id
        return events


def _is_notable(event: PipelineEvent) -> bool:
    """The SDK drops an event's details, so only the message says that a flow has ended."""
    if event.level in (EventLevel.WARN, EventLevel.ERROR) or event.event_type == "update_progress":
        return True
    return event.event_type == "flow_progress" and "COMPLETED" in (event.message or "")


def _with_causes(event: PipelineEvent) -> str:
    causes = [each.message for each in (event.error and event.error.exceptions) or []]
    return "\n".join(dict.fromkeys(filter(None, [event.message, *causes])))
