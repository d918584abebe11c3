"""Solver and its updates, against single solves."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.checks import error, is_mixed, residual, tight
from support.models import N, P, T, diagonal, easy_system, random
from support.structures import STRUCTURES, grid, shuffled

import pykernels as pk
from pykernels import _core


def test_repeat_solves_equal_single_ones(backend, dtype, builtin_M):
    A, _, _ = easy_system(6, dtype)
    solver = pk.Solver(A, builtin_M, backend)
    for b in random((2, 36), dtype):
        single = pk.cg(pk.Matrix(A, backend), b, rtol=tight(dtype), M=builtin_M)
        assert_array_equal(solver.solve(b, rtol=tight(dtype)).x, single.x)


def test_a_repeat_solve_allocates_nothing_in_c():
    solver, b = pk.Solver(P(40), "amg"), random(1600)
    solver.solve(b)
    _core.refuse_allocation(0)
    try:
        assert solver.solve(b).converged
    finally:
        _core.refuse_allocation(-1)


def test_it_keeps_a_copy_and_follows_the_type_and_kind_of_b(backend):
    A = T(20)
    solver, b = pk.Solver(A, backend=backend), random(20, complex)
    A.data[:] = 0
    assert residual(T(20), solver.solve(b).x, b) <= 1e-8
    assert residual(T(20), solver.solve(pk.Vector(b.real, backend)).x.to_numpy(), b.real) <= 1e-8


@pytest.mark.parametrize("M", [None, "jacobi", "amg", pk.Jacobi, pk.AMG])
def test_update_on_a_part_of_the_pattern(backend, M):
    A, b = P(16), random(256)
    solver = pk.Solver(A, M(A) if callable(M) else M, backend)
    new = sp.csr_array(sp.kron(sp.eye_array(16), T(16)) + diagonal(np.linspace(1, 9, 256)))
    solver.update(new)
    assert residual(new, solver.solve(b).x, b) <= 1e-8
    last = diagonal(np.arange(1, 257))
    solver.update(last)
    # Multigrid keeps its prolongators, which may cost it an iteration.
    fresh = pk.Solver(last, M(last) if callable(M) else M, backend).solve(b)
    allowed = (fresh.preconditioner == "amg") * (1 + is_mixed(backend))  # in each correction
    assert abs(solver.solve(b).iterations - fresh.iterations) <= allowed
    with pytest.raises(ValueError, match="A_new"):
        solver.update(A + np.nan * sp.eye_array(256, k=5))
    assert error(solver.solve(b).x, b / np.arange(1, 257)) < 1e-6


@pytest.mark.parametrize("M", [None, "auto", "amg", "cholesky", pk.AMG, pk.Cholesky])
def test_update_on_any_pattern(backend, M):
    A, b = T(900) + diagonal(np.ones(900)), random(900)
    solver = pk.Solver(A, M(A) if callable(M) else M, backend)
    for new in (P(30), 2 * P(30), shuffled(P(30)), A, P(30).toarray()):
        solver.update(new)
        assert residual(new, solver.solve(b).x, b) <= 1e-8


def test_a_pattern_that_flickers_settles_and_one_that_wanders_stays_small():
    across, down = sp.kron(sp.eye_array(20), T(20), "csr"), sp.kron(T(20), sp.eye_array(20), "csr")
    solver = pk.Solver(across)
    for step, new in enumerate([down, across, down, P(20)]):
        solver.update(new)
        assert solver._operators.A.has_new_pattern == (step == 0)
    for k in range(2, 12):
        new = sp.diags_array([-1.0, 3.0, -1.0], offsets=[-k, 0, k], shape=(400, 400))
        solver.update(new)
        assert solver._operators.A.entries <= 2 * new.nnz


def test_updated_multigrid_is_as_good_as_new():
    A = shuffled(grid((41, 40, 43)))
    new, b = sp.csr_array(7 * A + diagonal(1e-3 * A.diagonal())), random(A.shape[0])
    solver = pk.Solver(A, "amg")
    solver.update(new)
    result = solver.solve(b)
    assert residual(new, result.x, b) <= 1e-8
    assert result.iterations <= pk.Solver(new, "amg").solve(b).iterations + 1


@pytest.mark.parametrize("name", ["5 diagonals", "blocks with holes", "scattered blocks", "ragged"])
def test_an_update_keeps_the_layout(name):
    build, layout = STRUCTURES[name]
    A = build()
    scale = diagonal(np.linspace(1, 2, A.shape[0]))
    new, b = sp.csr_array(scale @ A @ scale), random(A.shape[0])
    solver = pk.Solver(A, "jacobi")
    solver.update(new)
    result = solver.solve(b, rtol=0, maxiter=20)
    assert result.layout == layout
    assert error(result.x, pk.cg(new, b, rtol=0, maxiter=20, M="jacobi").x) < 1e-10


def test_an_update_that_is_not_symmetric_is_not_taken_for_its_lower_half():
    A = grid((151, 147))
    solver = pk.Solver(A, "jacobi")
    new, b = sp.csr_array(A - 0.9 * sp.triu(A, 1)), random(A.shape[0])
    solver.update(new)
    assert residual(new, solver.solve(b).x, b) <= 1e-8


@pytest.mark.parametrize("M", ["amg", pk.AMG])
def test_an_update_keeps_the_aggregates(M):
    """A stretched grid has other aggregates, and so takes other steps on the same values."""
    A, b = P(60), random(3600)
    solver = pk.Solver(A, M(A) if callable(M) else M)
    stretched = sp.csr_array(sp.kronsum(T(60), 1e-3 * T(60)))
    other = pk.Solver(stretched, M(stretched) if callable(M) else M)
    other.update(A)
    assert other.solve(b).iterations != solver.solve(b).iterations
    for factor in (1e-3, 50):
        solver.update(factor * A)
        result = solver.solve(b)
        assert residual(factor * A, result.x, b) <= 1e-8
        assert result.iterations <= 12


@pytest.mark.parametrize("M", [None, "ic", "amg", pk.AMG])
def test_updates_keep_nothing_of_the_earlier_matrices(M):
    solver, live = pk.Solver(P(20), M(P(20)) if callable(M) else M), []
    for factor in range(2, 7):
        solver.update(factor * P(20))
        gc.collect()
        live.append(_core.live_allocations())
    assert live[-1] == live[1]


@pytest.mark.parametrize("M", ["amg", pk.AMG])
def test_a_dense_matrix_may_fill_in(M):
    A, b = P(30).toarray(), random(900)
    solver = pk.Solver(A, M(A) if callable(M) else M)
    for new in (2 * A, A + 1e-3, A):
        solver.update(new)
        assert residual(new, solver.solve(b).x, b) <= 1e-8


def test_an_operator_is_updated_by_another_and_keeps_a_preconditioner_of_entries():
    A, b = P(20), random(400)
    solver = pk.Solver(pk.operator(A.__matmul__, 400, float), pk.AMG(A))
    solver.update(pk.operator((2 * A).__matmul__, 400, float))
    with pytest.raises(TypeError, match="same kind"):
        solver.update(A)
    result = solver.solve(b)
    assert residual(2 * A, result.x, b) <= 1e-8
    assert result.iterations <= 12


def test_threads_take_turns_and_a_callback_cannot_re_enter():
    solver, rhs = pk.Solver(P(30), "amg"), random((8, 900))
    with ThreadPoolExecutor(4) as pool:
        for b, result in zip(rhs, pool.map(solver.solve, rhs), strict=True):
            assert residual(P(30), result.x, b) <= 1e-8
    with pytest.raises(RuntimeError, match="inside"):
        solver.solve(rhs[0], callback=solver.solve)


def with_a_disc(A, centre):
    """Identity rows and columns in a disc, on A's pattern."""
    m = round(A.shape[0] ** 0.5)
    free = diagonal(np.hypot(*(np.indices((m, m)).reshape(2, -1) - m * centre)) > m / 5)
    return sp.csr_array(free @ A @ free + sp.eye_array(m * m) - free)


