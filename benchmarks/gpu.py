"""On a machine with a GPU: run the back-end suite there, then time CG against CuPy's and against
the device's copy bandwidth. Needs an installed pykernels, pytest and CuPy 14."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cupy
import cupyx.scipy.sparse.linalg
import table
from timing import best_seconds
from workloads import LARGE, load

import pykernels as pk

SHORT, LONG = 32, 160


def cache(problem: str) -> None:
    load(problem)


def finished(work: Callable[[], object]) -> float:
    return best_seconds(lambda: (work(), cupy.cuda.runtime.deviceSynchronize()), repeat=5)


def copy_bandwidth() -> float:
    """Bytes read and written in a second."""
    source, target = cupy.random.random((2, 2**27))
    return 2 * source.nbytes / finished(lambda: cupy.copyto(target, source))


def each_us(solve: Callable[..., Any], A: Any, b: Any) -> float:
    """A long solve minus a short one, which cancels the cost of a call."""

    def run(count: int) -> None:
        if solve(A, b, rtol=0, maxiter=count)[1] != count:
            raise SystemExit(f"the solve did not make {count} iterations")

    return 1e6 * (finished(lambda: run(LONG)) - finished(lambda: run(SHORT))) / (LONG - SHORT)


def report(dtype: str) -> None:
    bandwidth, speedups, shares = copy_bandwidth(), [], []
    title = f"One {dtype} iteration, in us; a copy moves {bandwidth / 1e9:.0f} GB/s"
    table.start(title, "problem", "pykernels", "cupy", "speed-up", "MB", "floor", "share")
    for problem in LARGE:
        A, b = (array.astype(dtype) for array in load(problem))
        matrix, b = pk.Matrix(A, backend="cuda"), cupy.asarray(b)
        ours = each_us(pk.cg, matrix, b)
        theirs = each_us(cupyx.scipy.sparse.linalg.cg, cupyx.scipy.sparse.csr_matrix(A), b)
        moved = pk.cg(matrix, b, maxiter=1)._bytes
        floor = 1e6 * moved / bandwidth
        speedups.append(theirs / ours)
        shares.append(floor / ours)
        table.row(
            problem, ours, theirs, f"{speedups[-1]:.1f}x", moved / 1e6, floor, f"{shares[-1]:.0%}"
        )
    table.start("Geometric means", "ratio", "mean")
    table.row("cupy / ours", f"{geometric_mean(speedups):.1f}x")
    table.row("floor / ours", f"{geometric_mean(shares):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-tests", action="store_true", help="only the timings")
    parser.add_argument("--types", nargs="+", default=["float64"], choices=["float32", "float64"])
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        meshing = pool.map(cache, LARGE)
        tests = [sys.executable, "-m", "pytest", "-q", Path(__file__).parents[1] / "tests"]
        if not options.no_tests and subprocess.call([*tests, "-k", "cuda"]):
            raise SystemExit("the suite failed")
        list(meshing)
    if why_absent := pk.backends()["cuda"]:
        raise SystemExit(why_absent)
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), f"CuPy {cupy.__version__}")
    for dtype in options.types:
        report(dtype)


if __name__ == "__main__":
    main()
