"""The shared library, which .ci/c-library names, against the Python package."""

import ctypes
import os
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest
from support.models import N, random, typed
from support.pdes import jumping

import pykernels as pk

C = ctypes.CDLL(os.environ["LIBRARY"])
TYPES = ["float32", "float64", "complex64", "complex128"]


def struct(**fields):
    class Struct(ctypes.Structure):
        _fields_ = [("size", c_size_t), *fields.items()]

    return lambda **values: Struct(size=ctypes.sizeof(Struct), **values)


Place = struct(backend=c_char_p, threads=c_int64)
Options = struct(  # without `method`, as a program built on release 0.1.0 has it
    place=c_void_p,
    preconditioner=c_char_p,
    M=c_void_p,
    block_size=c_int,
    fill=c_int,
    near_nullspace=c_void_p,
    near_nullity=c_int,
    null_kind=c_int,
    null_vectors=c_void_p,
    nullity=c_int64,
)
Stopping = struct(rtol=c_double, atol=c_double, maxiter=c_int64, has_guess=c_int64)


def at(array):
    return c_void_p(array.ctypes.data)


def matrix_in_c(A):
    handle, sizes = c_void_p(), map(c_int64, A.shape)
    arrays = A.indices.itemsize, at(A.indptr), at(A.indices), at(A.data)
    assert not C.pk_matrix_from_csr(byref(handle), TYPES.index(A.dtype), *sizes, *arrays, None)
    return handle


def solve_in_c(A, b, options, rtol=0):
    """Before and after an update to twice A."""
    matrix, solver, xs = matrix_in_c(A), c_void_p(), np.empty((2, *b.T.shape), b.dtype)
    given, doubled = np.ascontiguousarray(b.T), 2 * A.data
    assert not C.pk_solver_create(byref(solver), matrix, byref(options))
    for x in xs:
        columns, stopping = c_int64(b.shape[1]), byref(Stopping(rtol=rtol))
        assert not C.pk_solver_solve(solver, columns, at(given), at(x), stopping, None)
        assert not C.pk_solver_update(solver, at(doubled))
    C.pk_solver_destroy(solver)
    C.pk_matrix_destroy(matrix)
    return xs.transpose(0, 2, 1)


def assert_same_bits(found, solver, A, b, rtol=None):
    assert np.array_equal(found[0], solver.solve(b, rtol=rtol).x)
    solver.update(2 * A)
    assert np.array_equal(found[1], solver.solve(b, rtol=rtol).x)


@pytest.mark.parametrize("columns", [1, 9])
@pytest.mark.parametrize("M", ["none", "jacobi", "ic", "amg", "cholesky", "auto"])
def test_solves(cpu_backend, dtype, threads, M, columns):
    A = typed(jumping(22, 3, 5, 10), dtype).tocsr()
    b, place = (
        random((A.shape[0], columns), dtype),
        Place(backend=cpu_backend.encode(), threads=threads),
    )
    options = Options(place=ctypes.addressof(place), preconditioner=M.encode())
    found = solve_in_c(A, b, options, rtol=1e-4)
    assert_same_bits(found, pk.Solver(A, None if M == "none" else M, cpu_backend), A, b, 1e-4)


@pytest.mark.parametrize(("kind", "name"), [(1, "constant"), (2, "components")])
def test_a_nullspace_and_the_defaults(kind, name):
    A, b = N(500).tocsr(), random((500, 1))
    assert_same_bits(solve_in_c(A, b, Options(null_kind=kind)), pk.Solver(A, nullspace=name), A, b)


def test_kernels(dtype):
    A, (x, y), alpha = (
        typed(jumping(9, 3, 5, 10), dtype).tocsr(),
        random((2, 729), dtype),
        random(1, dtype),
    )
    kind, n, product, total = TYPES.index(dtype), c_int64(729), np.empty_like(x), alpha.copy()
    assert not C.pk_spmv(matrix_in_c(A), at(x), at(product), None)
    assert np.array_equal(product, pk.Matrix(A) @ x)
    assert not C.pk_dot(kind, n, at(x), at(y), at(total), None)
    assert total[0] == pk.vdot(x, y)
    assert not C.pk_axpy(kind, n, at(alpha), at(x), at(product), None)
    assert np.array_equal(product, pk.axpy(alpha[0], x, pk.Matrix(A) @ x))