@pytest.mark.parametrize("M", ["amg", pk.AMG])
def test_a_stale_multigrid_is_rebuilt(M):
    A, b = P(120), random(14_400)
    first = with_a_disc(A, 0.2) + 1e-300 * A
    solver, made = pk.Solver(first, M(first) if callable(M) else M), []
    for centre in np.linspace(0.2, 0.8, 13):
        solver.update(with_a_disc(A, centre))
        made.append(solver.solve(b).iterations)
    assert max(made) > 1.5 * made[0]
    assert np.mean(made) < 3 * made[0]
    assert min(made[6:]) <= made[0] + 2


def test_solves_alone_replace_a_stale_multigrid():
    A, b = P(120), random(14_400)
    solver = pk.Solver(with_a_disc(A, 0.3) + 1e-300 * A, "amg")
    solver.update(with_a_disc(A, 0.7))
    made = [solver.solve(b).iterations for _ in range(4)]
    assert made[-1] <= pk.cg(with_a_disc(A, 0.7), b, rtol=1e-8, M="amg").iterations + 1 < made[0]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
@pytest.mark.parametrize("M", [None, "auto", pk.Jacobi, pk.AMG])
def test_a_copy_works_alone(backend, clone, M):
    A, b = sp.block_diag([N(9), T(7)], "csr"), random(16)
    solver = pk.Solver(A, M(A) if callable(M) else M, backend, nullspace="components")
    solver.update(2 * A)
    other = clone(solver)
    solver.update(5 * A)
    result = other.solve(b)
    assert result.backend == backend
    assert error(result.x, np.linalg.pinv(2 * A.toarray()) @ b) < 1e-6
