"""Run a scenario: for each step, land, update and check."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sdp_meta.errors import SdpMetaError, did_you_mean
from sdp_meta.local import PipelineError
from sdp_meta.testing.pipeline import LocalPipeline
from sdp_meta.testing.scenario_format import Delivery, Expected, Settings, Step, read_scenario


def run_scenario(file: Path) -> None:
    scenario = read_scenario(file)
    with (
        TemporaryDirectory(prefix="sdp-meta-") as folder,
        _pipeline(scenario.pipeline, file.parent, folder) as pipeline,
    ):
        for number, step in enumerate(scenario.steps, 1):
            try:
                problems = _run_step(pipeline, step, file.parent)
            except SdpMetaError as error:
                problems = [str(error)]
            if problems:
                raise AssertionError("\n".join([f"{file.name}, step {number}:", *problems]))


def _pipeline(settings: Settings, home: Path, folder: str) -> LocalPipeline:
    return LocalPipeline(
        [home / name for name in settings.files],
        folder=folder,
        project=home,
        mounts={prefix: home / name for prefix, name in settings.mounts.items()},
        schema=settings.default_schema,
        migrations_dir=home / settings.migrations_dir if settings.migrations_dir else None,
        **settings.model_dump(include={"env", "variables", "conf", "catalog", "groups", "secrets"}),
    )


def _run_step(pipeline: LocalPipeline, step: Step, home: Path) -> list[str]:
    for source, delivery in step.land.items():
        _land(pipeline, source, delivery, home)
    try:
        update = pipeline.run(**step.run.model_dump(), check=False)
        errors, warnings = update.errors, update.warnings
    except PipelineError as error:
        errors, warnings = [str(error)], []
    if errors and step.expect.failure is None:
        return ["The update failed.", *errors]
    problems = _mentions("failure", step.expect.failure, errors) + _mentions("warning", step.expect.warning, warnings)
    return problems + _table_problems(pipeline, step.expect) + _rule_problems(pipeline, step.expect)


def _land(pipeline: LocalPipeline, source: str, delivery: Delivery, home: Path) -> None:
    if delivery.rows is not None:
        pipeline.land(source, delivery.rows, name=delivery.file)
    elif delivery.copy_of is not None:
        if not (original := home / delivery.copy_of).is_file():
            raise SdpMetaError(f"There is no file {original} to copy.")
        pipeline.land_file(source, delivery.file or original.name, original)
    else:
        pipeline.land_file(source, str(delivery.file), str(delivery.text))


def _mentions(kind: str, wanted: str | None, messages: list[str]) -> list[str]:
    if wanted is None or any(wanted in message for message in messages):
        return []
    return [f"Expected a {kind} that mentions '{wanted}', and got {'these:' if messages else 'none.'}", *messages]


def _table_problems(pipeline: LocalPipeline, expected: Expected) -> list[str]:
    problems = []
    for table, rows in expected.tables.items():
        try:
            pipeline.assert_rows(table, rows)
        except AssertionError as error:
            problems.append(str(error))
    for table, count in expected.counts.items():
        if (found := len(pipeline.rows(table))) != count:
            problems.append(f"{table}: expected {count} rows, got {found}.")
    return problems


def _rule_problems(pipeline: LocalPipeline, expected: Expected) -> list[str]:
    problems = []
    for table, rules in expected.rules.items():
        counts = pipeline.rule_counts(table)
        for name, rule in rules.items():
            wanted = rule.model_dump(exclude_none=True)
            if name not in counts:
                problems.append(
                    f"{table}: the rule '{name}' counted no rows in this update.{did_you_mean(name, counts)}"
                )
            elif not wanted.items() <= counts[name].items():
                problems.append(f"{table}, rule {name}: expected {wanted}, got {counts[name]}.")
    return problems
