"""Right-hand sides of several columns, each against a single solve.

Columns go together where that saves bytes, and always if A or M has a `matmat`: so an operator
on one side puts the other side's kernel for multivectors to the test, however small the system.
"""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.checks import error, residual, tight
from support.definite import BUILDERS
from support.models import LAYOUTS, N, P, T, diagonal, easy_system, random, typed
from support.structures import STRUCTURES, grid, shuffled, with_blocks

import pykernels as pk
from pykernels import _core


def with_matmat(A, widths=None):
    def matmat(X):
        (widths if widths is not None else []).append(X.shape[1])
        return A @ X

    return pk.operator(A.__matmul__, A.shape[0], A.dtype, matmat=matmat, diagonal=A.diagonal())


def assert_like_single_solves(solver, A, B, within, **options):
    result = solver.solve(B, **options)
    assert result.x.shape == B.shape
    assert max(column._shared for column in result.columns) > 0
    for j, column in enumerate(result.columns):
        single = solver.solve(B[:, j], **options)
        assert column.reason == single.reason
        assert abs(column.iterations - single.iterations) <= 1
        assert error(column.x, single.x) < within
        assert abs(column.residual - residual(A, column.x, B[:, j])) < within
        assert_array_equal(result.x[:, j], column.x)
    return result


@pytest.mark.parametrize("name", STRUCTURES)
@pytest.mark.parametrize("precision", ["float64", "float32", "complex128"])
def test_each_layout(name, precision):
    A = typed(STRUCTURES[name][0](), precision)
    solver = pk.Solver(A, with_matmat(diagonal(1 / A.diagonal()).astype(precision)))
    B = random((A.shape[0], 3), precision)
    assert_like_single_solves(solver, A, B, 3000 * np.finfo(precision).eps, rtol=0, maxiter=9)


@pytest.mark.parametrize("M", [None, "jacobi", "ic", "amg"])
def test_a_matrix_of_many_entries_is_read_once_for_all(M, threads):
    A = shuffled(with_blocks(grid((12, 13, 14), True), 3), 3)
    B = random((A.shape[0], 8)) * np.logspace(-9, 9, 8)
    result = assert_like_single_solves(pk.Solver(A, M), A, B, 1e-6)
    assert result.converged
    assert min(column._shared for column in result.columns) >= 0.8 * result.iterations


@pytest.mark.parametrize("dense", [False, True], ids=["sparse", "dense"])
def test_each_type_and_back_end(backend, dtype, dense):
    A, _, _ = easy_system(5, dtype)
    M = with_matmat(sp.eye_array(25, dtype=dtype, format="csr"))
    solver, B = pk.Solver(A.toarray() if dense else A, M, backend), random((25, 3), dtype)
    assert_like_single_solves(solver, A, B, 50 * tight(dtype), rtol=tight(dtype))


@pytest.mark.parametrize("kind", ["float32", "complex128"])
@pytest.mark.parametrize(
    "name", ["jacobi", "pairs", pytest.param("ic", marks=pytest.mark.cpu_only), "amg"]
)
def test_each_preconditioner(backend, kind, name):
    build = partial(pk.Jacobi, block_size=2) if name == "pairs" else BUILDERS[name]
    A = typed(P(16), kind)
    solver, B = pk.Solver(with_matmat(A), build(pk.Matrix(A, backend))), random((256, 2), kind)
    assert_like_single_solves(solver, A, B, 1e4 * np.finfo(kind).eps, rtol=0, maxiter=3)


def test_matmat_is_called_once_an_iteration_for_up_to_eight_columns():
    A, B, widths = P(9), random((81, 19)), []
    result = pk.Solver(with_matmat(A, widths), None).solve(B, rtol=0, maxiter=10)
    assert len(widths) == 3 * 10
    single = pk.cg(A, B[:, 18], rtol=0, maxiter=10)
    assert error(result.x[:, 18], single.x) < 1e-12
    np.testing.assert_allclose(result.columns[18].history, single.history, rtol=1e-9)


