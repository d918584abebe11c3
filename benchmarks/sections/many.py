"""Many solves: several right-hand sides, new values for a Solver, a batch of small systems."""

from types import ModuleType

import numpy as np
import table
from timing import best_seconds
from worker import measure, measure_all
from workloads import load


def batch_ms(peer: ModuleType, count: int, threads: int | None) -> float:
    """In one call on so many threads; or, with none, in a Python loop."""
    A, _ = load("poisson2d-100")
    matrices = [A * (1 + k / count) for k in range(count)]
    rhs = list(np.random.default_rng(0).standard_normal((count, A.shape[0])))
    if threads is None:
        return 1e3 * best_seconds(lambda: list(map(peer.cg, matrices, rhs)), repeat=1)
    peer.pk.set_threads(threads)
    return 1e3 * best_seconds(lambda: peer.pk.cg_batch(matrices, rhs), repeat=7)


def columns_ms(peer: ModuleType, problem: str, M: str) -> list[float]:
    """Eight solves to 1e-8 on one Solver: in turn, and in one call."""
    A, _ = load(problem)
    solver, rhs = peer.pk.Solver(A, M), np.random.default_rng(0).standard_normal((8, A.shape[0]))
    B = np.ascontiguousarray(rhs.T)
    zero = np.zeros(A.shape[0])  # or the solver would remember each answer
    calls = lambda: [solver.solve(b, zero) for b in rhs], lambda: solver.solve(B)
    return [1e3 * best_seconds(call, repeat=1) for call in calls]


def update_ms(peer: ModuleType, problem: str) -> list[float]:
    A, _ = load(problem)
    solver, new = peer.pk.Solver(A, "amg"), 2 * A
    calls = lambda: peer.pk.Solver(new, "amg"), lambda: solver.update(new)
    return [1e3 * best_seconds(call, repeat=2) for call in calls]


def sequence_iterations(peer: ModuleType, M: str) -> list[int]:
    """Of 50 solves for a source that circles over a grid: from zero, and as a Solver likes."""
    A, _ = load("poisson2d-10k")
    x, y = np.indices((100, 100)).reshape(2, -1) / 100
    centres = 0.5 + 0.5j + 0.25 * np.exp(2j * np.pi * np.arange(50) / 200)
    loads = [np.exp(-((abs(x + 1j * y - centre) / 0.2) ** 2)) for centre in centres]
    solver = peer.pk.Solver(A, M)
    return [sum(solver.solve(b, x0).iterations for b in loads) for x0 in (0 * x, None)]


def report(problems: list[str] | None) -> None:
    table.start("8 right-hand sides, in ms", "problem", "M", "in turn", "together", "speed-up")
    for problem in problems or ["tetrahedra", "elasticity"]:
        for M in ("jacobi", "amg"):
            in_turn, together = measure_all("pykernels", columns_ms, problem, M)
            table.row(problem, M, in_turn, together, table.ratio(in_turn / together))

    count = 100 if problems else 10_000
    loop = measure("scipy", batch_ms, count, None)
    one, two = (measure("pykernels", batch_ms, count, threads) for threads in (1, 2))
    headings = "against", "its time", "2 threads", "speed-up"
    table.start(f"{count:,} systems of 100 unknowns, in ms", *headings)
    table.row("scipy in a loop", loop, two, table.ratio(loop / two))
    table.row("1 thread", one, two, table.ratio(one / two))

    table.start("A Solver with multigrid, in ms", "problem", "fresh", "update", "update / fresh")
    for problem in problems or ["diffusion3d"]:
        fresh, update = measure_all("pykernels", update_ms, problem)
        table.row(problem, fresh, update, table.ratio(update / fresh))

    table.start("A smooth sequence of loads, in iterations", "M", "from zero", "projected", "share")
    for M in ("jacobi", "amg"):
        cold, projected = measure_all("pykernels", sequence_iterations, M)
        table.row(M, cold, projected, table.ratio(projected / cold))
