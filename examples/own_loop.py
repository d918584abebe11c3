"""A textbook CG written for NumPy, which runs unchanged on `pk.Matrix` and `pk.Vector`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

import pykernels as pk

Vector = TypeVar("Vector", np.ndarray, pk.Vector)


def conjugate_gradient(A: Any, b: Vector, rtol: float = 1e-8) -> Vector:
    """Solve A x = b for a real, symmetric, positive definite A: anything that has `dot`."""
    x = 0 * b
    r = b.copy()
    p = r.copy()
    rho = np.dot(r, r)
    tolerance = rtol * np.sqrt(rho)
    for _ in range(10 * b.shape[0] + 1):
        if np.sqrt(np.sum(r**2)) <= tolerance:
            return x
        q = A.dot(p)
        alpha = rho / np.dot(p, q)
        x += alpha * p
        r -= alpha * q
        rho, previous = np.dot(r, r), rho
        p = r + (rho / previous) * p
    raise RuntimeError("CG did not converge")


@contextmanager
def timed(label: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{label:<36}{time.perf_counter() - start:6.2f} s")


def main() -> None:
    A = pk.gallery.poisson((32, 32, 32))
    rhs = np.random.default_rng(0).standard_normal((8, A.shape[0]))
    print(f"A textbook CG loop on {len(rhs)} systems of {A.shape[0]:,} unknowns")

    with timed("SciPy matrix, NumPy arrays"):
        expected = [conjugate_gradient(A, b) for b in rhs]

    with timed("Matrix and Vector"):
        matrix = pk.Matrix(A)
        alone = [conjugate_gradient(matrix, matrix.vector(b)) for b in rhs]

    # The kernels release the GIL, so serial solves can share out the cores among themselves.
    with timed("Matrix and Vector, in a thread pool"), ThreadPoolExecutor(pk.get_threads()) as pool:
        serial = pk.Matrix(A, backend="serial")
        pooled = list(pool.map(lambda b: conjugate_gradient(serial, serial.vector(b)), rhs))

    for solutions in (alone, pooled):
        np.testing.assert_allclose([x.to_numpy() for x in solutions], expected, atol=1e-6)
    print("All three agree.")


if __name__ == "__main__":
    main()