@pytest.mark.parametrize("form", [sp.csr_array, with_matmat])
def test_each_column_stops_on_its_own(backend, form):
    A, B = P(7), random((49, 4)) * [1, 1e-200, 0, 1]
    B[:, 3] = np.linalg.eigh(A.toarray())[1][:, 0]
    result = pk.Solver(form(A), None, backend).solve(B)
    assert result.converged
    assert (result.columns[2].iterations, result.columns[3].history[1] < 1e-5) == (0, True)
    assert result.columns[3].iterations == 1 or result.mixed_precision
    scales = [1, 1e200, 1, 1]
    exact = np.linalg.solve(A.toarray(), B * scales)
    np.testing.assert_allclose(result.x * scales, exact, atol=1e-6)
    again = pk.Solver(form(A), None, backend).solve(B, result.x * [1, 1, 1, 0], rtol=1e-8)
    assert [column.iterations for column in again.columns] == [
        0,
        0,
        0,
        result.columns[3].iterations,
    ]


@pytest.mark.parametrize("form", [sp.csr_array, with_matmat])
def test_one_bad_column_is_named_and_spoils_no_other(form):
    B, before = random((30, 3)), _core.live_allocations()
    B[:, [0, 2]] -= B[:, [0, 2]].mean(axis=0)
    with pytest.raises(pk.ConvergenceError, match="Column 1") as caught:
        pk.solve(form(N(30)), B)
    result = caught.value.result
    assert [column.reason for column in result.columns] == [
        "converged",
        "inconsistent",
        "converged",
    ]
    assert residual(N(30), result.x[:, [0, 2]], B[:, [0, 2]]) <= 1e-8
    assert np.isfinite(result.x).all()
    del caught
    assert residual(N(30), pk.solve(form(N(30)), B, nullspace="constant"), B - B.mean(0)) <= 1e-8
    B[4, 2] = np.nan
    with pytest.raises(ValueError, match="row 4, column 2"):
        pk.solve(form(N(30)), B)
    assert _core.live_allocations() <= before


@pytest.mark.parametrize("stored", [*LAYOUTS.values(), np.asfortranarray], ids=[*LAYOUTS, "F"])
def test_b_and_x0_stay_as_they_were(stored):
    B, X0 = random((20, 3)), random((20, 3), seed=1)
    given = stored(B), stored(X0)
    assert residual(T(20), pk.solve(with_matmat(T(20)), *given), B) <= 1e-8
    assert_array_equal(given, (B, X0))


def test_auto_moves_all_the_columns_on_together():
    A = P(150)
    B = random((A.shape[0], 3))
    result = pk.Solver(A).solve(B)
    assert {column.preconditioner for column in result.columns} in ({"amg"}, {"cholesky"})
    assert residual(A, result.x, B) <= 1e-8
    assert result.columns[0].iterations >= result.columns[1].iterations


def test_an_operator_with_no_kernel_for_multivectors():
    B = random((9, 3))
    assert error(pk.solve(pk.Jacobi(T(9)), B, M=None), 2 * B) < 1e-12


def test_a_callback_sees_the_columns_in_turn():
    seen, B = [], random((20, 2))
    result = pk.Solver(with_matmat(T(20))).solve(B, callback=lambda x: seen.append(x.copy()))
    first, second = result.columns
    assert len(seen) == first.iterations + second.iterations
    assert error(seen[first.iterations - 1], first.x) < 1e-12


def test_what_matmat_raises_or_gets_wrong_comes_out():
    def solve(matmat):
        pk.solve(pk.operator(T(9).__matmul__, 9, float, matmat=matmat), random((9, 2)))

    with pytest.raises(ZeroDivisionError):
        solve(lambda X: 1 / 0)
    with pytest.raises(ValueError, match="shape"):
        solve(lambda X: X[:, :1])


def test_many_columns_on_a_factor_are_solved_in_blocks_and_each_is_still_judged():
    A, B = P(40), random((1600, 83))
    B[:, 20], B[:, 30], B[:, 75] = 0, 1e-170 * B[:, 30], 1e170 * B[:, 75]
    result = pk.Solver(A, "cholesky").solve(B)
    expected = np.linalg.solve(A.toarray(), B)
    assert np.allclose(result.x, expected, rtol=0, atol=1e-10 * abs(expected).max(axis=0))
    assert [column.iterations for column in result.columns] == [int(k != 20) for k in range(83)]
    assert 0 < result.columns[40].residual < 1e-12
    with pytest.warns(pk.ConvergenceWarning):
        strict = pk.Solver(A, "cholesky").solve(B[:, 31:50], rtol=1e-17)
    assert not any(column.converged for column in strict.columns)
