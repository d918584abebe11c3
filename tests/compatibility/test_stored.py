"""What each release pickled or wrote still loads, and works. store.py made the files."""

import lzma
import pickle
from collections.abc import Sequence

import numpy as np
import originals as o
import pytest
import scipy.linalg
import scipy.sparse.linalg as spla
from numpy.testing import assert_allclose, assert_array_equal
from store import FORMATS, RELEASES, STORED

import pykernels as pk

B = o.wave(16)
DENSE = o.SMALL.toarray()
X = np.linalg.solve(DENSE, B)
FROM_FORMAT_2 = pytest.mark.parametrize("release", RELEASES[1:])


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(params=["as stored", "pickled again"])
def load(request, release):
    def load(name):
        value = pickle.loads(lzma.decompress((STORED / release / f"{name}.pickle.xz").read_bytes()))
        return value if request.param == "as stored" else pickle.loads(pickle.dumps(value))

    return load


def residual(A, x, b):
    return np.linalg.norm(b - A @ x) / np.linalg.norm(b)


def scipy_iterations(A, b, M):
    steps = []
    assert spla.cg(A, b, rtol=1e-8, M=M, callback=steps.append)[1] == 0
    return len(steps)


def test_a_result_has_every_field(load):
    result = load("result")
    x, info = result
    assert type(result) is pk.Result
    assert_allclose(x, X, rtol=1e-9)
    assert result.x is x
    assert (info, result.info, result.converged, result.columns) == (0, 0, True, ())
    assert result.reason is pk.Reason.CONVERGED
    assert (result.iterations, len(result.history), result.history[0]) == (16, 17, 1)
    assert result.residual == pytest.approx(residual(DENSE, x, B), abs=1e-15)
    assert result.condition == pytest.approx(np.linalg.cond(DENSE), rel=1e-3)
    assert (result.backend, result.threads, result.ranks) == ("threads", 1, 1)
    assert (result.preconditioner, result.layout, result.discarded) == ("none", "slices", 0)
    assert min(result.setup_seconds, result.solve_seconds) > 0
    assert repr(result).startswith(f"converged: {result.message}\n")


def test_a_failed_result(load):
    result = load("result_failed")
    assert result.reason is pk.Reason.NOT_SYMMETRIC
    assert (result.converged, result.info) == (False, -1)
    assert result.residual == pytest.approx(residual(o.SKEW, result.x, B))
    assert "symmetric" in result.message


@pytest.mark.parametrize("release", RELEASES[:1])
def test_a_result_that_moved_to_multigrid(load):
    result = load("result_auto")
    assert (result.converged, result.preconditioner) == (True, "amg")
    assert residual(o.SLOW, result.x, np.ones(1500)) <= 1e-7
    assert 1 < result.condition < 10  # of the iterations after the move alone


@FROM_FORMAT_2
def test_a_result_that_moved_to_a_factor(load):
    result = load("result_auto")
    assert (result.converged, result.preconditioner, result.iterations) == (True, "cholesky", 5)
    assert residual(o.SLOW, result.x, np.ones(1500)) <= 1e-7
    assert "jacobi (4 iterations), cholesky (1 iteration)" in repr(result)
    assert result.condition == pytest.approx(1)  # of the iterations after the move alone


def test_the_fields_that_format_2_added(load, release):
    result = load("result")
    assert result.mixed_precision is False
    assert (
        np.isnan(result.scaled_residual) if release == "d407dd5" else result.scaled_residual < 1e-12
    )


@FROM_FORMAT_2
def test_a_doubtful_result_and_its_warning(load):
    result, warning = load("result_doubtful")
    b, diagonal = o.PENALISED @ B, o.PENALISED.diagonal()
    expected = residual(o.PENALISED / diagonal[:, None], result.x, b / diagonal)
    assert result.converged
    assert result.scaled_residual == pytest.approx(expected)
    assert type(warning) is pk.AccuracyWarning
    assert "may be far off" in str(warning)


@FROM_FORMAT_2
def test_a_result_in_mixed_precision(load):
    result = load("result_mixed")
    assert (result.mixed_precision, result.backend, len(result.history)) == (True, "opencl", 28)
    assert "corrected in double" in repr(result)
    assert_allclose(result.x, 3 * X, rtol=1e-9)


def test_a_result_of_several_columns(load):
    result = load("result_columns")
    assert_allclose(result.x, np.linalg.solve(DENSE, o.wave((16, 3))), rtol=1e-8)
    assert_array_equal(np.column_stack([column.x for column in result.columns]), result.x)
    assert [column.reason for column in result.columns] == ["converged"] * 3
    assert result.iterations == max(column.iterations for column in result.columns)


