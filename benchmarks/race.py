"""Which method is fastest, with no time spent on how slow the others are."""

import math
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import NamedTuple, TypeVar

from sections.memory import extra_bytes_of
from timing import slowest
from worker import start_clock

SHORT = 2  # seconds: such a solve gets a second run, if it is near the best
NEAR = 1.3
DELAY = 0.1  # seconds, for a process to check its answer and report

Outcome = TypeVar("Outcome")


class Run(NamedTuple):
    """The first solve of a new process. It takes for ever if it was stopped, or failed."""

    seconds: float = math.inf
    iterations: int = 0
    bytes: float = math.nan
    error: float = math.nan
    method: str = ""
    preconditioner: str = ""

    @property
    def counts(self) -> bool:
        return self.seconds < math.inf

    def __str__(self) -> str:
        return f"{self.seconds:.3g} ({self.iterations})" if self.counts else "-"


Runs = dict[str, Run]
Attempt = Callable[[str, float | None], Run]  # of a method, stopped after so many seconds


def clocked(solve: Callable[[], Outcome]) -> tuple[Outcome, float, float]:
    """In the peer's process: what `solve` returns, its seconds, and its peak of extra bytes."""
    figures = []

    def timed() -> None:
        slowest(0)  # the ranks start together
        start_clock()
        started = perf_counter()
        figures.extend((solve(), slowest(perf_counter() - started)))

    peak = extra_bytes_of(timed)
    return *figures, peak


def race(attempt: Attempt, methods: Iterable[str], first: str, to_beat: float = math.inf) -> Runs:
    """A method is stopped once it can beat neither the best so far nor `to_beat`.

    So `first`, the likeliest winner, saves time and does not change who wins.
    """
    runs = dict.fromkeys(methods, Run())
    for method in sorted(runs, key=lambda method: method != first):
        best = min(to_beat, *(run.seconds for run in runs.values()))
        near = min(SHORT, NEAR * best)
        run = attempt(method, None if best == math.inf else max(best, near) + DELAY)
        if run.seconds < near:
            run = min(run, attempt(method, run.seconds + DELAY))
        runs[method] = run
    return runs


def alone(attempt: Attempt, method: str, to_beat: float = math.inf) -> Run:
    return race(attempt, [method], method, to_beat)[method]


def winner(runs: Runs) -> tuple[str, Run]:
    finished = {method: run for method, run in runs.items() if run.counts}
    return min(finished.items(), key=lambda item: item[1].seconds, default=("none", Run()))
