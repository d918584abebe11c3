"""A dense system from a Gaussian process, against LAPACK's Cholesky as SciPy calls it."""

from types import ModuleType

import numpy as np
import table
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from timing import best_seconds
from worker import measure

METHODS = "lapack", "auto", "cholesky", "pk.Cholesky"


def seconds(pk: ModuleType, n: int, noise: float, method: str) -> float:
    rng = np.random.default_rng(0)
    points, b = rng.random((n, 3)), rng.standard_normal(n)
    A = np.exp(-cdist(points, points, "sqeuclidean") / 0.08) + noise * np.eye(n)
    if method == "lapack":
        return best_seconds(lambda: cho_solve(cho_factor(A), b), repeat=2)
    if method == "pk.Cholesky":
        return best_seconds(lambda: pk.factor(A, method)()(b), repeat=2)
    return best_seconds(pk.solver(A, b, method, None), repeat=2)


def report(problems: list[str] | None) -> None:
    n = 500 if problems else 6000
    table.start(f"A Gaussian process of {n:,} points, in s", "noise", *METHODS, "auto / lapack")
    for noise in (1e-2, 1e-4):
        times = [measure("pykernels", seconds, n, noise, method) for method in METHODS]
        table.row(f"{noise:g}", *times, table.ratio(times[1] / times[0]))
