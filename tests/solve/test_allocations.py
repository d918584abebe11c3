"""Each allocation of set-up and solve fails in turn: MemoryError, no leak, and nothing spoilt."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import graphs, hard
from support.chance import normal
from support.definite import BUILDERS
from support.drawn import on_threads
from support.models import N, P, T, easy_system, penalised, random, typed, whole
from support.pdes import elasticity, with_fixed
from support.refusals import walk, walk_on
from support.structures import grid

import pykernels as pk
from pykernels._runtime.backends import GPUS

FLOAT64 = np.dtype(float)
BRIEFLY = {"rtol": 0, "maxiter": 2}


@pytest.fixture(autouse=True)
def three_threads():
    with on_threads(3):
        yield


def eight_columns(A):
    return random((A.shape[0], 8), A.dtype)


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_each_preconditioner(name, dtype):
    A = typed(grid((15, 16), full=True), dtype)
    B = eight_columns(A)
    walk(lambda: pk.Solver(A, BUILDERS[name](A)).solve(B, "Mb", **BRIEFLY).x)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["blocks", "ic", "amg"])
def test_set_up_on_threads(name):
    A = T(49_152) if name == "ic" else P(111)
    b = random(A.shape[0])
    walk(lambda: BUILDERS[name](A) @ b)


@pytest.mark.unsanitized
def test_multigrid_with_nodes():
    A = elasticity(5)
    b = random(A.shape[0])
    walk(lambda: pk.AMG(A, block_size=3) @ b)


@pytest.mark.parametrize("kind", graphs.each_kind())
def test_each_layout(kind):
    build, layout, _ = graphs.KINDS[kind]
    A = build(np.random.default_rng(0), FLOAT64)
    b = normal(np.random.default_rng(0), A.shape[0], FLOAT64)

    def task():
        solver = pk.Solver(A, "jacobi", "threads")
        solver.update(A)
        result = solver.solve(b, **BRIEFLY)
        assert result.layout == layout
        return result.x

    walk(task)


@pytest.mark.unsanitized
@pytest.mark.parametrize("M", ["jacobi", "matrix"])
def test_a_solve_that_reorders_on_the_way(M):
    A = graphs.scattered(np.random.default_rng(0), FLOAT64)
    b, M = random(A.shape[0]), sp.eye_array(A.shape[0], format="csr") if M == "matrix" else M

    def task():
        result = pk.cg(A, b, rtol=0, maxiter=26, M=M)
        assert result.layout == "slices"
        return result.x

    walk(task)


@pytest.mark.unsanitized
def test_a_long_solve_that_moves_on():
    A, b = T(1500), random(1500)

    def task():
        result = pk.cg(A, b, M="auto")
        assert result.preconditioner != "jacobi"
        return result.x

    walk(task)
    walk(lambda: pk.cg(A, b, rtol=0, maxiter=600).history)
    walk_on(lambda: pk.Solver(A), lambda solver: np.array(solver.solve(b).converged))


@pytest.mark.filterwarnings("ignore::pykernels.ConvergenceWarning")
def test_functions_callbacks_and_diagnoses(backend):
    A, b = N(4), np.arange(4.0)
    function = pk.operator(A.dot, 4, float, matmat=A.dot, diagonal=A.diagonal())
    walk(lambda: pk.cg(function, b, backend=backend, callback=np.copy).x)
    walk(lambda: pk.cg(A.toarray(), b, backend=backend, M="jacobi").x)
    walk(lambda: pk.solve(function, np.c_[b, b], backend=backend, nullspace="constant"))


@pytest.mark.parametrize("M", ["jacobi", "ic", pytest.param("amg", marks=pytest.mark.unsanitized)])
def test_a_solver_survives(M):
    A = grid((6, 6, 7), full=True)
    B, new = eight_columns(A), sp.csr_array(A + sp.eye_array(A.shape[0]))

    def together(solver):
        result = solver.solve(B, **BRIEFLY)
        assert result.columns[0]._shared
        return result.x

    def updated(solver):
        solver.update(new)
        return solver.solve(B[:, 0], **BRIEFLY).x

    for task in (together, updated, lambda solver: solver.solve(1j * B[:, 0], **BRIEFLY).x):
        walk_on(lambda: pk.Solver(A, M), task)


def test_a_solver_keeps_its_values_when_an_update_fails():
    A, b, _ = easy_system(15)
    solver = pk.Solver(A, "amg")
    expected = solver.solve(b).x

    def task():
        try:
            solver.update(A)
        except MemoryError:
            assert np.array_equal(solver.solve(b).x, expected)
            raise
        return solver.solve(b).x

    walk(task)


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", ["scattered", "dense"])
def test_a_matrix_survives_its_tuning(kind):
    A = graphs.KINDS[kind][0](np.random.default_rng(0), FLOAT64)
    b = random(A.shape[0])
    walk_on(lambda: pk.Matrix(A), lambda matrix: pk.cg(matrix, b, M="jacobi", **BRIEFLY).x)


@pytest.mark.filterwarnings("ignore::pykernels.ConvergenceWarning")
def test_a_batch(backend):
    m = 2 if backend in GPUS else 20
    matrices = [P(m), P(m).toarray(), P(m).tocoo(), T(m * m), P(m) * np.nan]
    rhs = np.ones((5, m * m))

    def task():
        results = pk.cg_batch(matrices, rhs, M="jacobi", backend=backend, **BRIEFLY)
        assert (results[0].threads > 1) == (backend in ("threads", "openmp"))
        return np.array([result.x for result in results])

    walk(task)


@pytest.mark.unsanitized
def test_the_hosts_part_of_multigrid_on_a_gpu(gpu):
    A = pk.Matrix(T(201), gpu)
    walk(lambda: np.array(str(pk.AMG(A))))


def test_components_and_the_scaled_test():
    heavy, b, _ = penalised(6, 1e30)
    A = sp.block_diag([heavy, N(5)], "csr")
    walk(lambda: pk.solve(A, np.append(b, random(5)), nullspace="components"))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_array.toarray])
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_cholesky(form, dtype):
    A = form(typed(grid((5, 6), full=True), dtype))
    B = eight_columns(A)
    walk(lambda: pk.Cholesky(A) @ B)
    walk(lambda: pk.cg(A, B[:, 0], M="cholesky").x)


def test_cholesky_on_threads_with_an_unsymmetric_pattern():
    A = with_fixed(P(90), np.arange(8100) % 50 == 0, columns_too=False)
    walk(lambda: pk.cg(A, random(8100), M="cholesky", **BRIEFLY).x)


def test_a_solver_survives_a_new_factor():
    A, new, x = P(20), grid((20, 20)), whole(400)

    def task(solver):
        solver.update(new)
        return np.round(solver.solve(new @ x, rtol=1e-12).x, 5)

    walk_on(lambda: pk.Solver(A, "cholesky"), task)


def test_a_solve_that_weighs_a_factor():
    A, b = P(20) @ P(20), random(400)

    def task():
        result = pk.cg(A, b, M="auto")
        assert result.preconditioner == "cholesky"
        return result.x

    walk(task)


@pytest.mark.parametrize("name", ["units", "rotations", "hubs"])
def test_multigrid_with_nothing_given(name):
    A = {"units": hard.rescaled(P(16)), "rotations": hard.beam(2), "hubs": hard.tail(3000)}[name]
    b = random(A.shape[0])
    walk(lambda: pk.AMG(A) @ b)


@pytest.mark.parametrize("method", ["auto", "minres", "bicgstab", "gmres"])
def test_each_method(method):
    A, b = sp.csr_array(P(4) - sp.eye_array(16)), random(16)
    walk_on(lambda: pk.Solver(A, "jacobi", method=method), lambda solver: solver.solve(b).x)
    walk(lambda: pk.solve(1j * A, b, method=method if method != "minres" else "auto", M="jacobi"))


def test_fixed_rows():
    is_fixed = np.arange(36) < 6
    A = sp.csr_array(sp.diags_array(1.0 * is_fixed) - sp.diags_array(1.0 * ~is_fixed) @ P(6))
    b = random(36)
    walk(lambda: pk.solve(A, b, M="cholesky"))


def test_a_block_of_columns():
    B = random((25, 20))
    walk(lambda: pk.solve(P(5), B, M="cholesky"))
