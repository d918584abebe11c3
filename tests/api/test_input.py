"""Unusual but legal input is solved, and the caller's arrays are left alone."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.checks import assert_solved, error, tight
from support.models import LAYOUTS, T, easy_system, random, typed

import pykernels as pk


def untidy(A, flaw):
    """The same matrix as CSR that is not in canonical form."""
    A, n = A.tocoo(), A.shape[0]
    i, j, values = A.row, A.col, A.data
    if flaw == "duplicates":
        # Unequal shares, so that a diagonal taken from one copy is not a multiple of the true one.
        share = (values * (i % 3 + 1) / 4).astype(A.dtype)
        i, j, values = np.r_[i, i], np.r_[j, j], np.r_[share, values - share]
    if flaw == "zeros":
        extra = np.arange(n)
        i, j = np.r_[i, extra], np.r_[j, (extra + n // 2) % n]
        values = np.r_[values, np.zeros(n, A.dtype)]
    order = np.lexsort((-j if flaw == "unsorted" else j, i))
    offsets = np.searchsorted(i[order], np.arange(n + 1))
    return sp.csr_array((values[order], j[order], offsets), shape=A.shape)


@pytest.mark.parametrize("flaw", ["unsorted", "duplicates", "zeros"])
def test_untidy_csr(backend, dtype, builtin_M, flaw):
    tidy, b, x = easy_system(4, dtype)
    A, x0 = untidy(tidy, flaw), np.ones(16, dtype)
    arrays = [A.data, A.indices, A.indptr, b, x0]
    before = [a.tobytes() for a in arrays]
    options = {"rtol": tight(dtype), "M": builtin_M, "backend": backend}

    assert_solved(pk.cg(A, b, x0, **options), x)
    early = [pk.cg(B, b, x0, maxiter=2, **options).x for B in (A, tidy)]
    assert error(*early) < tight(dtype)
    assert error(pk.Matrix(A, backend=backend).diagonal(), tidy.diagonal()) < tight(dtype)
    assert [a.tobytes() for a in arrays] == before
    assert [a.tobytes() for a in (A.data, A.indices, A.indptr)] == before[:3]


@pytest.mark.parametrize(
    ("offsets", "columns"),
    [("i8", "i8"), ("i8", "i4"), ("i4", "i8"), ("i2", "i1"), ("u4", "u2"), ("u8", "u8")],
)
def test_index_widths(backend, offsets, columns):
    A, b, x = easy_system(4)
    A.indptr, A.indices = A.indptr.astype(offsets), A.indices.astype(columns)
    assert_solved(pk.cg(A, b, rtol=1e-10, M="jacobi", backend=backend), x)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dense", [False, True])
def test_array_layouts(backend, dtype, layout, dense):
    A, b, x = easy_system(4, dtype)
    store = LAYOUTS[layout]
    if dense:
        A = store(A.toarray())
    else:
        A.data, A.indices, A.indptr = store(A.data), store(A.indices), store(A.indptr)
    x0 = store(random(16, dtype, seed=1))
    result = pk.cg(A, store(b), x0, rtol=tight(dtype), M="jacobi", backend=backend)
    assert_solved(result, x)
    assert result.x.dtype == dtype


def test_lists(backend):
    assert_solved(pk.cg([[2, -1], [-1, 2]], [0, 3], [5, 5], rtol=1e-10, backend=backend), [1, 2])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_numpy_matrix(backend):
    A, b, x = easy_system(3)
    result = pk.cg(np.matrix(A.toarray()), np.matrix(b).T, rtol=1e-10, M="jacobi", backend=backend)
    assert_solved(result, x)


RETURNS = {
    "column": lambda y: y[:, None],
    "wider-type": lambda y: y.astype(np.promote_types(y.dtype, np.longdouble)),
    "list": lambda y: y.tolist(),
    **LAYOUTS,
}


@pytest.mark.parametrize("returned", RETURNS)
def test_what_a_users_function_may_return(backend, dtype, returned):
    A, b, x = easy_system(3, dtype)
    convert = RETURNS[returned]
    operator = pk.operator(lambda v: convert(A @ v), 9, dtype)
    M = pk.operator(lambda v: convert(v / A.diagonal()), 9, dtype)
    result = pk.cg(operator, b, M=M, rtol=tight(dtype), backend=backend)
    assert_solved(result, x)
    assert result.x.dtype == dtype


def test_users_function_returns_its_argument(backend, dtype):
    A, b, x = easy_system(3, dtype)
    identity = pk.operator(lambda v: v, 9, dtype)
    assert_solved(pk.cg(A, b, M=identity, rtol=tight(dtype), backend=backend), x)
    assert_array_equal(pk.cg(identity, b, M=identity, backend=backend).x, b)


def test_exact_inverse_needs_three_products(backend, dtype):
    A, x = typed(T(10), dtype), random(10, dtype)
    products = []

    def matvec(v):
        products.append(None)
        return A @ v

    M = np.linalg.inv(A.toarray())
    result = pk.cg(pk.operator(matvec, 10, dtype), A @ x, M=M, rtol=tight(dtype), backend=backend)
    assert_solved(result, x)
    assert len(products) <= 3


@pytest.mark.parametrize("b", [[1.0, 2.5, -3.0], [1, Fraction(5, 2), -3], [1.0, 2j, 3]])
def test_numbers_in_an_array_of_objects(b):
    x = pk.solve(T(3), np.array(b, object))
    assert np.allclose(T(3) @ x, np.array(b, complex))
    assert np.iscomplexobj(x) == (2j in b)


def test_an_unknown_type_is_refused_without_being_indexed():
    class Tiles:
        shape = (900, 900)

        def __len__(self):
            return 900

        def __getitem__(self, index):
            raise AssertionError("it was indexed")

    with pytest.raises(TypeError, match="Tiles"):
        pk.solve(Tiles(), np.ones(900))
