"""cg_batch, against single solves."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.checks import residual, tight
from support.models import N, T, easy_system, random, typed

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


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_on_every_back_end(backend, dtype, M):
    systems = [easy_system(m, dtype)[:2] for m in (1, 2, 12, 5)]
    systems += [(typed(T(70), dtype), random(70, dtype)), (systems[1][0], np.zeros(4, dtype))]
    rtol = 100 * tight(dtype)
    results = pk.cg_batch(*zip(*systems, strict=True), rtol=rtol, M=M, backend=backend)
    for (A, b), result in zip(systems, results, strict=True):
        single = pk.cg(A, b, rtol=rtol, M=M, backend="serial")
        assert (result.converged, result.backend) == (True, backend)
        assert abs(result.iterations - single.iterations) <= 1
        assert np.linalg.norm(A @ result.x.astype(complex) - b) <= rtol * np.linalg.norm(b)
        steps = min(40, single.iterations - 1)
        np.testing.assert_allclose(result.history[:steps], single.history[:steps], rtol=0.01)


def test_limits_and_extreme_scales(backend):
    scales, b = [1, 1e-170, 1e170], random(9)
    results = pk.cg_batch([s * T(9) for s in scales], [s * b for s in scales], backend=backend)
    assert max(residual(T(9), result.x, b) for result in results) <= 1e-5
    (result,) = pk.cg_batch([T(9)], [b], maxiter=3, backend=backend)
    assert (result.reason, result.info) == ("maxiter", 3)
    np.testing.assert_allclose(result.x, pk.cg(T(9), b, maxiter=3).x)


def test_a_dense_stack_with_guesses(backend):
    noise, x = random((50, 8, 8)), random((50, 8))
    stack = noise @ noise.transpose(0, 2, 1) + np.eye(8)
    rhs, guesses = np.einsum("kij,kj->ki", stack, x), x * (np.arange(50) % 2)[:, None]
    results = pk.cg_batch(stack, rhs, guesses, rtol=1e-12, backend=backend)
    results = pickle.loads(pickle.dumps(results))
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


def test_bad_systems_get_their_own_reasons(backend):
    pk.cg_batch([T(2), N(2)], np.eye(2), maxiter=0, backend=backend)  # a GPU keeps some scratch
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
        results = pk.cg_batch(matrices, [*[ones] * 4, ones * np.nan, ones, ones], backend=backend)
    reasons = ["converged", "inconsistent", *["not_finite"] * 4, "converged"]
    assert [result.reason for result in results] == reasons
    assert all(np.isfinite(result.x).all() for result in results)
    assert _core.live_allocations() <= before


def test_wrong_arguments_name_the_system(backend):
    broken = T(3)
    broken.indices[1] = 7
    for matrices, rhs, words in [
        ([T(3), broken], np.ones((2, 3)), r"matrices\[1\] is malformed in row 0"),
        ([T(3), T(4)], np.ones((2, 3)), r"matrices\[1\] has shape"),
        ([T(3)], np.ones((2, 3)), "1 matrices"),
    ]:
        with pytest.raises(ValueError, match=words):
            pk.cg_batch(matrices, rhs, backend=backend)
    with pytest.raises(ValueError, match="jacobi"):
        pk.cg_batch([T(3)], np.ones((1, 3)), M="amg")
