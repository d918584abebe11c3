"""A whole `cg(A, b)` on a SciPy matrix, with the checks and the set-up that a user pays for."""

from types import ModuleType

import table
from timing import best_seconds
from worker import measure
from workloads import LARGE, SMALL, load


def call_ms(peer: ModuleType, problem: str, maxiter: int | None) -> float:
    A, b = load(problem)
    _, info = peer.cg(A, b, maxiter=maxiter)
    if info != (maxiter or 0):
        raise SystemExit(f"{problem} ended with info={info}")
    return 1e3 * best_seconds(lambda: peer.cg(A, b, maxiter=maxiter), repeat=7)


def report(problems: list[str] | None) -> None:
    table.start("A whole call, in ms", "problem", "maxiter", "pykernels", "scipy", "speed-up")
    for problem in problems or SMALL | LARGE:
        maxiter = 5 if problem in LARGE else None
        ours, theirs = (measure(peer, call_ms, problem, maxiter) for peer in ("pykernels", "scipy"))
        table.row(problem, str(maxiter), ours, theirs, table.ratio(theirs / ours))
