"""The tools as an agent sees them. Their docstrings and parameters are all that it knows of them."""

import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from sdp_meta.agents.bounds import Answer, Listing, as_json, bounded, bounded_error
from sdp_meta.agents.keys import described
from sdp_meta.agents.workers import WorkerProcess
from sdp_meta.errors import SdpMetaError, did_you_mean, reason

_INSTRUCTIONS = """\
This project describes Databricks pipelines in onboarding files (YAML or JSON). Look a key up with describe_key before \
you write it, call validate after each edit, run_scenario to test behaviour, and plan before you propose a change to \
what is deployed. Every call reads the files as they are then. Paths start at the project's folder, and defaults come \
from [tool.sdp-meta] in its pyproject.toml. No tool changes the project or reaches a workspace. An answer with the key \
`cut` is not whole: that says what is missing, and how to ask for less."""

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
FilePaths = Annotated[Sequence[Text], Field(description="Files, folders or globs. Default: the project's `files`.")]
Env = Annotated[str | None, Field(description="The environment whose keys apply, such as dev.")]
TargetName = Annotated[
    str | None, Field(description="A target of databricks.yml, for its environment, variables, catalog and schema.")
]
Variables = Annotated[Mapping[str, str] | None, Field(description="Values for {placeholders}, over the project's.")]
Groups = Annotated[Sequence[str], Field(description="Only these values of data_flow_group. Default: all.")]
Seconds = Annotated[float, Field(gt=0, le=3600, description="After this long the call is stopped.")]


def _edges_between_columns(lineage: Answer) -> Answer:
    kept = {column["id"] for column in lineage["columns"]}
    return {"edges": [edge for edge in lineage["edges"] if {edge["from"], edge["to"]} <= kept]}


LISTINGS = {
    "validate": Listing(
        key="diagnostics",
        counted_by="severity",
        priority=lambda finding: ("error", "warning", "note").index(finding["severity"]),
        advice="Errors are kept first. Mend these and call again, or name fewer files or one env.",
    ),
    "plan": Listing(
        key="tables",
        counted_by="verdict",
        priority=lambda table: not table["needs_consent"] or table["acknowledged"],
        advice="Tables that block are kept first. Name fewer groups or files.",
    ),
    "lineage": Listing(
        key="columns",
        dependents=_edges_between_columns,
        advice="Go on from a column that is shown.",
    ),
    "describe_key": Listing(key="keys", advice="Name one key, with the keys that lead to it: block.key."),
    "run_scenario": Listing(key="failure", advice="Mend what is shown, or run the file with pytest."),
    "status": Listing(key="tables", counted_by="state", advice="Trouble is kept first. Name fewer groups."),
    "query": Listing(
        key="rows", advice="Select fewer columns or rows, aggregate, or take a substring of a long value."
    ),
}


