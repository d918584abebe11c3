"""The scaled test: heavy rows must not hide the error in the others."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve
from support import chance
from support.checks import error, residual
from support.models import P, T, diagonal, penalised, random, typed
from support.structures import grid, shuffled

import pykernels as pk


def scaled_residual(A, x, b):
    return np.linalg.norm((b - A @ x) / A.diagonal()) / np.linalg.norm(b / A.diagonal())


@pytest.mark.parametrize("penalty", [1e6, 1e10, 1e30, 1e50])
def test_a_penalty(backend, builtin_M, penalty):
    A, b, ramp = penalised(12 if backend == "cuda" else 60, penalty)
    assert abs(pk.solve(A, b, M=builtin_M, backend=backend) - ramp).max() < 1e-5


@pytest.mark.parametrize("M", ["jacobi", "ic", "amg"])
@pytest.mark.parametrize("penalty", [1e10, 1e30])
def test_a_penalty_in_each_type(dtype, M, penalty):
    A, b, ramp = penalised(20, penalty)
    x = pk.solve(A.astype(dtype), b.astype(dtype), M=M)
    assert x.dtype == dtype
    assert abs(x - ramp).max() < (1e-3 if np.finfo(dtype).bits == 32 else 1e-5)


@pytest.mark.parametrize("M", ["jacobi", "amg", "auto"])
def test_a_penalty_with_several_columns(M, threads):
    A, _, _ = penalised(100, 1e30)
    A = shuffled(A + grid((100, 100)))
    B = A.diagonal()[:, None] * random((10_000, 9))
    B[:, 2] = random(10_000)
    result = pk.Solver(A, M).solve(B)
    assert result.columns[0]._shared > 0
    scale = diagonal(A.diagonal() ** -0.5)
    expected = scale @ spsolve(sp.csc_array(scale @ A @ scale), scale @ B)
    assert max(error(x, y) for x, y in zip(result.x.T, expected.T, strict=True)) < 1e-6
    assert result.scaled_residual == max(each.scaled_residual for each in result.columns) <= 1e-8


@pytest.mark.filterwarnings("ignore::pykernels.AccuracyWarning")
@pytest.mark.parametrize("M", ["auto", "jacobi", "ic", "amg"])
def test_coupled_blocks_in_different_units(M):
    U, x = sp.diags_array(np.repeat([1e6, 1e-3, 1e2, 1], 36)), random(144)
    A = (U @ (P(12) + sp.eye_array(144)) @ U).tocsr()
    assert error(pk.solve(A, A @ x, M=M), x) < 1e-5


def test_scikit_fems_penalty():
    import skfem
    from skfem.models.poisson import laplace, unit_load

    basis = skfem.Basis(skfem.MeshTri().refined(5), skfem.ElementTriP1())
    K, f, held = laplace.assemble(basis), unit_load.assemble(basis), basis.get_dofs()
    values = 1 + basis.doflocs[0]
    expected = skfem.solve(*skfem.condense(K, f, x=values, D=held))
    assert error(pk.solve(*skfem.penalize(K, f, x=values, D=held)), expected) < 1e-6


def test_a_guess_that_meets_only_the_plain_test():
    A, b, ramp = penalised(30, 1e30)
    assert error(pk.solve(A, b, b / A.diagonal()), ramp) < 1e-6


def test_auto_still_leaves_jacobi():
    A, b, ramp = penalised(300, 1e30)
    result = pk.Solver(A).solve(b)
    assert result.preconditioner != "jacobi"
    assert error(result.x, ramp) < 1e-6


@pytest.mark.parametrize("M", [None, "jacobi"])
def test_cg_goes_on_past_heavy_rows(backend, M):
    A, b, ramp = penalised(12, 1e10)
    result = pk.cg(A, b, M=M, backend=backend)
    assert result.info == 0
    assert error(result.x, ramp) < 1e-2
    assert 1e-4 >= result.scaled_residual == pytest.approx(scaled_residual(A, result.x, b))


def test_cg_warns_if_its_iterations_end_first():
    A, b, _ = penalised(30, 1e10)
    with pytest.warns(pk.AccuracyWarning, match="outweigh.*maxiter") as caught:
        result = pk.cg(A, b, M="jacobi", maxiter=2)
    assert (result.info, caught[0].filename) == (0, __file__)


def test_a_solving_call_has_not_converged_if_they_do():
    A, b, _ = penalised(30, 1e10)
    with pytest.raises(pk.ConvergenceError, match=r"residual is within.*maxiter") as caught:
        pk.solve(A, b, M="jacobi", maxiter=3)
    assert residual(A, caught.value.result.x, b) <= 1e-8
    assert pk.Solver(A, "jacobi").solve(np.c_[0 * b, b], maxiter=3).message.startswith("Column 1")


def test_heavy_rows_of_an_operator_on_several_columns():
    A, b, ramp = penalised(12, 1e30)
    X = pk.solve(pk.operator(A.dot, 144, float, matmat=A.dot), np.outer(b, [1, 2, 3, 4]))
    assert error(X, np.outer(ramp, [1, 2, 3, 4])) < 1e-5


def test_atol_needs_no_scaled_test():
    A, b, _ = penalised(30, 1e10)
    assert pk.Solver(A, "jacobi").solve(b, atol=100.0).iterations == 1


@pytest.mark.parametrize("maxiter", [0, 3, None])
def test_the_scaled_residual(backend, dtype, maxiter):
    A, b = typed(P(7) + diagonal(np.linspace(1, 50, 49)), dtype), random(49, dtype)
    result = pk.cg(A, b, rtol=1e-3, maxiter=maxiter, backend=backend)
    assert result.scaled_residual == pytest.approx(scaled_residual(A, result.x, b), rel=1e-2)


def test_no_diagonal_no_scaled_residual():
    assert np.isnan(pk.cg(pk.operator(T(9).dot, 9, float), random(9)).scaled_residual)


@pytest.mark.parametrize("M", ["jacobi", "amg"])
def test_a_near_miss_keeps_the_direction(M):
    """So the iterates are those of `cg`, a few steps further."""
    A = P(80) + diagonal(1e3 * (np.arange(6400) % 97 == 0))
    b = A @ random(6400)
    result = pk.Solver(A, M).solve(b)
    assert result.iterations > pk.cg(A, b, rtol=1e-8, M=M).iterations
    assert scaled_residual(A, result.x, b) <= 1e-8
    assert error(result.history, pk.cg(A, b, rtol=0, maxiter=result.iterations, M=M).history) < 1e-6
    assert result.iterations <= pk.cg(A, b, rtol=1e-10, M=M).iterations


def test_an_answer_as_good_as_a_direct_one_is_returned(builtin_M):
    A, b = T(400) @ T(400), np.ones(400)
    x = pk.solve(A, b, M=builtin_M, maxiter=10**5)
    assert residual(A, x, b) > 1e-8
    assert error(x, spsolve(sp.csc_array(A), b)) < 1e-6
    with pytest.raises(pk.ConvergenceError) as caught:
        pk.solve(A, b, rtol=1e-8, M=builtin_M, maxiter=10**5)
    assert caught.value.result.reason == "stagnated"


def test_a_noisy_operator_is_not_taken_for_rounding():
    A = T(50)
    noisy = pk.operator(lambda x: (A @ x.astype(np.float32)).astype(float), 50, float)
    with pytest.raises(pk.ConvergenceError):
        pk.solve(noisy, random(50))


def badly_scaled(rng):
    """A system that is well conditioned once it is scaled, and its solution by a direct solver."""
    m = int(rng.integers(3, 25))
    n, K = m * m, grid((m, m)) + diagonal(np.full(m * m, 0.05))
    if rng.random() < 0.5:
        heavy = (rng.random(n) < rng.uniform(0.01, 0.5)) * 10 ** rng.uniform(
            0, 30, chance.pick(rng, 1, n)
        )
        A, b = K + diagonal(heavy), rng.standard_normal(n) + heavy * rng.standard_normal(n)
    else:
        blocks = np.sort(rng.integers(rng.integers(2, 5), size=n))
        units = 10 ** rng.uniform(-7, 7, 4)[blocks]
        if rng.random() < 0.5:
            K = sp.csr_array(K.multiply(blocks[:, None] == blocks))
        A = diagonal(units) @ K @ diagonal(units)
        b = rng.standard_normal(n) * units ** chance.pick(rng, 0, 1, 2)
    scale = diagonal(A.diagonal() ** -0.5)
    return sp.csr_array(A), b, scale @ np.linalg.solve((scale @ A @ scale).toarray(), scale @ b)


def test_random_systems_are_never_silently_wrong():
    count, right = chance.how_many(400), 0
    for case in range(count):
        rng = np.random.default_rng([chance.SEED, case])
        A, b, expected = badly_scaled(rng)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                x = pk.solve(
                    A, b, M=chance.pick(rng, None, "jacobi", "ic", "amg", "cholesky", "auto")
                )
            except pk.ConvergenceError:
                continue
        assert caught or error(x, expected) <= 1e-5, case
        right += not caught
    assert right >= 0.7 * count
