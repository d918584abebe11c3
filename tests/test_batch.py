"""cg_batch, against single solves."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from models import N, T, easy_system, random
from numpy.testing import assert_array_equal
from support import residual, tight

import pykernels as pk
from pykernels import _core


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_each_answer_is_that_of_a_single_solve(cpu_backend, dtype, M):
    systems = [easy_system(m, dtype)[:2] for m in [1, 2, 30, 5, 12] * 4]
    results = pk.cg_batch(*zip(*systems, strict=True), rtol=tight(dtype), M=M, backend=cpu_backend)
    assert len(results) == len(systems)
    for (A, b), result in zip(systems, results, strict=True):
        single = pk.cg(A, b, rtol=tight(dtype), M=M, backend="serial")
        assert result.converged
        assert_array_equal(result.x, single.x)
        assert_array_equal(result.history, single.history)


def test_a_dense_stack_with_guesses():
    noise, x = random((50, 8, 8)), random((50, 8))
    stack = noise @ noise.transpose(0, 2, 1) + np.eye(8)
    rhs, guesses = np.einsum("kij,kj->ki", stack, x), x * (np.arange(50) % 2)[:, None]
    results = pickle.loads(pickle.dumps(pk.cg_batch(stack, rhs, guesses, rtol=1e-12)))
    np.testing.assert_allclose([result.x for result in results], x, atol=1e-9)
    assert [result.iterations == 0 for result in results[:4]] == [False, True, False, True]
    assert not guesses[0].any()


def test_any_format_and_type():
    unsorted = sp.csr_array(([1.0, 2, 1, 1, 3], [1, 0, 0, 0, 1], [0, 3, 5]))
    matrices = [
        T(4).tocoo(),
        T(3).astype(int),
        [[2, 0], [0, 4]],
        unsorted,
        pk.Matrix(T(2)),
        T(5).tocsc(),
    ]
    rhs = [[1] * 4, np.ones((3, 1)), (1j, 2), np.ones(2, "f"), np.ones(2), np.arange(5)]
    for A, b, result in zip(matrices, rhs, pk.cg_batch(matrices, rhs, rtol=1e-10), strict=True):
        assert residual(np.array(A) if isinstance(A, list) else A, result.x, np.ravel(b)) < 1e-10
    assert len(pk.cg_batch([], [])) == 0


def test_bad_systems_get_their_own_reasons():
    before, ones = _core.live_allocations(), np.ones(9)
    matrices = [
        T(9),
        N(9),
        T(9) * np.nan,
        (T(9) * np.inf).tocoo(),
        T(9),
        np.full((9, 9), np.nan),
        T(9),
    ]
    with pytest.warns(pk.ConvergenceWarning, match="5 of 7 systems.*System 1"):
        results = pk.cg_batch(matrices, [ones, ones, ones, ones, ones * np.nan, ones, ones])
    reasons = ["converged", "inconsistent", *["not_finite"] * 4, "converged"]
    assert [result.reason for result in results] == reasons
    assert all(np.isfinite(result.x).all() for result in results)
    assert _core.live_allocations() <= before


def test_wrong_arguments_name_the_system():
    broken = T(3)
    broken.indices[1] = 7
    for matrices, rhs, words in [
        ([T(3), broken], np.ones((2, 3)), r"matrices\[1\] is malformed in row 0"),
        ([T(3), T(4)], np.ones((2, 3)), r"matrices\[1\] has shape"),
        ([T(3)], np.ones((2, 3)), "1 matrices"),
    ]:
        with pytest.raises(ValueError, match=words):
            pk.cg_batch(matrices, rhs)
    with pytest.raises(ValueError, match="jacobi"):
        pk.cg_batch([T(3)], np.ones((1, 3)), M="amg")
