"""MINRES, BiCGStab and GMRES, and how a solving call picks among them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from support.checks import assert_solved, error, residual, tight
from support.models import P, T, diagonal, random, typed

import pykernels as pk

METHODS = pytest.mark.parametrize("name", ["minres", "bicgstab", "gmres"])


def indefinite(m, dtype=float):
    return typed(sp.csr_array(P(m) + diagonal(np.where(np.arange(m * m) % 7, 1.0, -12))), dtype)


def windy(m, dtype=float):
    A = sp.csr_array(P(m) + 0.6 * sp.tril(P(m), -1) + 1.3 * sp.eye_array(m * m))
    return (A + 0.3j * sp.triu(A) if np.dtype(dtype).kind == "c" else A).astype(dtype)


def waves(m):
    return sp.csr_array(P(m) + (0.4j - 0.5) * sp.eye_array(m * m))


def suited(name, m, dtype=float):
    return (indefinite if name == "minres" else windy)(m, dtype)


def exact(A, b):
    return sla.spsolve(sp.csc_array(A, dtype=complex), b.astype(complex))


@METHODS
@pytest.mark.parametrize("M", [None, "jacobi"])
def test_every_type_and_back_end(name, M, backend, dtype):
    A, b = suited(name, 5, dtype), random(25, dtype)
    result = getattr(pk, name)(A, b, rtol=tight(dtype), M=M, backend=backend)
    assert_solved(result, exact(A, b))
    assert (result.method, result.x.dtype) == (name, dtype)


@METHODS
@pytest.mark.parametrize("kind", [float, complex])
def test_a_large_system_on_threads_repeats_to_the_bit(name, kind, threads):
    A = suited(name, 110, kind)
    x = random(A.shape[0], kind)
    first, second = (getattr(pk, name)(A, A @ x, rtol=1e-10, M="jacobi") for _ in range(2))
    assert_solved(first, x, within=1e-7)
    assert np.array_equal(first.x, second.x)


@pytest.mark.parametrize("name", ["minres", "gmres"])
@pytest.mark.parametrize("kind", [float, complex])
def test_each_iterate_has_the_least_residual_of_its_krylov_space(name, kind):
    A, b = suited(name, 6, kind), random(36, kind)
    basis, seen = (b / np.linalg.norm(b))[:, None], []
    options = {"callback_type": "pr_norm", "maxiter": 1} if name == "gmres" else {"maxiter": 20}
    result = getattr(pk, name)(A, b, rtol=0, callback=seen.append, **options)
    for k in range(1, 9):
        x = basis @ np.linalg.lstsq(A @ basis, b, rcond=None)[0]
        assert result.history[k] == pytest.approx(residual(A, x, b), rel=1e-8)
        assert seen[k - 1] == pytest.approx(result.history[k] if name == "gmres" else x, rel=1e-7)
        basis = np.linalg.qr(np.c_[basis, A @ basis[:, -1]])[0]


def test_bicgstab_takes_scipys_steps():
    A, b, ours, theirs = windy(8), random(64), [], []
    pk.bicgstab(A, b, maxiter=5, callback=lambda x: ours.append(x.copy()))
    sla.bicgstab(A, b, maxiter=5, callback=lambda x: theirs.append(x.copy()))
    assert np.array(ours) == pytest.approx(np.array(theirs), rel=1e-9)


def test_gmres_counts_cycles_and_shows_x_after_each():
    A, b, ours, theirs = windy(8, complex), random(64, complex), [], []
    options = {"restart": 3, "maxiter": 4, "rtol": 1e-14, "callback_type": "x"}
    result = pk.gmres(A, b, callback=lambda x: ours.append(x.copy()), **options)
    sla.gmres(A, b, callback=lambda x: theirs.append(x.copy()), **options)
    assert np.array(ours) == pytest.approx(np.array(theirs), rel=1e-9)
    assert (result.info, result.iterations, pickle.loads(pickle.dumps(result)).info) == (4, 12, 4)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray, sla.aslinearoperator])
def test_minres_shifts_any_form(form):
    A, b = P(7), random(49)
    x = exact(A - 1.1 * sp.eye_array(49), b)
    assert_solved(pk.minres(form(A), b, shift=1.1, rtol=1e-11, check=True), x)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray, sla.aslinearoperator])
@pytest.mark.parametrize(
    ("A", "method"),
    [
        (P(9), "cg"),
        (indefinite(9), "minres"),
        (sp.csr_array(P(9) - 1.1 * sp.eye_array(81)), "minres"),
        (windy(9), "bicgstab"),
        (waves(9), "bicgstab"),
    ],
)
def test_a_solving_call_finds_the_method_for_several_columns(form, A, method):
    B = random((81, 3), A.dtype)
    result = pk.Solver(form(A), None).solve(B)
    assert_solved(result, exact(A, B), within=1e-5)
    assert result.method == method
    assert error(result.x, exact(A, B)) <= max(1e-14, result.error) or method == "cg"


@pytest.mark.parametrize("M", ["auto", "jacobi", "amg", "cholesky"])
@pytest.mark.parametrize("sign", [1, -1])
def test_boundary_rows_with_their_columns_kept_are_solved_by_cg(M, sign):
    is_fixed = np.arange(900) % 30 == 0
    A, b = sp.csr_array(sign * diagonal(~is_fixed) @ P(30) + diagonal(is_fixed)), 1 + random(900)
    result = pk.Solver(A, M).solve(b)
    assert_solved(result, exact(A, b), within=1e-6)
    assert result.method == "cg"


def test_a_solver_follows_a_matrix_from_kind_to_kind():
    solver, b = pk.Solver(P(20)), random(400)
    for A in P(20), windy(20), indefinite(20), 2 * indefinite(20), P(20):
        solver.update(A)
        assert_solved(result := solver.solve(b), exact(A, b), within=1e-5)
    assert result.method == "cg"


@pytest.mark.parametrize("clone", [copy.copy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_keeps_its_method(clone):
    assert clone(pk.Solver(T(9), method="gmres")).solve(random(9)).method == "gmres"


def test_gmres_takes_over_where_bicgstab_breaks_down():
    A, b = np.roll(np.eye(6), 1, axis=0), np.eye(6)[0]
    with pytest.warns(pk.ConvergenceWarning, match="broke down"):
        assert pk.bicgstab(A, b).info == -10
    result = pk.Solver(A, None).solve(b)
    assert_solved(result, A.T @ b)
    assert result.method == "gmres"


def test_a_callers_general_preconditioner_gets_a_general_method():
    A, b = P(12), random(144)
    M = sla.LinearOperator(A.shape, sla.splu(sp.csc_array(sp.tril(A))).solve)
    assert_solved(pk.Solver(A, M).solve(b), exact(A, b), within=1e-5)


@pytest.mark.parametrize(
    ("A", "M", "reason"),
    [
        (windy(12), None, "not_symmetric"),
        (indefinite(12), diagonal((-1.0) ** np.arange(144)), "bad_preconditioner"),
        (diagonal(np.arange(144.0) % 3 - 1), None, "inconsistent"),
    ],
)
def test_minres_names_the_cause(A, M, reason):
    with pytest.warns(pk.ConvergenceWarning):
        result = pk.minres(A, random(144), rtol=1e-10, M=M)
    assert result.reason == reason
    assert np.isfinite(result.x).all()


def chain(n, speed):
    """A walk that drifts away from its only exit, so that the ones are nearly a null vector."""
    A = sp.diags_array([-1.0, 2.0 + speed, -1.0 - speed], offsets=[-1, 0, 1], shape=(n, n)).tolil()
    A[-1, -1] = 1
    return sp.csr_array(A)


@pytest.mark.parametrize("M", [None, "jacobi", "auto"])
def test_an_error_that_the_residual_hides_is_found(M):
    A, x = chain(60, 0.4), 1 + random(60)
    assert error(sla.bicgstab(A, A @ x, rtol=1e-8)[0], x) > 1e-2
    assert error(pk.solve(A, A @ x, M=M), x) <= 1e-5


def singular_systems():
    markov = sp.csr_array(windy(8) - diagonal(windy(8).sum(axis=1)))
    B = sp.csr_array(np.tile(np.eye(1, 64, 3), (2, 1)))
    no_row = sp.csr_array(diagonal(np.arange(64) != 5) @ windy(8))
    return markov, sp.csr_array(sp.bmat([[P(8), B.T], [B, None]])), no_row, no_row.T.tocsr()


@pytest.mark.parametrize("A", singular_systems())
def test_a_singular_system_is_inconsistent_or_warned_of(A):
    b = random(A.shape[0])
    with pytest.raises(pk.ConvergenceError) as caught:
        pk.solve(A, b)
    assert caught.value.result.reason == "inconsistent"
    with pytest.warns(pk.AccuracyWarning):
        x = pk.solve(A, A @ b)
    assert residual(A, x, A @ b) <= 1e-8


def test_a_saddle_point_with_a_constant_pressure():
    G = sp.csr_array(sp.eye_array(29, 30) - sp.eye_array(29, 30, k=1))
    A, null = sp.csr_array(sp.bmat([[T(29), G], [G.T, None]])), 1.0 * (np.arange(59) >= 29)
    b = A @ random(59)
    assert error(pk.solve(A, b, nullspace=null[:, None]), np.linalg.pinv(A.toarray()) @ b) <= 1e-6


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pk.solve(T(4), np.ones(4), method="qmr"), "method must be one of"),
        (lambda: pk.gmres(T(4), np.ones(4), restart=0), "restart must be"),
        (lambda: pk.gmres(T(4), np.ones(4), callback_type="r"), "callback_type must be"),
        (lambda: pk.minres(T(4), np.ones(4), M=np.tri(4), check=True), "M is not Hermitian"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_rows_that_hang_weakly_from_a_system_with_kept_columns():
    A = sp.block_diag([T(30), [[1.0, -1], [-1, 1]]]).tolil()
    A[0, :2], A[30, 15], A[15, 30] = [1, 0], -1e-10, -1e-10
    A[15, 15], A[30, 30] = 2 + 1e-10, 1 + 1e-10
    x = pk.solve(sp.csr_array(A), np.eye(32)[0], M="jacobi")
    assert x[30:] == pytest.approx(0.5, rel=1e-4)


def test_a_resonance_that_b_barely_excites():
    s = (np.arange(400) + 0.5) / 400
    first, second = np.cos(np.pi * s), np.cos(150 * np.pi * s)
    free = sp.csr_array(T(400) - diagonal(np.isin(np.arange(400), [0, 399])))
    A = sp.csr_array(free - (2 - 2 * np.cos(150 * np.pi / 400) + 1e-9) * sp.eye_array(400))
    x = first + second
    assert error(pk.solve(A, A @ x, M=None), x) <= 1e-5


@pytest.mark.parametrize("miss", [1e-8, -1e-8])
def test_a_shift_that_nearly_meets_the_first_resonance(miss):
    L, x = pk.gallery.poisson((12, 12, 12)), 1 + random(12**3)
    A = L - (6 - 6 * np.cos(np.pi / 13) + miss) * sp.eye_array(12**3)
    assert error(pk.solve(A, A @ x, M="jacobi"), x) <= 1e-5


@pytest.mark.parametrize(("kind", "m", "scale"), [("float32", 2, 1e-10), ("float64", 10, 1e-20)])
def test_rows_so_unlike_that_rounding_x_leaves_a_large_residual(kind, m, scale):
    scales, b = np.where(np.arange(m * m) % 2, scale, 1), np.ones(m * m, kind)
    A = sp.csr_array(diagonal(scales) @ windy(m), dtype=kind)
    assert error(pk.solve(A, b), exact(windy(m), b / scales)) <= 1e-5


def test_minres_blames_an_indefinite_factor_and_not_the_matrix():
    with pytest.warns(pk.ConvergenceWarning):
        assert (
            pk.minres(P(10) - 1.1 * sp.eye_array(100), np.ones(100), M="ldl").reason
            == "bad_preconditioner"
        )


@pytest.mark.parametrize("M", ["ic", "amg"])
def test_the_scale_of_fixed_rows_does_not_matter(M):
    is_fixed, x = np.arange(900) < 30, random(900)
    As = (sp.csr_array(diagonal(~is_fixed) @ P(30) + diagonal(c * is_fixed)) for c in (1, 1e-9))
    usual, tiny = (pk.Solver(A, M).solve(A @ x) for A in As)
    assert_solved(tiny, x, within=1e-5)
    assert tiny.iterations <= usual.iterations + 2


def test_gmres_restarts_less_often_where_it_is_stuck():
    A, b = random((70, 70)), np.ones(70)
    assert error(pk.solve(sla.aslinearoperator(A), b), np.linalg.solve(A, b)) <= 1e-5


def test_a_nullspace_that_the_transpose_lacks_is_named():
    A = singular_systems()[0]
    with pytest.raises(pk.ConvergenceError, match="leave nullspace out"):
        pk.solve(A, A @ random(64), nullspace="constant")
