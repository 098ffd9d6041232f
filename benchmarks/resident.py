"""What a user types in a new project, with the resident Spark and without it, and the resident's memory."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measuring import REPEATS, Figure

USES = 200
# Each use leaves a view, cached rows and a generated class for the keeper to clear away.
USE = """
import sys
from sdp_meta.local import plain_session
spark = plain_session()
spark.range(1000).selectExpr(f"id + {sys.argv[1]} AS id").cache().createGlobalTempView("left_behind")
assert spark.table("global_temp.left_behind").first().id == int(sys.argv[1])
"""
SQL = "SELECT count(*) FROM shop_silver.customers"


class Project:
    """`resident` is the resident's folder, or `off`."""

    def __init__(self, parent: Path, resident: str) -> None:
        self._environment = os.environ | {"SDP_META_RESIDENT": resident}
        self._folder, self._days = parent, itertools.count(10)
        parent.mkdir()
        self.command("init", "shop")
        self._folder = parent / "shop"

    def python(self, *arguments: str) -> tuple[float, str]:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments], cwd=self._folder, env=self._environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return time.perf_counter() - started, done.stdout

    def command(self, *words: str) -> tuple[float, str]:
        return self.python("-m", "sdp_meta", *words)

    def pytest(self) -> tuple[float, object]:
        taken, said = self.python("-m", "pytest", "-q")
        return taken, said.splitlines()[-1].partition(" in ")[0]

    def run(self, *, new_file: bool) -> tuple[float, object]:
        if new_file:
            day = next(self._days)
            rows = f"customer_id,email,tier,changed_at\n{day},a@example.com,plus,2025-02-{day}T08:00:00Z\n"
            (self._folder / f"sample_data/customers/{day}.csv").write_text(rows)
        taken, said = self.command("run")
        return taken, [line.split() for line in said.splitlines() if line.startswith("main.") and "gold" not in line]

    def status(self) -> dict[str, int]:
        while (found := json.loads(self.command("spark", "status", "--format", "json")[1]))["state"] != "ready":
            time.sleep(0.1)
        return found


WORK: dict[str, tuple[Callable[[Project], tuple[float, object]], int]] = {
    "`pytest`, one scenario": (Project.pytest, 4),
    "`run`, nothing new": (partial(Project.run, new_file=False), 6),
    "`sql`": (lambda project: project.command("sql", SQL), 6),
    "`show TABLE`": (lambda project: project.command("show", "customers"), 6),
    "`run`, one new file": (partial(Project.run, new_file=True), 4),
}


def _memory(project: Project) -> str:
    """Each is the median of the samples of a quarter of the uses, the first against the last."""
    before, samples = project.status(), []
    for use in range(1, USES + 1):
        project.python("-c", USE, str(use))
        if use % 10 == 0:
            found = project.status()
            kilobytes = subprocess.check_output(["ps", "-o", "rss=", "-p", f"{found['pid']},{found['jvm_pid']}"])
            samples.append((found["heap_bytes"] / 2**20, sum(map(int, kilobytes.split())) / 2**10))
    assert (found["uses"], found["jvm_pid"]) == (before["uses"] + USES, before["jvm_pid"])
    quarter = len(samples) // 4
    (heap, resident), (last_heap, last_resident) = (
        map(median, zip(*part, strict=True)) for part in (samples[:quarter], samples[-quarter:])
    )
    growth = max(last_heap / heap, last_resident / resident)
    return (
        f"| Resident Spark, memory at the end of {USES} uses | {last_resident:.0f} MB, {last_heap:.0f} MB of heap "
        f"| at their start: {resident:.0f} MB, {heap:.0f} MB | {growth:.2f} of it | at most 1.1 "
        f"| {'met' if growth <= 1.1 else '**missed**'} |"
    )


def resident() -> Iterator[Figure | str]:
    with TemporaryDirectory() as folder:
        cold, warm = Project(Path(folder, "cold"), "off"), Project(Path(folder, "warm"), f"{folder}/state")
        cold.command("run")  # The jars and the class archive are made once per machine.
        warm.command("spark", "start")
        try:
            warm.command("run")
            for name, (work, target) in WORK.items():
                uses = warm.status()["uses"]
                theirs, expected = work(cold)  # Once, for the case's time limit.
                times, results = zip(*(_when_ready(warm, work) for _ in range(REPEATS)), strict=True)
                assert (results, warm.status()["uses"]) == ((expected,) * REPEATS, uses + REPEATS), results
                yield Figure(f"Resident Spark, {name}", median(times), "cold", theirs, at_least=target)
            yield _memory(warm)
        finally:
            warm.command("spark", "stop")


def _when_ready(warm: Project, work: Callable[[Project], tuple[float, object]]) -> tuple[float, object]:
    warm.status()  # The clean-up after a use is over before a person has typed the next command.
    return work(warm)
