"""The kernels against NumPy and SciPy, on whole numbers, whose sums are exact in any order."""

import operator

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.drawn import backends, dtypes, examples, generators, on_threads, storages, teams
from support.models import whole

import pykernels as pk

# Around a SIMD width, around a block, and enough for a team.
lengths = st.integers(0, 70) | st.integers(250, 1100) | st.integers(32_000, 170_000)
scalars = st.sampled_from([0, 1, -2, 0.5, np.float32(3), 2 - 1j, np.complex64(1j), True])
ARITHMETIC = [
    (operator.add, operator.iadd),
    (operator.sub, operator.isub),
    (operator.mul, operator.imul),
    (operator.truediv, operator.itruediv),
]


def vector(data, shape, backend):
    """An emulated GPU gets no more than a few blocks."""
    shape = shape % 1101 if backend == "cuda" and np.ndim(shape) == 0 else shape
    return data.draw(storages)(whole(shape, data.draw(dtypes), data.draw(generators)))


def assert_same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(found, expected)


@examples(50)
@given(backends, st.data(), lengths, teams)
def test_dots(backend, data, n, team):
    x, y = vector(data, n, backend), vector(data, n, backend)
    u, v = pk.Vector(x, backend), pk.Vector(y, backend)
    with on_threads(team):
        for ours, numpys in ((pk.dot, np.dot), (pk.vdot, np.vdot)):
            for found in (ours(x, y, backend=backend), ours(x, y), ours(u, v), numpys(u, v)):
                assert_same(found, numpys(x, y))
        assert_same(np.sum(u), np.sum(x))


@examples(50)
@given(backends, st.data(), lengths, teams, st.floats(-1, 0.9))
def test_norm_at_any_scale(backend, data, n, team, height):
    x = vector(data, n, backend)
    limits = np.finfo(x.dtype)
    scale = 2.0 ** int(height * -limits.minexp)
    with on_threads(team):
        found = pk.norm(data.draw(storages)(x * scale), backend=backend)
    assert found.dtype == x.real.dtype.newbyteorder("=")
    assert_allclose(float(found) / scale, np.linalg.norm(x.astype(complex)), rtol=2 * limits.eps)


@examples(50)
@given(backends, st.data(), lengths, teams, scalars)
def test_axpy(backend, data, n, team, alpha):
    x, y = vector(data, n, backend), vector(data, n, backend)
    expected, chosen = y + alpha * x, data.draw(st.sampled_from([backend, None]))
    with on_threads(team):
        if y.flags.writeable and expected.dtype.kind == y.dtype.kind:
            assert pk.axpy(alpha, x, y, backend=chosen) is y
            assert np.array_equal(y, expected)
        else:
            with pytest.raises((TypeError, ValueError), match="in place"):
                pk.axpy(alpha, x, y, backend=chosen)


@examples(50)
@given(backends, dtypes, lengths, teams, *[st.integers(0, 20), st.sampled_from([1, -1, 2])] * 2)
def test_axpy_within_one_array(backend, dtype, n, team, x_start, x_step, y_start, y_step):
    n = n % 1101 if backend == "cuda" else n
    found = whole(2 * n + 20, dtype)
    expected = found.copy()

    def views(array):
        return array[x_start:][::x_step][:n], array[y_start:][::y_step][:n]

    x, y = views(expected)
    y += 2 * x
    with on_threads(team):
        pk.axpy(2, *views(found), backend=None if team == 1 else backend)
    assert_same(found, expected)


@examples(60)
@given(backends, st.data(), lengths, teams, st.sampled_from(ARITHMETIC), scalars.filter(bool))
def test_vector_arithmetic(backend, data, n, team, operations, scalar):
    x, y = vector(data, n, backend), vector(data, n, backend)
    u, v = pk.Vector(x, backend), pk.Vector(y, backend)
    operation, in_place = operations
    with on_threads(team):
        pairs = [
            (operation(u, v), operation(x, y)),
            (operation(u, scalar), operation(x, scalar)),
            (operation(scalar, v), operation(scalar, y)),
            (-u, -x),
            (u**2, x * x),
        ]
        if np.can_cast(y.dtype, x.dtype, "same_kind"):
            pairs.append((in_place(u.copy(), v), in_place(x.astype(u.dtype), y)))
        pairs.append((in_place(u, u), operation(x, x)))
    for found, expected in pairs:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        rounding = 4 * np.finfo(found.dtype).eps if operation is operator.truediv else 0
        assert (abs(found.to_numpy() - expected) <= rounding * abs(expected)).all()


def careless_rows(rng, rows, cols, dtype):
    """Columns near the diagonal or anywhere, unsorted and repeated; empty rows, and long ones."""
    counts = rng.integers(rng.choice([0, 3]), rng.choice([4, 9]), rows) * (cols > 0)
    counts[rng.random(rows) < 2 / (rows + 1)] *= 40
    row, reach = np.repeat(np.arange(rows), counts), rng.choice([2, 50, cols + 1])
    columns = (row + rng.integers(-reach, reach, row.size)) % max(cols, 1)
    offsets = np.r_[0, counts.cumsum()]
    return sp.csr_array((whole(row.size, dtype, rng), columns, offsets), (rows, cols))


@examples(80)
@given(
    backends, st.data(), lengths, lengths, teams, st.sampled_from([(), (), (1,), (3,)]), generators
)
def test_spmv(backend, data, rows, cols, team, width, rng):
    rows, cols = (rows % 150, cols % 150) if backend == "cuda" else (rows // 4, cols)
    A, x = careless_rows(rng, rows, cols, data.draw(dtypes)), vector(data, (cols, *width), backend)
    expected = A @ x.astype(x.dtype.newbyteorder("="))
    forms = [A, A.tocsc(), A.tocoo()] + ([A.toarray(), A.toarray("F")] if rows * cols < 1e6 else [])
    A.indptr, A.indices = (a.astype(rng.choice(["i4", "i8"])) for a in (A.indptr, A.indices))
    form, out = data.draw(st.sampled_from(forms)), np.full_like(expected, np.nan)[::-1]
    with on_threads(team):
        assert_same(pk.spmv(form, x, backend=backend), expected)
        assert pk.spmv(pk.Matrix(form, backend), x, out) is out
    assert_same(out, expected)