def test_a_result_that_holds_a_vector(load):
    x = load("result_vector").x
    assert type(x) is pk.Vector
    assert_allclose(x.to_numpy(), X, rtol=1e-9)


def test_a_batch(load):
    results = load("batch")
    assert isinstance(results, Sequence)
    assert [result.reason for result in results] == ["converged", "not_symmetric", "converged"]
    assert [result.info for result in results[:2]] == [0, -1]
    assert_allclose(results[0].x, X, rtol=1e-9)
    assert_allclose(results[-1].x, np.linalg.solve(o.line(5).toarray(), B[:5]))
    assert "entry (0, 1)" in results[1].message
    assert (results[2].iterations, results[2].preconditioner) == (5, "jacobi")
    assert repr(results[0]).startswith("converged: ")


@pytest.mark.parametrize(
    ("name", "A", "dtype", "backend"),
    [
        ("matrix", o.SMALL, "float64", "threads"),
        ("matrix_dense", o.SMALL, "float64", "threads"),
        ("matrix_complex", o.HERMITIAN, "complex64", "serial"),
        ("matrix_cuda", o.SMALL, "float64", "cuda"),
    ],
)
def test_a_matrix(load, name, A, dtype, backend):
    if why_absent := pk.backends()[backend]:
        pytest.skip(why_absent)
    matrix, b = load(name), B.astype(dtype)
    assert (type(matrix), matrix.shape, matrix.dtype) == (pk.Matrix, A.shape, dtype)
    assert (matrix.backend, matrix.nnz) == (backend, 256 if name == "matrix_dense" else A.nnz)
    assert_array_equal(matrix.to_scipy().toarray(), A.toarray())
    assert_array_equal(matrix.diagonal(), A.diagonal())
    assert_allclose(matrix @ b, A @ b, atol=1e-5)
    assert_allclose((matrix.H @ matrix.vector(b)).to_numpy(), A @ b, atol=1e-5)
    assert residual(A, pk.solve(matrix, b), b) <= 1e-5
    solver = pk.Solver(matrix, M="amg")
    solver.update((2 * A).astype(dtype))
    assert residual(2 * A, solver.solve(b).x, b) <= 1e-5


@pytest.mark.parametrize(("name", "backend"), [("vector", "threads"), ("vector_cuda", "cuda")])
def test_a_vector(load, name, backend):
    if why_absent := pk.backends()[backend]:
        pytest.skip(why_absent)
    vector = load(name)
    assert (type(vector), vector.backend, vector.dtype) == (pk.Vector, backend, float)
    assert_array_equal((vector + vector).to_numpy(), 2 * B)
    assert pk.norm(vector) == pytest.approx(np.linalg.norm(B))


BLOCKS = scipy.linalg.block_diag(*(DENSE[k : k + 4, k : k + 4] for k in range(0, 16, 4)))


@pytest.mark.parametrize(
    ("name", "kind", "A", "inverse_of"),
    [
        ("jacobi", pk.Jacobi, o.SMALL, np.diag(DENSE.diagonal())),
        ("jacobi_block", pk.Jacobi, o.SMALL, BLOCKS),
        ("ic", pk.IC, o.line(16), o.line(16).toarray()),  # which has no fill to drop
        ("ic_fill", pk.IC, o.SMALL, DENSE),
    ],
)
def test_a_preconditioner_with_a_formula(load, name, kind, A, inverse_of):
    M = load(name)
    assert type(M) is kind
    assert repr(M).startswith(f"<{kind.__name__} preconditioner for 16 unknowns of float64")
    assert_allclose(M @ B, np.linalg.solve(inverse_of, B), rtol=1e-10)
    assert_allclose(M @ (1j * B), np.linalg.solve(inverse_of, 1j * B), rtol=1e-10)
    solver = pk.Solver(A, M=M, backend="threads")
    solver.update(3 * A)
    result = solver.solve(B)
    assert result.preconditioner == kind.__name__.lower()
    assert residual(3 * A, result.x, B) <= 1e-8


