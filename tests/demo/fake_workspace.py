"""As much of the Databricks REST API as the launcher uses, on loopback, for the real SDK to talk to."""

import json
import re
import threading
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from posixpath import dirname
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.demo.fake_run import FakeRun

USER = "launcher@example.com"
TOKEN = "dummy-token"
EVENTS_PER_PAGE = 2

_ROUTES = []


class Refusal(Exception):
    def __init__(self, status, code, message):
        self.status, self.body = status, {"error_code": code, "message": message}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def route(method, pattern):
    def register(handler):
        _ROUTES.append((method, re.compile(pattern), handler))
        return handler

    return register


def found(things, name):
    if name not in things:
        raise Refusal(404, "RESOURCE_DOES_NOT_EXIST", f"'{name}' does not exist.")
    return things[name]


def add(things, name, thing):
    if name in things:  # Unity Catalog's answer to a duplicate is not always a 409.
        raise Refusal(400, "BAD_REQUEST", f"'{name}' already exists")
    things[name] = thing
    return thing


@dataclass
class FakeWorkspace:
    catalogs: dict = field(default_factory=lambda: {"my_catalog": {}})
    schemas: dict = field(default_factory=dict)
    volumes: dict = field(default_factory=dict)
    volume_files: dict = field(default_factory=dict)
    folders: dict = field(default_factory=dict)
    workspace_files: dict = field(default_factory=dict)
    pipelines: dict = field(default_factory=dict)
    events: dict = field(default_factory=dict)
    """By pipeline, oldest first."""
    jobs: dict = field(default_factory=dict)
    runs: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    script: dict = field(default_factory=dict)
    """How the next run goes: the keyword arguments of FakeRun."""
    refusals: dict = field(default_factory=dict)
    """By method and pattern of the path: what to answer first, one refusal a request."""
    ids: count = field(default_factory=lambda: count(100))
    host: str = ""

    def answer(self, request):
        self.requests.append(request)
        for (method, pattern), queue in self.refusals.items():
            if queue and method == request.method and re.search(pattern, request.path):
                raise queue.pop(0)
        for method, pattern, handler in _ROUTES:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                return handler(self, request, *match.groups()) or {}
        raise Refusal(404, "ENDPOINT_NOT_FOUND", f"No API found for {request.method} {request.path}")

    def sent(self, method, pattern):
        return [request for request in self.requests if request.method == method and re.search(pattern, request.path)]

    @route("GET", "/api/2.0/preview/scim/v2/Me")
    def me(self, request):
        return {"userName": USER}

    @route("GET", "/api/2.1/unity-catalog/(schemas|volumes)/(.+)")
    def get_securable(self, request, kind, name):
        return found(getattr(self, kind), name)

    @route("POST", "/api/2.1/unity-catalog/schemas")
    def create_schema(self, request):
        schema = request.json
        found(self.catalogs, schema["catalog_name"])
        return add(self.schemas, "{catalog_name}.{name}".format(**schema), schema)

    @route("POST", "/api/2.1/unity-catalog/volumes")
    def create_volume(self, request):
        volume = request.json
        found(self.schemas, "{catalog_name}.{schema_name}".format(**volume))
        return add(self.volumes, "{catalog_name}.{schema_name}.{name}".format(**volume), volume)

    @route("DELETE", "/api/2.1/unity-catalog/(schemas|volumes)/(.+)")
    def delete_securable(self, request, kind, name):
        found(getattr(self, kind), name)
        if kind == "schemas" and request.query.get("force") != "true":
            raise Refusal(400, "SCHEMA_NOT_EMPTY", f"'{name}' is not empty.")
        del getattr(self, kind)[name]
        forget(self.volume_files, f"/Volumes/{name.replace('.', '/')}")

    @route("GET", "/api/2.0/fs/endpoints")
    def storage_endpoints(self, request):
        return {}

    @route("HEAD", "/api/2.0/fs/files(/.+)")
    def file_metadata(self, request, path):
        found(self.volume_files, path)

    @route("PUT", "/api/2.0/fs/files(/.+)")
    def put_file(self, request, path):
        found(self.volumes, ".".join(path.split("/")[2:5]))
        self.volume_files[path] = request.body

    @route("POST", "/api/2.0/workspace/mkdirs")
    def make_folder(self, request):
        path = request.json["path"]
        while path != "/":
            self.folders[path] = {"path": path, "object_type": "DIRECTORY"}
            path = dirname(path)

    @route("GET", "/api/2.0/workspace/get-status")
    def get_folder(self, request):
        return found(self.folders, request.query["path"])

    @route("POST", "/api/2.0/workspace/import")
    def import_file(self, request):
        file, path = request.json, request.json["path"]
        found(self.folders, dirname(path))
        if file.get("format") != "AUTO":
            raise Refusal(400, "BAD_REQUEST", f"{path} would become a notebook.")
        if file.get("overwrite"):
            self.workspace_files.pop(path, None)
        add(self.workspace_files, path, b64decode(file["content"]))

    @route("POST", "/api/2.0/workspace/delete")
    def delete_folder(self, request):
        if not request.json.get("recursive"):
            raise Refusal(400, "DIRECTORY_NOT_EMPTY", "The folder is not empty.")
        forget(self.folders, request.json["path"])
        forget(self.workspace_files, request.json["path"])

    @route("GET", "/api/2.0/pipelines")
    def list_pipelines(self, request):
        like = re.escape(re.fullmatch("name LIKE '([^']*)'", request.query["filter"])[1]).replace("_", ".")
        listed = (
            {"pipeline_id": key, "name": each["name"], "creator_user_name": each.get("creator", USER)}
            for key, each in self.pipelines.items()
        )
        return {"statuses": [each for each in listed if re.fullmatch(like, each["name"])]}

    @route("POST", "/api/2.0/pipelines")
    def create_pipeline(self, request):
        add({each["name"]: each for each in self.pipelines.values()}, request.json["name"], None)
        pipeline_id = f"pipeline-{next(self.ids)}"
        self.pipelines[pipeline_id], self.events[pipeline_id] = request.json, []
        return {"pipeline_id": pipeline_id}

    @route("PUT", "/api/2.0/pipelines/([^/]+)")
    def update_pipeline(self, request, pipeline_id):
        found(self.pipelines, pipeline_id)
        self.pipelines[pipeline_id] = request.json

    @route("DELETE", "/api/2.0/pipelines/([^/]+)")
    def delete_pipeline(self, request, pipeline_id):
        del self.pipelines[pipeline_id]

    @route("GET", "/api/2.0/pipelines/([^/]+)/events")
    def list_events(self, request, pipeline_id):
        if "page_token" in request.query and "filter" in request.query:
            raise Refusal(400, "INVALID_PARAMETER_VALUE", "A page token goes with no other field but max_results.")
        events = found(self.events, pipeline_id)
        end = int(request.query.get("page_token", len(events)))
        start = max(end - EVENTS_PER_PAGE, 0)
        return {"events": events[start:end][::-1]} | ({"next_page_token": str(start)} if start else {})

    @route("GET", "/api/2.2/jobs/list")
    def list_jobs(self, request):
        named = {key: job for key, job in self.jobs.items() if job["name"].lower() == request.query["name"].lower()}
        return {"jobs": [{"job_id": key, "creator_user_name": job.get("creator", USER)} for key, job in named.items()]}

    @route("POST", "/api/2.2/jobs/create")
    def create_job(self, request):
        job_id = next(self.ids)
        self.jobs[job_id] = request.json
        return {"job_id": job_id}

    @route("POST", "/api/2.2/jobs/reset")
    def reset_job(self, request):
        found(self.jobs, request.json["job_id"])
        self.jobs[request.json["job_id"]] = request.json["new_settings"]

    @route("POST", "/api/2.2/jobs/delete")
    def delete_job(self, request):
        del self.jobs[request.json["job_id"]]

    @route("POST", "/api/2.2/jobs/run-now")
    def run_now(self, request):
        run_id = next(self.ids) * 100
        self.runs[run_id] = FakeRun(self, run_id, found(self.jobs, request.json["job_id"]), **self.script)
        return {"run_id": run_id}

    @route("GET", "/api/2.2/jobs/runs/get")
    def get_run(self, request):
        return found(self.runs, int(request.query["run_id"])).poll()

    @route("GET", "/api/2.2/jobs/runs/get-output")
    def get_output(self, request):
        outputs = {key: output for run in self.runs.values() for key, output in run.outputs.items()}
        return found(outputs, int(request.query["run_id"]))

    @route("POST", "/api/2.2/jobs/runs/cancel")
    def cancel_run(self, request):
        found(self.runs, request.json["run_id"]).cancelled = True


def forget(things, folder):
    for path in [path for path in things if f"{path}/".startswith(f"{folder}/")]:
        del things[path]


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), body)
        try:
            if url.path.startswith("/api/") and self.headers["Authorization"] != f"Bearer {TOKEN}":
                raise Refusal(401, "UNAUTHENTICATED", "Invalid access token.")
            status, answer = 200, self.server.workspace.answer(request)
        except Refusal as refusal:
            status, answer = refusal.status, refusal.body
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.workspace = FakeWorkspace(host=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server.workspace
        finally:
            server.shutdown()
