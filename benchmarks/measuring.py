"""Timing, and the rows that the benchmarks print."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median

REPEATS = int(os.environ.get("BENCH_REPEATS", "3"))


@dataclass(frozen=True)
class Figure:
    """Two times in seconds. The target is a speed-up (`at_least`), or a share of the other time (`at_most`)."""

    work: str
    ours: float
    other: str
    theirs: float
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        share = self.ours / self.theirs
        if self.at_least is not None:
            ratio, target, is_met = f"{1 / share:.1f} times as fast", f"{self.at_least:g}", share * self.at_least <= 1
        else:
            ratio, target = f"{share:.2f} of its time", f"at most {self.at_most:g}" if self.at_most else ""
            is_met = share <= (self.at_most or 0)
        verdict = ("met" if is_met else "**missed**") if target else ""
        return (
            f"| {self.work} | {self.ours:.2f} s | {self.other}: {self.theirs:.2f} s | {ratio} | {target} | {verdict} |"
        )


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(contenders: Mapping[str, Callable[[], tuple[float, object]]]) -> dict[str, float]:
    """The median time of each. They take turns, and each gives its time and a result that must equal the others'."""
    rounds = [{name: contender() for name, contender in contenders.items()} for _ in range(REPEATS)]
    for outcomes in rounds:
        results = {name: result for name, (_, result) in outcomes.items()}
        if len(set(map(repr, results.values()))) > 1:
            raise AssertionError(f"The results differ: {results}")
    return {name: median(outcomes[name][0] for outcomes in rounds) for name in contenders}
