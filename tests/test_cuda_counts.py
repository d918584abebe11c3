"""What an iteration asks of the driver, counted by the stand-in."""

import numpy as np
import pytest
import standin
from models import T, random

import pykernels as pk

DRIVER = standin.require()
COUNTERS = "launches", "waits", "allocations", "copied_bytes"
EXTRA = 64


def counts(A, M, iterations):
    b = A.vector(random(A.shape[0]))
    b._space.backend.trim()
    before = [getattr(DRIVER, name) for name in COUNTERS]
    assert pk.cg(A, b, rtol=0, maxiter=iterations, M=M).iterations == iterations
    return np.array([getattr(DRIVER, name) for name in COUNTERS]) - before


def of_extra_iterations(n, M):
    A = pk.Matrix(T(n), "cuda")
    counts(A, M, 1)
    return dict(zip(COUNTERS, counts(A, M, 16 + EXTRA) - counts(A, M, 16), strict=True))


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_the_loop_stays_on_the_device(M):
    small, large = of_extra_iterations(128, M), of_extra_iterations(256, M)
    ending_batches = 2 * large["waits"]  # the last rule, and perhaps saving the best x
    assert EXTRA <= large["launches"] <= 3 * EXTRA + ending_batches
    assert large["waits"] <= EXTRA / 8
    assert large["allocations"] == 0
    assert large["copied_bytes"] == small["copied_bytes"]  # so no vector is among them


def test_the_cycle_stays_on_the_device():
    def of_an_iteration(n):
        A = pk.Matrix(T(n), "cuda")
        M = pk.AMG(A)
        counts(A, M, 1)
        return dict(zip(COUNTERS, counts(A, M, 3) - counts(A, M, 2), strict=True))

    small, large = of_an_iteration(210), of_an_iteration(420)
    assert large["launches"] > 10
    assert large["allocations"] == 0
    assert large["copied_bytes"] == small["copied_bytes"]
