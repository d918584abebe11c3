"""Time per iteration on the `threads` back end, against `openmp`."""

import os
from types import ModuleType

import table
from worker import measure
from workloads import LARGE

from sections.iteration import iteration_ms


def backend_ms(peer: ModuleType, problem: str, backend: str) -> float:
    os.environ["PYKERNELS_BACKEND"] = backend
    return iteration_ms(peer, problem)


def report(problems: list[str] | None) -> None:
    headings = "problem", "threads", "openmp", "threads / openmp"
    table.start("One iteration on each threaded back end, in ms", *headings)
    for problem in problems or LARGE:
        threads = measure("pykernels", backend_ms, problem, "threads")
        openmp = measure("pykernels", backend_ms, problem, "openmp")
        # Each time is a difference, which a busy machine can turn negative.
        sound = min(threads, openmp) > 0
        table.row(problem, threads, openmp, table.ratio(threads / openmp) if sound else "too noisy")
