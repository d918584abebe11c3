"""Solves in double precision on a device that has only single."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator
from support import graphs, opencl
from support.checks import failed_solve, residual
from support.models import P, T, insulated, random, typed
from support.refusals import walk_on

import pykernels as pk
from pykernels._runtime import backends
from pykernels._solve.progress import ProgressBar

pytestmark = opencl.require()


@pytest.fixture(autouse=True)
def without_double(monkeypatch):
    monkeypatch.setenv("PYKERNELS_OPENCL_FP64", "0")
    monkeypatch.setattr(backends, "_opened", {})


def solved(A, b, rtol=1e-12, **options):
    result = pk.cg(A, b, rtol=rtol, backend="opencl", **options)
    assert result.converged and result.x.dtype == b.dtype
    assert residual(A, result.x, b) <= rtol
    return result


@pytest.mark.parametrize("M", [None, "jacobi", "amg", "auto"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_tolerance_is_reached(dtype, M):
    """The entries are not floats, so the device's matrix differs from A."""
    A = typed(P(30) / 3, dtype)
    result = solved(A, random(900, dtype), M=M)
    assert result.mixed_precision and "CPU" not in result.message
    assert len(result.history) == result.iterations + 1
    assert "corrected in double" in repr(result)
    assert pickle.loads(pickle.dumps(result)).mixed_precision


def test_progress_counts_on_through_the_corrections(monkeypatch):
    shown = []
    monkeypatch.setattr(ProgressBar, "show", lambda _, column, *step: shown.append(step))
    result = solved(P(30) / 3, random(900), progress=True)
    iterations, residuals = np.transpose(shown[:-1])  # the last is the result's own
    assert np.all(np.diff(iterations) >= 0) and residuals[0] > 1e-6 and residuals[-1] < 1e-9
    assert np.allclose(residuals, result.history[iterations.astype(int)], rtol=1e-3, atol=0)


def test_other_solves_are_not_called_mixed():
    A, b = T(20), random(20)
    assert not solved(A.astype("float32"), b.astype("float32"), 1e-4).mixed_precision
    assert not pk.cg(A, b).mixed_precision


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_b_beyond_the_range_of_a_float(scale):
    A, b = P(10), random(100)
    result = pk.cg(A, scale * b, rtol=1e-12, backend="opencl")
    assert result.mixed_precision and residual(A, result.x / scale, b) <= 1e-12


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_a_matrix_beyond_it_is_left_to_the_cpu(scale):
    result = solved(scale * P(10), random(100))
    assert not result.mixed_precision and "the CPU ran it" in result.message


def test_so_is_a_function():
    result = solved(aslinearoperator(P(10)), random(100))
    assert not result.mixed_precision and "the CPU ran it" in result.message


def test_an_ill_conditioned_system_names_the_cpu():
    Q = np.linalg.qr(random((40, 40)))[0]
    A = (Q * np.geomspace(1, 1e-11, 40)) @ Q.T
    A = (A + A.T) / 2
    result = solved(A, A @ random(40), 1e-13, M=None, maxiter=100_000)
    assert "too ill-conditioned" in result.message and "CPU" in result.message


@pytest.mark.parametrize("M", ["jacobi", "matrix"])
def test_a_solver_survives_a_failed_allocation_on_its_way_to_the_cpu(M):
    """The last block is singular in single precision, and the CPU reorders the first."""
    scattered = graphs.scattered(np.random.default_rng(0), np.dtype(float))
    A = sp.csr_array(sp.block_diag([scattered, np.ones((2, 2)) + 1e-9 * np.eye(2)]))
    B = np.zeros((A.shape[0], 2))
    B[-2:] = [[1, 2], [-1, -2]]
    M = sp.diags_array(1 / A.diagonal(), format="csr") if M == "matrix" else M

    def task(solver):
        result = solver.solve(B, rtol=1e-5)
        assert result.converged and "CPU" in result.columns[0].message
        return result.x

    walk_on(lambda: pk.Solver(A, M, "opencl"), task)


def test_an_indefinite_matrix_is_not_called_ill_conditioned():
    result = failed_solve("indefinite", np.diag([1.0, -1.0]), np.ones(2), M=None, backend="opencl")
    assert "ill-conditioned" not in result.message


def test_the_callback_sees_each_iterate_in_double():
    A, b, seen = P(12), random(144), []
    result = solved(A, b, M="jacobi", callback=lambda x: seen.append(x.copy()))
    assert len(seen) == result.iterations
    assert residual(A, seen[-1], b) <= 1e-12 < residual(A, seen[-10], b)


def test_maxiter_counts_the_steps_of_all_corrections():
    A, b = P(20), random(400)
    limit = solved(A, b, M=None).iterations * 2 // 3
    result = pk.cg(A, b, rtol=1e-12, M=None, maxiter=limit, backend="opencl")
    assert (result.reason, result.iterations) == ("maxiter", limit)
    assert "try the CPU" in result.message
    assert residual(A, result.x, b) < 1e-5


def test_a_singular_system():
    b = random(400)
    result = solved(insulated(20) / 3, b - b.mean(), 1e-11, nullspace="constant")
    assert result.mixed_precision and abs(result.x.mean()) < 1e-12


def test_a_solver_takes_columns_and_new_values():
    A, B = P(15), random((225, 3))
    solver = pk.Solver(A, "amg", "opencl")
    for values in A, A / 3 + sp.eye(225):
        solver.update(sp.csr_array(values))
        result = solver.solve(B, rtol=1e-12)
        assert result.mixed_precision and residual(values, result.x, B) <= 1e-12
