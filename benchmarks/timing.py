"""The one clock that every peer is timed with."""

from collections.abc import Callable
from timeit import Timer

SHORTEST_BATCH = 0.02  # seconds


def best_seconds(call: Callable[[], object], repeat: int) -> float:
    """The best of `repeat` timings of a call, after a warm-up. Short calls run in batches."""
    timer = Timer(call)
    number = 1
    while timer.timeit(number) < SHORTEST_BATCH:
        number *= 2
    return min(timer.repeat(repeat, number)) / number
