"""Matrix as an object, and inside SciPy's solvers."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from numpy.testing import assert_allclose, assert_array_equal
from support.checks import error
from support.models import T, easy_system, random, whole

import pykernels as pk


@pytest.mark.parametrize("shape", [(17, 17), (9, 20), (20, 9), (0, 0)], ids=str)
def test_describes_its_source(backend, dtype, shape):
    dense = whole(shape, dtype) * (whole(shape, seed=1) > 0)
    A = pk.Matrix(sp.csr_array(dense), backend=backend)
    assert (A.shape, A.dtype, A.nnz) == (shape, dtype, np.count_nonzero(dense))
    assert_array_equal(A.diagonal(), dense.diagonal(), strict=True)
    assert_array_equal(A.to_scipy().toarray(), dense, strict=True)
    assert A.to_scipy().nnz == A.nnz
    x = whole(shape[1], dtype)
    for product in (A @ x, A.dot(x), A.matvec(x)):
        assert type(product) is np.ndarray
        assert_array_equal(product, dense @ x)


def test_is_an_independent_copy(backend):
    source, x = T(20), whole(20)
    A = pk.Matrix(source, backend=backend)
    for array in (source.data, source.indices, A.to_scipy().data, A.diagonal()):
        if array.flags.writeable:
            array[:] = 0
    assert_array_equal(A @ x, T(20) @ x)
    assert_array_equal(A.diagonal(), T(20).diagonal())
    assert_array_equal(A.to_scipy().toarray(), T(20).toarray())


def test_wrong_length(backend):
    with pytest.raises(ValueError, match=r"5.*6|6.*5"):
        pk.Matrix(T(5), backend=backend) @ np.ones(6)


@pytest.mark.parametrize("solver", [sla.minres, sla.gmres, sla.cg])
def test_scipy_solvers(cpu_backend, solver):
    A, b, x = easy_system(6)
    found, info = solver(pk.Matrix(A, backend=cpu_backend), b, rtol=1e-10)
    assert info == 0
    assert error(found, x) < 1e-7


@pytest.mark.parametrize(
    "largest_two",
    [
        lambda A: sla.eigsh(A, 2, v0=random(36))[0],
        lambda A: sla.lobpcg(A, random((36, 2)), tol=1e-6, maxiter=200)[0],
    ],
    ids=["eigsh", "lobpcg"],
)
def test_scipy_eigensolvers(cpu_backend, largest_two):
    A, _, _ = easy_system(6)
    found = largest_two(pk.Matrix(A, backend=cpu_backend))
    assert_allclose(np.sort(found), np.linalg.eigvalsh(A.toarray())[-2:], rtol=1e-8)


def test_transposes_take_vectors(backend, dtype):
    A, x = random((4, 6), dtype), random(4, dtype)
    K = pk.Matrix(sp.csr_array(A), backend)
    v = pk.Vector(x, backend)
    assert np.allclose((K.T @ v).to_numpy(), A.T @ x, atol=1e-5)
    assert np.allclose((K.H @ v).to_numpy(), A.conj().T @ x, atol=1e-5)
    assert K.T is K.T
