"""Matrix products against SciPy. Entries are whole numbers, so the results must be equal."""

import functools

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from support.checks import error
from support.models import P, T, random, typed, whole

import pykernels as pk


def scattered(lengths, columns):
    """A pattern with about the given number of entries in each row, in random columns."""
    i = np.repeat(np.arange(len(lengths)), lengths)
    j = np.random.default_rng(0).integers(max(columns, 1), size=len(i))
    return sp.coo_array((np.ones(len(i)), (i, j)), shape=(len(lengths), columns))


def ragged(rows, columns):
    return scattered((np.arange(rows) * 5 + 3) % 12 * bool(columns), columns)


def long_rows(n):
    lengths = np.full(n, 2)
    lengths[[0, n // 2 + 1, n - 1]] = 2 * n
    return scattered(lengths, n)


def bands(n, *offsets):
    return sp.diags([1.0] * len(offsets), offsets, shape=(n, n))


def almost_stencil(m):
    A = P(m)
    A.data[97::1013] += 1
    return A


SIZES = [0, 1, 7, 8, 9, 15, 16, 17, 383, 384, 385]
SHAPES = [(0, 5), (5, 0), (1, 40), (40, 1), (9, 70), (70, 9)]
SMALL = {
    **{f"ragged-{n}": functools.partial(ragged, n, n) for n in SIZES},
    **{f"stencil-{n}": functools.partial(T, n) for n in SIZES[2:]},
    **{f"ragged-{m}x{n}": functools.partial(ragged, m, n) for m, n in SHAPES},
    "no-entries": lambda: sp.csr_array((20, 20)),
    "empty-rows": lambda: scattered([0] * 17 + [3] * 5 + [0] * 20 + [1] + [0] * 9, 52),
    "long-rows": lambda: long_rows(100),
    "full": lambda: np.ones((19, 19)),
    "bands": lambda: bands(70, -33, -1, 0, 2, 40),
    "stencil-2d": lambda: P(19),
}
LARGE = {
    "ragged": lambda: ragged(20_001, 20_001),
    "far-columns": lambda: ragged(70_003, 70_003),
    "near-16-bit-limit": lambda: bands(70_001, -32_768, -32_767, 0, 32_767),
    "past-16-bit-limit": lambda: bands(70_001, -65_536, -32_769, 0, 32_768, 65_536),
    "long-rows": lambda: long_rows(30_001),
    "empty-rows": lambda: scattered([0] * 20_000 + [30] * 4_001 + [0] * 20_000, 44_001),
    "tall": lambda: ragged(40_001, 50),
    "wide": lambda: scattered([30_000] * 5, 100_000),
    "stencil-2d": lambda: P(173),
    "stencil-3d": lambda: sp.kronsum(P(29), T(27)),
    "almost-stencil": lambda: almost_stencil(173),
}


@functools.lru_cache(maxsize=4)
def problem(build, dtype, stencil):
    """A, x and their product. A stencil keeps its repeated values; the rest get random ones."""
    A = sp.csr_array(build())
    if stencil:
        A = typed(A, dtype)
    else:
        A.data = whole(A.nnz, dtype)
    x = whole(A.shape[1], dtype, seed=1)
    return A, x, A @ x


def check_products(build, name, dtype, backend):
    A, x, expected = problem(build, dtype, "stencil" in name)
    matrix = pk.Matrix(A, backend=backend)
    assert_array_equal(matrix @ x, expected, strict=True)
    assert_array_equal(pk.spmv(A, x, backend=backend), expected, strict=True)
    out = np.full_like(expected, np.nan)
    assert pk.spmv(matrix, x, out=out) is out
    assert_array_equal(out, expected)

    # Padding must not carry NaN or infinity into rows that have no entry in that column.
    for bad in (np.nan, np.inf):
        spoiled = x.copy()
        spoiled[::29] = spoiled[-1:] = bad
        clean = np.isfinite(A @ spoiled)
        y = matrix @ spoiled
        assert_array_equal(np.isfinite(y), clean)
        assert_array_equal(y[clean], expected[clean])


@pytest.mark.parametrize("name", SMALL)
def test_small(backend, dtype, name):
    check_products(SMALL[name], name, dtype, backend)


@pytest.mark.parametrize("name", LARGE)
def test_large(dtype, cpu_backend, threads, name):
    check_products(LARGE[name], name, dtype, cpu_backend)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_array.toarray, pk.Matrix])
@pytest.mark.parametrize("columns", [0, 1, 3])
@pytest.mark.parametrize("order", "CF")
def test_several_columns(dtype, kind, columns, order):
    A, _, _ = problem(SMALL["ragged-9x70"], dtype, False)
    X = whole((70, columns), dtype).copy(order)
    assert_array_equal(pk.spmv(kind(A), X), A @ X, strict=True)


@pytest.mark.parametrize("shape", [*SHAPES, (17, 17)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_dense(backend, dtype, shape, order):
    A, x = whole(shape, dtype).copy(order), whole(shape[1], dtype, seed=1)
    assert_array_equal(pk.spmv(A, x, backend=backend), A @ x, strict=True)


def test_full_precision(backend, dtype):
    # A stencil whose values differ only in their last digits.
    A, x, eps = typed(T(100), dtype), random(100, dtype), np.finfo(dtype).eps
    A.data *= 1 + 100 * eps * random(A.nnz, dtype)
    assert error(pk.Matrix(A, backend=backend) @ x, A.astype(complex) @ x) < 4 * eps


@pytest.mark.parametrize("x_type", ["int64", "float32", "float64", "complex64"])
def test_mixed_types(dtype, x_type):
    A, x = typed(T(9), dtype), whole(9, x_type)
    assert_array_equal(pk.spmv(A, x), A @ x, strict=True)
    assert_array_equal(pk.Matrix(A) @ x, A @ x, strict=True)


def test_a_last_short_slice_with_no_entries(backend):
    A = sp.vstack([sp.csr_array(np.arange(1.0, 64 * 9 + 1).reshape(64, 9)), sp.csr_array((5, 9))])
    assert pk.spmv(A, np.ones(9), backend=backend).tolist() == (A @ np.ones(9)).tolist()
