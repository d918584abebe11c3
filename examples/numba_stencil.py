"""A matrix-free 7-point Laplacian, compiled by Numba, that every thread calls on its own rows.

python numba_stencil.py --side 128
"""

import argparse
from typing import Any

import numba
import numpy as np
import scipy
from numba.types import CPointer, float64, int64, void, voidptr

import pykernels as pk


def laplacian(m: int) -> Any:
    """On m x m x m points, with zeros around them."""

    @numba.cfunc(void(int64, int64, CPointer(float64), CPointer(float64), voidptr))
    def rows(begin: int, end: int, x: Any, y: Any, data: Any) -> None:
        for line in range(begin // m, (end + m - 1) // m):
            first, last = max(begin, line * m), min(end, line * m + m)
            for i in range(first, last):
                y[i] = 6 * x[i]
            for i in range(max(first, line * m + 1), last):
                y[i] -= x[i - 1]
            for i in range(first, min(last, line * m + m - 1)):
                y[i] -= x[i + 1]
            for step, place in ((m, line % m), (m * m, line // m)):
                for i in range(first, last if place > 0 else first):
                    y[i] -= x[i - step]
                for i in range(first, last if place < m - 1 else first):
                    y[i] -= x[i + step]

    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=64, help="points along one (default: 64)")
    m = parser.parse_args().side

    rows = laplacian(m)
    A = pk.operator(scipy.LowLevelCallable(rows.ctypes), m**3, float)
    result = pk.cg(A, np.ones(m**3), rtol=1e-8)
    print(result)
    residual = pk.gallery.poisson((m, m, m)) @ result.x - 1
    print(f"Largest residual with the assembled matrix: {abs(residual).max():.0e}")


if __name__ == "__main__":
    main()
