"""What each tool answers, for the project in the current folder. These run in a worker, and so may the user's code."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sdp_meta.agents.bounds import Answer
from sdp_meta.agents.confinement import Confinement
from sdp_meta.checking.flags import Flags
from sdp_meta.checking.planning import plan_project
from sdp_meta.checking.validating import validate_project
from sdp_meta.errors import SdpMetaError, listed
from sdp_meta.files.mounts import Mounts, is_remote
from sdp_meta.impact.tracing import trace
from sdp_meta.local import Warehouse
from sdp_meta.local.installation import spark_home
from sdp_meta.local.reading import json_rows, opened
from sdp_meta.operations.health import health_of
from sdp_meta.operations.warehouse_records import WarehouseRecords
from sdp_meta.plan import Naming
from sdp_meta.runner import RunRequest
from sdp_meta.runner.definition import described_plan
from sdp_meta.spec.project import NAME_THE_FILES, project_settings
from sdp_meta.validation.loading import load_plan

if TYPE_CHECKING:
    from sdp_meta.testing.pipeline import LocalPipeline
    from sdp_meta.testing.scenarios import Scenario


class ProjectAnswers:
    """A method for each tool. `given` is any of `files`, `env`, `target` and `variables`."""

    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement

    def validate(self, *, strict: bool, **given: Any) -> Answer:
        return validate_project(self._flags(given), strict=strict).as_data()

    def plan(self, *, against: str, groups: Sequence[str], **given: Any) -> Answer:
        self._confinement.checked(against)  # It may be a folder. The name of a revision leads nowhere.
        warnings: list[str] = []
        changes = plan_project(self._flags(given), against, warn=warnings.append, groups=groups).as_data()
        return changes | ({"warnings": warnings} if warnings else {})

    def lineage(self, *, column: str, downstream: bool, **given: Any) -> Answer:
        flags = self._with_files(given)
        read, naming = Mounts(flags.mounts).read_bytes, Naming(**flags.place)
        plan = load_plan(flags.files, env=flags.env, variables=flags.variables, read=read, naming=naming).require()
        return trace(plan, column, downstream=downstream).as_data()

    def status(self, *, groups: Sequence[str], **given: Any) -> Answer:
        request = self._request(self._with_files(given), groups)
        plan = described_plan(request)
        with _warehouse_of(request) as warehouse:
            tables = health_of(plan, WarehouseRecords(warehouse), now=datetime.now(timezone.utc))
        return {"healthy": all(table.healthy for table in tables), "tables": [table.as_data() for table in tables]}

    def query(self, *, sql: str, limit: int, member_of: Sequence[str] | None, target: str | None) -> Answer:
        request = self._request(Flags(target=target).settled(Path.cwd()))
        with _warehouse_of(request) as warehouse, warehouse.as_member_of(member_of):
            from sdp_meta.local.session.read_only import read_only_query

            frame = read_only_query(warehouse.spark, sql, check_path=self._confinement.checked)
            if repeated := sorted({name for name in frame.columns if frame.columns.count(name) > 1}):
                raise SdpMetaError(f"Several columns are called {listed(repeated)}. Give each a name of its own.")
            rows = [json.loads(text, parse_float=_number) for text in json_rows(frame, limit + 1)]
            columns = [{"name": name, "type": kind} for name, kind in frame.dtypes]
        return {"columns": columns, "rows": rows[:limit], "over_limit": len(rows) > limit}

    def run_scenario(self, *, file: str) -> Answer:
        if not self._confinement.checked(file).is_file():
            raise SdpMetaError(f"There is no file {file}. Name a *.scenario.yml, from the project's folder.")
        spark_home()  # It explains a missing pyspark, which the import would not.
        from sdp_meta.testing.scenarios import run_scenario

        try:
            run_scenario(Path(file).absolute(), self._pipeline)
        except (AssertionError, SdpMetaError) as error:
            return {"passed": False, "failure": str(error).splitlines()}
        return {"passed": True, "failure": []}

    def _pipeline(self, _: "Scenario", /, **settings: Any) -> "LocalPipeline":
        """Spark reads and writes in a scenario's mounts, and Python imports from its root."""
        from sdp_meta.testing.pipeline import LocalPipeline

        for folder in filter(None, (*settings["mounts"].values(), settings["root_path"], settings["migrations_dir"])):
            self._confinement.checked(folder)
        self._check_files(settings["files"])
        return LocalPipeline(**settings)

    def _flags(self, given: Mapping[str, Any]) -> Flags:
        flags = Flags(**given)
        self._check_files(flags.files or project_settings(Path.cwd()).get("files", ()))
        return flags

    def _check_files(self, files: Sequence[str | Path]) -> None:
        """A remote path is checked when it is opened, at the folder of its mount."""
        for file in files:
            if not is_remote(str(file)):
                self._confinement.checked(file)

    def _with_files(self, given: Mapping[str, Any]) -> Flags:
        if not (flags := self._flags(given).settled(Path.cwd())).files:
            raise SdpMetaError(NAME_THE_FILES)
        return flags

    def _request(self, flags: Flags, groups: Sequence[str] = ()) -> RunRequest:
        return RunRequest(
            files=flags.files,
            warehouse=self._confinement.checked(flags.warehouse or "warehouse"),
            env=flags.env,
            variables=flags.variables,
            mounts=Mounts(flags.mounts),
            groups=groups,
            **flags.place,
        )


def _warehouse_of(request: RunRequest) -> Warehouse:
    if not request.warehouse.is_dir():
        raise SdpMetaError(
            f"There is no warehouse in {request.warehouse} yet. `sdp-meta run` makes it; if it is elsewhere, set "
            "`warehouse` under [tool.sdp-meta]."
        )
    return opened(request.warehouse, catalog=request.catalog, schema=request.schema, mounts=request.mounts)


def _number(text: str) -> float | str:
    """A decimal with more digits than a float holds stays text, so that none is lost."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else text