class ProjectTools:
    def __init__(self, project: Path, allowed: Sequence[Path]) -> None:
        # Checks never wait for a scenario. And as in the commands, the modules that they import find no Spark.
        self._checks, self._spark = WorkerProcess(project, allowed), WorkerProcess(project, allowed)

    def stop(self) -> None:
        self._checks.stop()
        self._spark.stop()

    async def validate(
        self,
        files: FilePaths = (),
        env: Env = None,
        target: TargetName = None,
        variables: Variables = None,
        strict: Annotated[bool, Field(description="Fail on warnings too.")] = False,
        timeout_seconds: Seconds = 120,
    ) -> Answer:
        """Report every problem in the onboarding files, and in their SQL, contracts, transforms and migrations.

        It checks all environments unless one is named, and starts no Spark: call it after each edit. `passed` is the
        verdict. Each of `diagnostics` has a severity, a code, a message with the way out, a file and a line.
        """
        arguments = _given(files, env, target, variables) | {"strict": strict}
        return await self._checks.call("validate", arguments, seconds=timeout_seconds)

    async def plan(
        self,
        against: Annotated[Text, Field(description="What is deployed: a git revision, such as HEAD, or a folder.")],
        files: FilePaths = (),
        groups: Groups = (),
        env: Env = None,
        target: TargetName = None,
        variables: Variables = None,
        timeout_seconds: Seconds = 120,
    ) -> Answer:
        """Say what deploying the files as they are now would do to each live table. It starts no Spark.

        `ok` is false if a table would replay its source, need a full refresh, or lose data or a protection. That is
        for the user to accept, so tell them. Each of `tables` has a verdict and findings; `procedures` has remedies.
        """
        arguments = _given(files, env, target, variables) | {"against": against, "groups": groups}
        return await self._checks.call("plan", arguments, seconds=timeout_seconds)

    async def lineage(
        self,
        column: Annotated[str, Field(description="TABLE.COLUMN. A short name for the table will do if only one fits.")],
        downstream: Annotated[bool, Field(description="Show where it goes, and whose rows it decides.")] = False,
        files: FilePaths = (),
        env: Env = None,
        target: TargetName = None,
        variables: Variables = None,
        timeout_seconds: Seconds = 120,
    ) -> Answer:
        """Show where a column comes from, down to its source, or what depends on it. It starts no Spark.

        Each of `columns` has its type, SQL, mask, file and line. `edges` join their ids, the way the data flows.
        """
        arguments = _given(files, env, target, variables) | {"column": column, "downstream": downstream}
        return await self._checks.call("lineage", arguments, seconds=timeout_seconds)

    async def describe_key(
        self,
        key: Annotated[
            str,
            Field(
                max_length=300,
                description="Such as bronze_database_dev, sequence_by or silver_cdc_apply_changes.keys. "
                "Leave it out to list the keys of an entry.",
            ),
        ] = "",
    ) -> Answer:
        """Look up a key of an onboarding file: its value, default and meaning, and the keys inside it.

        `L_` stands for bronze_, silver_ or gold_, and `[_{env}]` marks a key that may end in an environment's name.
        A key that does not exist is an error that names the nearest one.
        """
        return {"keys": described(key)}

    async def run_scenario(
        self,
        file: Annotated[Text, Field(description="A scenario file, such as tests/customers.scenario.yml.")],
        timeout_seconds: Seconds = 600,
    ) -> Answer:
        """Run one scenario file on local Spark, as pytest does: land rows, update the pipeline, check its tables.

        It has temporary tables of its own, and runs the project's Python. `passed` is the verdict, and `failure` has
        the lines that say what differs. The first call starts Spark, and may take a minute.
        """
        return await self._spark.call("run_scenario", {"file": file}, seconds=timeout_seconds)

    async def status(
        self,
        files: FilePaths = (),
        groups: Groups = (),
        env: Env = None,
        target: TargetName = None,
        variables: Variables = None,
        timeout_seconds: Seconds = 120,
    ) -> Answer:
        """Show the health of each table in the local warehouse, which `sdp-meta run` fills. Trouble comes first.

        `healthy` is the verdict. Each of `tables` has its state, problems, last update, rows and broken rules.
        """
        arguments = _given(files, env, target, variables) | {"groups": groups}
        return await self._spark.call("status", arguments, seconds=timeout_seconds)

    async def query(
        self,
        sql: Annotated[str, Field(max_length=100_000, description="One query, in Spark SQL.")],
        limit: Annotated[int, Field(ge=1, le=1000, description="The most rows to return.")] = 50,
        member_of: Annotated[
            Sequence[str] | None,
            Field(description="Apply masks and row filters as to a user in just these groups. Default: apply none."),
        ] = None,
        target: TargetName = None,
        timeout_seconds: Seconds = 120,
    ) -> Answer:
        """Read the tables of the local warehouse, which `sdp-meta run` fills, with one SELECT. It can change nothing.

        information_schema.tables lists the tables, and event_log is the pipelines' log. `columns` has the types, also
        with LIMIT 0. `over_limit` says that there are more rows. Paths, files and secrets cannot be read.
        """
        arguments = {"sql": sql, "limit": limit, "member_of": member_of, "target": target}
        return await self._spark.call("query", arguments, seconds=timeout_seconds)


def _given(files: Sequence[str], env: str | None, target: str | None, variables: Mapping[str, str] | None) -> Answer:
    return {"files": files, "env": env, "target": target, "variables": variables or {}}


class ProjectServer(MCPServer[None]):
    def __init__(self, project: Path, allowed: Sequence[Path] = ()) -> None:
        tools = ProjectTools(project, allowed)

        @asynccontextmanager
        async def lifespan(_: object) -> AsyncIterator[None]:
            try:
                yield
            finally:
                tools.stop()

        version = metadata.version("sdp-meta")
        super().__init__("sdp-meta", instructions=_INSTRUCTIONS, version=version, lifespan=lifespan, log_level="ERROR")
        reads_only = ToolAnnotations(read_only_hint=True, open_world_hint=False)
        for name, listing in LISTINGS.items():
            tool = getattr(tools, name)
            self.add_tool(_bounding(tool, listing), description=inspect.getdoc(tool), annotations=reads_only)

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The SDK would drop a misspelt argument, and the answer would be to another question."""
        for known in (tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name):
            for unknown in arguments.keys() - known.keys():
                hint = did_you_mean(unknown, known) or f" It takes {', '.join(known)}."
                return _failure(f"{name} has no parameter '{unknown}'.{hint}")
        return await super().call_tool(name, arguments, context)


def _bounding(tool: Callable[..., Awaitable[Answer]], listing: Listing) -> Callable[..., Awaitable[CallToolResult]]:
    @functools.wraps(tool)
    async def result(**arguments: Any) -> CallToolResult:
        try:
            answer = bounded(await tool(**arguments), listing)
        except (SdpMetaError, OSError) as error:
            return _failure(reason(error))
        return CallToolResult(content=[TextContent(type="text", text=as_json(answer))], structured_content=answer)

    return result


def _failure(message: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=bounded_error(message))], is_error=True)
