"""A run of a job on the fake workspace. Each poll moves it on: a task starts at one, and ends at the next."""

SUCCESS = {"life_cycle_state": "TERMINATED", "result_state": "SUCCESS"}
FAILED = {"life_cycle_state": "TERMINATED", "result_state": "FAILED", "state_message": "Workload failed."}
UPSTREAM_FAILED = {"life_cycle_state": "SKIPPED", "result_state": "UPSTREAM_FAILED"}


class FakeRun:
    def __init__(self, workspace, run_id, job, *, fails=None, error=None, state=FAILED, events=(), hangs=False):
        """The task `fails` ends in `state`, with `error` as its output. Each pipeline logs `events` as it ends."""
        self.workspace, self.run_id, self.cancelled, self.outputs = workspace, run_id, False, {}
        self.fails, self.error, self.failed_state, self.events, self.hangs = fails, error, state, events, hangs
        self.tasks = [
            {**task, "run_id": run_id + number, "state": {"life_cycle_state": "BLOCKED"}}
            for number, task in enumerate(job["tasks"], start=1)
        ]
        self.states = self._states()

    def poll(self):
        state = next(self.states)
        url = f"{self.workspace.host}/runs/{self.run_id}"
        return {"run_id": self.run_id, "run_page_url": url, "state": state, "tasks": self.tasks}

    def _states(self):
        running, result = {"life_cycle_state": "RUNNING"}, SUCCESS
        yield {"life_cycle_state": "QUEUED"}
        for task in self.tasks:
            if result is not SUCCESS:
                task["state"] = UPSTREAM_FAILED
                continue
            task["state"] = running
            yield running
            while self.hangs:
                yield running
            self._end(task)
            if task["state"] is not SUCCESS:
                result = task["state"] | {"state_message": f"Task {task['task_key']} failed."}
        while True:
            yield result

    def _end(self, task):
        task["state"] = self.failed_state if task["task_key"] == self.fails else SUCCESS
        if task["task_key"] == self.fails and self.error:
            self.outputs[task["run_id"]] = {"error": self.error}
        if pipeline := task.get("pipeline_task"):
            log = self.workspace.events[pipeline["pipeline_id"]]
            log += [{"id": f"event-{next(self.workspace.ids)}", **event} for event in self.events]
