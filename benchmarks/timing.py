"""The one clock that every peer is timed with."""

import sys
from collections.abc import Callable
from timeit import Timer

SHORTEST_BATCH = 0.02  # seconds


def slowest(seconds: float) -> float:
    """Of all ranks, which must agree on how many calls to make."""
    MPI = sys.modules.get("mpi4py.MPI")
    return MPI.COMM_WORLD.allreduce(seconds, MPI.MAX) if MPI else seconds


def best_seconds(call: Callable[[], object], repeat: int) -> float:
    """The best of `repeat` timings of a call, after a warm-up. Short calls run in batches."""
    timer = Timer(call)
    number = 1
    while slowest(timer.timeit(number)) < SHORTEST_BATCH:
        number *= 2
    return min(slowest(timer.timeit(number)) for _ in range(repeat)) / number