@pytest.mark.parametrize(
    ("name", "A", "most"),
    [
        ("amg", o.GRID, 9),
        ("amg_nodes", o.NODES, 24),  # 35 without its near-nullspace
        ("amg_of_matrix", o.GRID, 9),
        ("amg_levels", o.LARGE, 9),
        ("amg_reordered", o.UNEVEN, 10),
    ],
)
def test_multigrid(load, name, A, most):
    M, b = load(name), o.wave(A.shape[0])
    assert type(M) is pk.AMG
    assert f"block size {2 if name == 'amg_nodes' else 1}" in repr(M)
    assert scipy_iterations(A, b, M) <= most
    solver = pk.Solver(A, M=M, backend="threads")
    solver.update(3 * A)
    result = solver.solve(b)
    assert result.preconditioner == "amg"
    assert result.iterations <= most
    assert residual(3 * A, result.x, b) <= 1e-8


@FROM_FORMAT_2
@pytest.mark.parametrize(
    ("name", "A"),
    [("cholesky", o.SMALL), ("cholesky_dense", o.SMALL), ("cholesky_complex", o.HERMITIAN)],
)
def test_a_factor(load, name, A):
    F = load(name)
    assert (type(F), F.dtype) == (pk.Cholesky, A.dtype)
    assert F.logdet == pytest.approx(np.linalg.slogdet(A.toarray())[1])
    assert F.sign == 1
    assert 16 < F.nnz <= 136
    assert residual(A, F @ B, B) <= 1e-14
    result = pk.cg(A, B, M=F)
    assert (result.converged, result.preconditioner, result.iterations) == (True, "cholesky", 1)
    F.update(2 * A)
    assert residual(2 * A.T, F.solve(B, "T"), B) <= 1e-14


@FROM_FORMAT_2
@pytest.mark.parametrize(
    ("name", "A", "preconditioner", "backend"),
    [
        ("solver", o.SMALL, None, "threads"),
        ("solver_dense", DENSE, "cholesky", "serial"),
        ("solver_updated", 3 * o.GRID, "amg", "threads"),
        ("solver_singular", o.FLOATING, "jacobi", "threads"),
    ],
)
def test_a_solver(load, name, A, preconditioner, backend):
    solver, b = load(name), A @ o.wave(A.shape[0])
    assert type(solver) is pk.Solver
    result = solver.solve(b)
    assert result.backend == backend
    assert preconditioner in (None, result.preconditioner)
    assert residual(A, result.x, b) <= 1e-8
    solver.update(2 * A)
    assert residual(2 * A, solver.solve(b).x, b) <= 1e-8


@FROM_FORMAT_2
def test_a_solver_keeps_its_nullspace_and_its_function(load):
    assert load("solver_singular").solve(B - B.mean() + 1e-10).discarded > 0
    assert_allclose(load("solver_operator").solve(B).x, B / 2)


def test_an_operator(load):
    A, columns = load("operator"), o.wave((16, 3))
    assert_array_equal(A @ B, 2 * B)
    assert_allclose(pk.solve(A, columns, M="jacobi"), columns / 2)


def test_the_reasons(load):
    names = "converged maxiter stagnated stopped not_symmetric indefinite inconsistent"
    names += " bad_preconditioner not_finite"
    for reason, name in zip(load("reasons"), names.split(), strict=True):
        assert reason is pk.Reason[name.upper()]
        assert reason == name


def test_the_world(load, capsys):
    world = load("world")
    assert (world, world.rank, world.size) == (pk.world(), 0, 1)
    world.print("hello")
    assert capsys.readouterr().out == "hello\n"
    assert_allclose(pk.solve(o.SMALL, B, comm=world), X, atol=1e-7)


def test_a_convergence_error(load):
    error = load("convergence_error")
    assert (type(error), str(error)) == (pk.ConvergenceError, error.result.message)
    assert (error.result.reason, error.result.info) == ("maxiter", 2)
    assert_allclose(error.result.x, spla.cg(o.SMALL, B, maxiter=2)[0])


@FROM_FORMAT_2
def test_an_error_about_nan(load):
    error = load("not_finite_error")
    assert isinstance(error, ValueError)
    assert str(error) == "b must be finite, but has NaN in row 0"


def test_the_other_exceptions(load):
    expected = [(pk.BackendError, "a"), (pk.ConvergenceWarning, "b"), (pk.FileWarning, "c")]
    assert [(type(error), str(error)) for error in load("exceptions")] == expected


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_written_vector(suffix):
    assert_array_equal(pk.read_vector(STORED / RELEASES[0] / f"real.{suffix}"), np.arange(5) / 7)
    columns = pk.read_vector(STORED / RELEASES[0] / f"complex.{suffix}")
    assert_array_equal(columns, np.arange(6).reshape(3, 2) / (7 + 1j))
