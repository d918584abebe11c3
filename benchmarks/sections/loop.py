"""An iteration of a CG loop written for NumPy, on its arrays and on `Matrix` and `Vector`."""

from types import ModuleType
from typing import Any

import numpy as np
import table
from worker import measure
from workloads import load

from sections.iteration import each_ms


def textbook(A: Any, b: Any, count: int) -> int:
    x, r, p = 0 * b, b.copy(), b.copy()
    rho = np.dot(r, r)
    for made in range(count):
        if np.sqrt(np.sum(r**2)) == 0:
            return made
        q = A.dot(p)
        alpha = rho / np.dot(p, q)
        x = x + alpha * p
        r = r - alpha * q
        rho, previous = np.dot(r, r), rho
        p = r + (rho / previous) * p
    return count


def loop_ms(peer: ModuleType, problem: str) -> float:
    A, b = load(problem)
    if hasattr(peer, "pk"):
        A, b = peer.pk.Matrix(A), peer.pk.Vector(b)
    return each_ms(lambda count: textbook(A, b, count))


def report(problems: list[str] | None) -> None:
    table.start("An iteration of a user's loop, in ms", "problem", "pykernels", "numpy", "speed-up")
    for problem in problems or ("poisson2d-10k", "poisson2d"):
        ours, theirs = (measure(peer, loop_ms, problem) for peer in ("pykernels", "scipy"))
        table.row(problem, ours, theirs, table.ratio(theirs / ours))
