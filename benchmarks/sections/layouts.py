"""What the layouts cost to build, and how they serve single precision, dense and larger systems."""

from statistics import geometric_mean
from types import ModuleType

import numpy as np
import table
from systems import load
from timing import best_seconds
from worker import measure, measure_all
from workloads import LARGE

from sections.iteration import each_ms, iteration_ms
from sections.memory import extra_bytes_of


def preparation_ms(peer: ModuleType, problem: str) -> float:
    """All that precedes the first iteration: the copy, the checks, both layouts and the order."""
    A, b = load(problem)
    return 1e3 * best_seconds(lambda: peer.prepare(A, b)(0), repeat=3)


def single_ms(peer: ModuleType, problem: str) -> float:
    A, b = load(problem)
    return each_ms(peer.prepare(A.astype(np.float32), b.astype(np.float32)))


def dense_ms(peer: ModuleType, n: int) -> float:
    """A whole call on a covariance matrix."""
    points = np.arange(n)
    A = np.exp(-np.abs(points[:, None] - points) / 8)
    A[A < 1e-30] = 1e-30  # no subnormal numbers, which some CPUs are slow on
    b = np.random.default_rng(0).standard_normal(n)
    if peer.cg(A, b, rtol=1e-8)[1]:
        raise SystemExit("the dense system did not converge")
    return 1e3 * best_seconds(lambda: peer.cg(A, b, rtol=1e-8), repeat=3)


def cost_of_a_nonzero(peer: ModuleType, side: int) -> list[float]:
    """Nanoseconds an iteration, and bytes."""
    from pykernels.gallery import poisson

    A = poisson((side,) * 3)
    b = np.random.default_rng(0).standard_normal(A.shape[0])
    memory = extra_bytes_of(lambda: peer.cg(A, b, rtol=0, maxiter=40))
    return [1e6 * each_ms(peer.prepare(A, b)) / A.nnz, memory / A.nnz]


def report(problems: list[str] | None) -> None:
    table.start("Preparation, in ms", "problem", "pykernels", "scipy iteration", "in iterations")
    for problem in problems or LARGE:
        ours = measure("pykernels", preparation_ms, problem)
        unit = measure("scipy", iteration_ms, problem)
        table.row(problem, ours, unit, ours / unit)

    table.start("One iteration, in ms", "problem", "float64", "float32", "speed-up")
    gains = []
    for problem in problems or LARGE:
        double, single = (measure("pykernels", job, problem) for job in (iteration_ms, single_ms))
        gains.append(double / single)
        table.row(problem, double, single, table.ratio(gains[-1]))
    table.row("geometric mean", "", "", table.ratio(geometric_mean(np.abs(gains))))

    n = 600 if problems else 6000
    table.start("A whole dense solve, in ms", "n", "pykernels", "scipy", "speed-up")
    ours, theirs = (measure(peer, dense_ms, n) for peer in ("pykernels", "scipy"))
    table.row(str(n), ours, theirs, table.ratio(theirs / ours))

    sides = (30, 45) if problems else (185, 276)  # 3 and 10 times 128^3
    sizes = [f"{side}^3" for side in sides]
    table.start("3-D Poisson, for each nonzero", "cost", *sizes, "growth")
    costs = (measure_all("pykernels", cost_of_a_nonzero, side) for side in sides)
    for label, small, large in zip(("ns an iteration", "bytes"), *costs, strict=True):
        table.row(label, small, large, table.ratio(large / small))
