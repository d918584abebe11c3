"""cg and solve on sound systems: operands, types, tolerances and callbacks."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.testing import assert_array_equal
from support.checks import assert_solved, error, is_mixed, residual, steps_type, tight
from support.models import P, T, diagonal, easy_system, random, typed, whole

import pykernels as pk

FORMATS = ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]
KINDS = {
    **{f"{name}_array": getattr(sp, f"{name}_array") for name in FORMATS},
    "csr_matrix": sp.csr_matrix,
    "dense": lambda A: A.toarray(order="C"),
    "dense-by-columns": lambda A: A.toarray(order="F"),
    "LinearOperator": sla.aslinearoperator,
    "operator": lambda A: pk.operator(A.dot, A.shape[0], A.dtype),
    "shape-and-matvec": lambda A: SimpleNamespace(shape=A.shape, matvec=A.dot),
    "Matrix": pk.Matrix,
}


def test_known_solution(backend, dtype, builtin_M):
    A, b, x = easy_system(5, dtype)
    result = pk.cg(A, b, rtol=tight(dtype), M=builtin_M, backend=backend)
    assert_solved(result, x)
    assert type(result.x) is np.ndarray
    assert result.x.dtype == dtype


def test_large_known_solution(cpu_backend, dtype, threads, builtin_M):
    A, b, x = easy_system(151, dtype)
    assert_solved(pk.cg(A, b, rtol=tight(dtype), M=builtin_M, backend=cpu_backend), x)


def test_large_dense_system(cpu_backend, dtype, threads):
    B, x = random((401, 401), dtype), random(401, dtype)
    A = B + B.conj().T + 200 * np.eye(401, dtype=dtype)
    assert_solved(pk.cg(A, A @ x, rtol=tight(dtype), backend=cpu_backend), x)


def test_large_scattered_system(cpu_backend, threads):
    A, b, x = easy_system(270)
    order = np.random.default_rng(0).permutation(len(b))
    assert_solved(pk.cg(A[order][:, order], b[order], rtol=1e-10, backend=cpu_backend), x[order])


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_A(kind, dtype):
    A, b, x = easy_system(5, dtype)
    assert_solved(pk.cg(KINDS[kind](A), b, rtol=tight(dtype)), x)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_M(kind, dtype):
    A, b, x = easy_system(5, dtype)
    inverse = sp.csr_array(np.linalg.inv(A.toarray()))
    result = pk.cg(A, b, rtol=tight(dtype), M=KINDS[kind](inverse))
    assert_solved(result, x)
    assert result.iterations == 1


@pytest.mark.parametrize(
    ("A_type", "b_type", "x_type"),
    [
        ("float32", "float64", "float64"),
        ("float64", "float32", "float64"),
        ("float32", "complex64", "complex64"),
        ("complex64", "float64", "complex128"),
        ("float64", "complex64", "complex128"),
        ("int8", "int64", "float64"),
        ("int8", "float32", "float64"),
        ("float32", "bool", "float64"),
        ("float32", "float16", "float64"),
        ("longdouble", "float32", "float64"),
        ("float32", "clongdouble", "complex128"),
    ],
)
@pytest.mark.parametrize("kind", ["csr_array", "dense"])
def test_promotion(A_type, b_type, x_type, kind):
    A, b = typed(T(6), A_type), whole(6, b_type)
    result = pk.cg(KINDS[kind](A), b, rtol=tight(x_type))
    assert result.x.dtype == x_type
    assert_solved(result, np.linalg.solve(A.toarray().astype(complex), b.astype(complex)))


@pytest.mark.parametrize("options", [{"x0": np.full(9, 1j)}, {"M": typed(P(3), complex)}], ids=list)
def test_complex_option_promotes_a_real_solve(options):
    A, b, x = easy_system(3)
    result = pk.cg(A, b, rtol=1e-10, **options)
    assert result.x.dtype == np.complex128
    assert_solved(result, x)


def test_real_Matrix_with_complex_b():
    x = random(9, complex)
    assert_solved(pk.cg(pk.Matrix(P(3)), P(3) @ x, rtol=1e-10), x)


def test_column_b():
    A, b, x = easy_system(4)
    assert_solved(pk.cg(A, b[:, None], rtol=1e-10), x)
    assert error(pk.solve(A, b[:, None]), x[:, None]) < 1e-6


@pytest.mark.parametrize("start", [None, "Mb", "array"])
@pytest.mark.parametrize("jacobi", [False, True])
def test_iterates_are_scipys(backend, dtype, start, jacobi):
    A, b, _ = easy_system(5, dtype)
    x0 = random(25, dtype, seed=1) if start == "array" else start
    ours, theirs = [], []
    M = diagonal(1 / A.diagonal()) if jacobi else None
    sla.cg(A, b, x0, M=M, maxiter=4, callback=lambda x: theirs.append(x.copy()))
    options = {"M": "jacobi" if jacobi else None, "maxiter": 4, "backend": backend}
    result = pk.cg(A, b, x0, callback=lambda x: ours.append(x.copy()), **options)
    assert error(ours, theirs) < tight(steps_type(result))
    assert error(pk.cg(A, b, x0, **options).x, theirs[-1]) < tight(steps_type(result))


@pytest.mark.parametrize(("rtol", "atol"), [(1e-3, 0), (0, 1e-3), (1e-9, 1e-2), (1e-3, 1e-9)])
def test_stops_at_the_first_iterate_within_tolerance(backend, builtin_M, rtol, atol):
    A, b, _ = easy_system(5)
    goal = max(rtol, atol / np.linalg.norm(b))
    seen = []
    options = {"rtol": rtol, "atol": atol, "M": builtin_M, "backend": backend}
    pk.cg(A, b, callback=lambda x: seen.append(residual(A, x, b)), **options)
    aim = goal / 2 if is_mixed(backend) else goal  # which leaves room for the device's rounding
    assert seen[-1] <= goal and aim < min(seen[:-1], default=1)
    assert pk.cg(A, b, **options).iterations == len(seen)


@pytest.mark.parametrize("name", ["rtol", "atol"])
def test_infinite_tolerance(name):
    result = pk.cg(T(5), np.ones(5), **{name: np.inf})
    assert (result.converged, result.iterations) == (True, 0)


def test_default_tolerances(dtype):
    A, b, _ = easy_system(10, dtype)
    assert 1e-6 < residual(A, pk.cg(A, b).x, b) <= 1e-5
    goal = max(tight(dtype), 1e-8)
    assert goal / 10 < residual(A, pk.solve(A, b), b) <= goal


def test_solve_preconditions_by_default():
    d = np.logspace(0, 6, 30)
    assert error(pk.solve(diagonal(d), d, maxiter=1), np.ones(30)) < 1e-12


def test_callback_stops_the_solve(backend):
    A, b, _ = easy_system(5)
    seen = []

    def stop_at_three(x):
        seen.append(x.copy())
        if len(seen) == 3:
            raise StopIteration

    result = pk.cg(A, b, callback=stop_at_three, backend=backend)
    assert (result.reason, result.converged) == ("stopped", False)
    assert result.info == result.iterations == 3
    assert_array_equal(result.x, seen[-1])


def test_callback_may_itself_solve(cpu_backend):
    A, b, x = easy_system(4)
    A = pk.Matrix(A, backend=cpu_backend)
    inner = []
    outer = pk.cg(A, b, rtol=1e-10, callback=lambda _: inner.append(pk.cg(A, 2 * b, rtol=1e-10)))
    assert_solved(outer, x)
    assert_solved(inner[-1], 2 * x)


@pytest.mark.parametrize("progress", [False, True])
def test_progress_goes_to_standard_error(capfd, progress):
    A, b, x = easy_system(5)
    assert_solved(pk.cg(A, b, rtol=1e-10, progress=progress), x)
    out, err = capfd.readouterr()
    assert (out, bool(err.strip())) == ("", progress)


def test_same_bits_run_after_run(cpu_backend, dtype, threads):
    A, b, _ = easy_system(151, dtype)
    runs = [pk.cg(A, b, M="jacobi", backend=cpu_backend) for _ in range(3)]
    assert len({(run.x.tobytes(), tuple(run.history), run.residual) for run in runs}) == 1
