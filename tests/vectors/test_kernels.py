"""dot, vdot, norm and axpy against NumPy, and writing in place."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.models import LAYOUTS, T, random, typed, whole

import pykernels as pk


def check_kernels(x, y, backend):
    """x and y hold whole numbers, so the sums are exact."""
    assert pk.dot(x, y, backend=backend) == np.dot(x, y)
    assert pk.vdot(x, y, backend=backend) == np.vdot(x, y)
    assert pk.norm(x, backend=backend) == pytest.approx(np.linalg.norm(x), rel=3e-7)
    target = np.array(y, np.result_type(np.asarray(x), np.asarray(y), np.float32))
    alpha = 2 - 3j if target.dtype.kind == "c" else -2.5
    expected = target + alpha * np.asarray(x)
    assert pk.axpy(alpha, x, target, backend=backend) is target
    assert_array_equal(target, expected)


@pytest.mark.parametrize("n", [0, 1, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 383, 384, 385])
def test_short(backend, dtype, n):
    check_kernels(*whole((2, n), dtype), backend)


def test_long(cpu_backend, dtype, threads):
    check_kernels(*whole((2, 300_007), dtype), cpu_backend)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_array_layouts(backend, dtype, layout):
    x, y = whole((2, 21), dtype)
    store, A = LAYOUTS[layout], typed(T(21), dtype)
    check_kernels(store(x), store(y), backend)
    assert_array_equal(pk.spmv(A, store(x), backend=backend), A @ x)


@pytest.mark.parametrize("other", ["int64", "float32", "complex128"])
def test_mixed_types(dtype, other):
    check_kernels(whole(21, other), whole(21, dtype, seed=1), None)


def test_lists():
    check_kernels([1, 2, 3], [4.0, 5.0, 6.0], None)


def test_full_precision(backend, dtype):
    x, y = 3 + random((2, 100), dtype)
    close = {"rel": 20 * float(np.finfo(dtype).eps), "abs": 0}
    assert pk.dot(x, y, backend=backend) == pytest.approx(np.dot(x, y), **close)
    assert pk.norm(x, backend=backend) == pytest.approx(np.linalg.norm(x), **close)
    assert np.iscomplexobj(pk.dot(x, y, backend=backend)) == (dtype.kind == "c")
    assert not np.iscomplexobj(pk.norm(x, backend=backend))
    expected = y + x / 3
    assert pk.axpy(1 / 3, x, y, backend=backend) == pytest.approx(expected, **close)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_values_propagate(backend, bad):
    x = np.r_[np.ones(20), bad]
    assert_array_equal([pk.dot(x, x, backend=backend), pk.norm(x, backend=backend)], [bad, bad])


def test_same_bits_run_after_run(cpu_backend, dtype, threads):
    x, y = random((2, 300_007), dtype)
    assert len({pk.dot(x, y, backend=cpu_backend) for _ in range(10)}) == 1


# Each stores T x in y, which holds zeros.
WRITERS = {
    "axpy": lambda x, y: pk.axpy(1, T(len(x)).astype(x.dtype) @ x, y),
    "spmv": lambda x, y: pk.spmv(T(len(x)).astype(x.dtype), x, out=y),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("layout", ["strided", "reversed", "unaligned", "byte-swapped"])
def test_target_in_any_layout_is_written(dtype, writer, layout):
    x, y = whole(21, dtype), LAYOUTS[layout](np.zeros(21, dtype))
    assert WRITERS[writer](x, y) is y
    assert_array_equal(y, T(21) @ x)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "y",
    [LAYOUTS["read-only"](np.zeros(5, complex)), [0j] * 5, np.zeros(5), np.zeros(4, complex)],
    ids=["read-only", "list", "real", "short"],
)
def test_impossible_target(writer, y):
    with pytest.raises((TypeError, ValueError)):
        WRITERS[writer](whole(5, complex), y)
    assert not np.any(y)


def test_complex_alpha_with_a_real_target():
    with pytest.raises((TypeError, ValueError)):
        pk.axpy(1j, np.ones(3), np.ones(3))


@pytest.mark.parametrize("function", [pk.dot, pk.vdot, lambda x, y: pk.spmv(np.diag(x), y)])
def test_lengths_differ(function):
    with pytest.raises(ValueError, match=r"3.*4|4.*3"):
        function(np.ones(3), np.ones(4))


@pytest.mark.parametrize("n", [40, 100_003])
@pytest.mark.parametrize("shift", [-9, -1, 0, 1, 9])
def test_overlap(cpu_backend, dtype, n, shift):
    memory, A = whole(n + 18, dtype), typed(T(n), dtype)
    x, y = memory[9 : 9 + n], memory[9 + shift : 9 + shift + n]
    expected = y + 2 * x
    assert_array_equal(pk.axpy(2, x, y, backend=cpu_backend), expected)
    expected = A @ x
    pk.spmv(A, x, out=y, backend=cpu_backend)
    assert_array_equal(y, expected)
