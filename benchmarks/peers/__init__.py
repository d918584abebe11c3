"""The libraries that are measured, one a file. A peer defines whichever of these it has:

prepare(A, b)     does the set-up, and returns `iterate(k)`, which runs k unpreconditioned
                  iterations from zero and returns how many it made. This alone adds a column
                  to the iteration table.
solver(A, b, method, modes)
                  returns `solve()`, which sets up the named preconditioner, solves to `RTOL`,
                  and returns the iterations and the recomputed relative residual.
factor(A, method) returns `factorise()`, which returns a direct solver's `solve(b)`.
cg                SciPy's function, or one with its signature.
dot, axpy         `dot(x, y)` and `axpy(alpha, x, y)` on NumPy arrays.
absent()          why the peer cannot run here, or None.
launcher(ranks)   the command that starts the peer's Python, such as
                  `["mpirun", "-n", "2", sys.executable]`. A library that only this Python may
                  load is imported inside the functions.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import numpy as np
from scipy.sparse import csr_array
from workloads import Vector

RTOL = 1e-8


def residual(A: csr_array, x: Vector, b: Vector) -> float:
    return float(np.linalg.norm(b - A @ x) / np.linalg.norm(b))


def refined(
    A: csr_array, b: Vector, factorise: Callable[[], Callable[[Vector], Vector]]
) -> Callable[[], tuple[int, float]]:
    """A `solver` from a direct one. It refines x, a few times at most, if that misses `RTOL`."""

    def solve() -> tuple[int, float]:
        inverse = factorise()
        x, steps = inverse(b), 1
        while (reached := residual(A, x, b)) > RTOL and steps < 4:
            x, steps = x + inverse(b - A @ x), steps + 1
        return steps, reached

    return solve


def load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def usable(name: str) -> bool:
    """Whether the peer can run here. If not, says why."""
    why = load(name).absent() if hasattr(load(name), "absent") else None
    if why:
        print(f"\nSkipping {name}: {why}.")
    return not why


def having(function: str) -> list[str]:
    """The names of the usable peers that define `function`."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [name for name in names if hasattr(load(name), function) and usable(name)]
