"""On a machine with a GPU: run the back-end suite there, then time CG against a peer and against
the device's copy bandwidth. Needs pykernels, pytest, and CuPy 14 for cuda or PyOpenCL for opencl.

The peer of cuda is CuPy. That of opencl is our cuda where that is usable, or else our CPU.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import table
from timing import best_seconds
from workloads import LARGE, load

import pykernels as pk
from pykernels._runtime.backends import GPUS, get_backend

SHORT, LONG = 32, 160
COPIED_BYTES = 2**30


def cache(problem: str) -> None:
    load(problem)


def cuda_bandwidth() -> float:
    """Bytes read and written in a second."""
    import cupy

    source, target = cupy.random.random((2, COPIED_BYTES // 8))
    finish = cupy.cuda.runtime.deviceSynchronize
    return 2 * source.nbytes / best_seconds(lambda: (cupy.copyto(target, source), finish()), 5)


def opencl_bandwidth() -> float:
    """By the driver's own copy, so that no kernel of ours sets the floor."""
    import pyopencl as cl

    device = cl.Device.from_int_ptr(get_backend("opencl").device.id)
    queue = cl.CommandQueue(cl.Context([device]))
    size = min(COPIED_BYTES, device.max_mem_alloc_size)
    source, target = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    cl.enqueue_copy(queue, source, b"\1" * size)
    return 2 * size / best_seconds(lambda: cl.enqueue_copy(queue, target, source).wait(), 5)


def each_us(solve: Callable[..., Any], finish: Callable[[], object]) -> float:
    """A long solve minus a short one, which cancels the cost of a call."""

    def run(count: int) -> None:
        if solve(rtol=0, maxiter=count)[1] != count:
            raise SystemExit(f"the solve did not make {count} iterations")
        finish()

    long, short = (best_seconds(partial(run, count), 5) for count in (LONG, SHORT))
    return 1e6 * (long - short) / (LONG - SHORT)


def our_iteration(backend: str, A: Any, b: Any) -> tuple[float, int]:
    """Its microseconds and bytes."""
    matrix = pk.Matrix(A, backend=backend)
    solve = partial(pk.cg, matrix, matrix.vector(b), M=None)
    finish = get_backend(backend).wait if backend in GPUS else lambda: None
    return each_us(solve, finish), solve(maxiter=1)._bytes


def peers_us(peer: str, A: Any, b: Any) -> float:
    if peer != "cupy":
        return our_iteration(peer, A, b)[0]
    import cupy
    from cupyx.scipy.sparse import csr_matrix, linalg

    solve = partial(linalg.cg, csr_matrix(A), cupy.asarray(b))
    return each_us(solve, cupy.cuda.runtime.deviceSynchronize)


def report(backend: str, dtype: str, problems: list[str]) -> None:
    if backend == "cuda":
        bandwidth, peer = cuda_bandwidth(), "cupy"
    else:
        bandwidth, peer = opencl_bandwidth(), "threads" if pk.backends()["cuda"] else "cuda"
    speedups, shares = [], []
    title = f"One {dtype} iteration, in us; a copy moves {bandwidth / 1e9:.0f} GB/s"
    table.start(title, "problem", backend, peer, "speed-up", "MB", "floor", "share")
    for problem in problems:
        A, b = (array.astype(dtype) for array in load(problem))
        (ours, moved), theirs = our_iteration(backend, A, b), peers_us(peer, A, b)
        floor = 1e6 * moved / bandwidth
        speedups.append(theirs / ours)
        shares.append(floor / ours)
        table.row(
            problem, ours, theirs, f"{speedups[-1]:.2f}x", moved / 1e6, floor, f"{shares[-1]:.0%}"
        )
    table.start("Geometric means", "ratio", "mean")
    table.row(f"{peer} / {backend}", f"{geometric_mean(speedups):.2f}x")
    table.row(f"floor / {backend}", f"{geometric_mean(shares):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", nargs="?", default="cuda", choices=GPUS)
    parser.add_argument("--no-tests", action="store_true", help="only the timings")
    parser.add_argument("--types", nargs="+", choices=["float32", "float64"])
    parser.add_argument("--problems", nargs="+", default=LARGE, metavar="NAME")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:  # before a GPU is opened, which does not survive a fork
        meshing = pool.map(cache, options.problems)
        tests = [sys.executable, "-m", "pytest", "-q", Path(__file__).parents[1] / "tests"]
        if not options.no_tests and subprocess.call([*tests, "-k", options.backend]):
            raise SystemExit("the suite failed")
        list(meshing)
    if why_absent := pk.backends()[options.backend]:
        raise SystemExit(why_absent)
    device = get_backend(options.backend)
    print(device.description)
    widest = "float32" if device.keeps_on_host(np.dtype(float)) else "float64"
    for dtype in options.types or [widest]:
        report(options.backend, dtype, options.problems)


if __name__ == "__main__":
    main()
