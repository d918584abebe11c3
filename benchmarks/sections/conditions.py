"""The threaded solve against the serial one, with a busy process beside it."""

import subprocess
import sys
import time
from types import ModuleType

import table
from worker import measure
from workloads import LARGE, load

BACKENDS = ("serial", "openmp", "threads")


def mean_ms(peer: ModuleType, problem: str, backend: str) -> float:
    """The mean and not the best, since the disturbance is the point."""
    A, b = load(problem)
    matrix = peer.pk.Matrix(A, backend=backend)
    peer.cg(matrix, b, maxiter=1)
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 1:
        peer.cg(matrix, b, rtol=0, maxiter=100)
        count += 1
    return 1e3 * elapsed / count


def report(problems: list[str] | None) -> None:
    title = "100 iterations beside a busy process, in ms"
    table.start(title, "problem", *BACKENDS, "slower / serial")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            for problem in problems or ["poisson2d-10k", *LARGE]:
                serial, *teams = (measure("pykernels", mean_ms, problem, b) for b in BACKENDS)
                table.row(problem, serial, *teams, table.ratio(max(teams) / serial))
        finally:
            busy.kill()
