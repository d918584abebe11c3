"""A product that waits for its consumer gives the bits of one that is made at once."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.models import T, random

import pykernels as pk

LINES = [
    "{0} = {s} * {1}",
    "{0} = {1} * {s}",
    "{0} = {1} ** 2",
    "{0} = {1} * {2}",
    "{0} = {1} + {s} * {2}",
    "{0} = {s} * {1} - {s} * {2}",
    "{0} = {1} - {2}",
    "{0} = {1}",
    "{0} += {s} * {1}",
    "{0} -= {1}",
    "{0} *= {s}",
    "{0}[:] = {1}",
    "np.multiply({1}, {s}, out={0})",
    "np.subtract({1}, {2}, out={0})",
]


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "programs"), [(37, 200), (70_001, 5)])
def test_random_programs_give_numpys_bits(cpu_backend, precision, n, programs):
    rng = np.random.default_rng(n)
    for _ in range(programs):
        arrays = dict(zip("wxyz", rng.uniform(-1, 1, (4, n)).astype(precision), strict=True))
        vectors = {name: pk.Vector(array, cpu_backend) for name, array in arrays.items()}
        lines = [
            line.format(*rng.choice(list("wxyz"), 3), s=rng.uniform(-1, 1))
            for line in rng.choice(LINES, 12)
        ]
        for names in (arrays, vectors):
            exec("\n".join(lines), {"np": np}, names)
        for name, expected in arrays.items():
            assert_array_equal(vectors[name].to_numpy(), expected, "\n".join(lines))


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("n", [5, 1003, 200_003])
def test_a_folded_sum_has_the_bits_of_two_steps(threads, precision, n):
    x, y = random((2, n), precision)
    assert np.sum(pk.Vector(x) * pk.Vector(y)) == np.sum(pk.Vector(x * y))


CHANGES = {
    "axpy": lambda v: pk.axpy(1.0, v.copy(), v),
    "spmv": lambda v: pk.spmv(pk.Matrix(T(9)), v.copy(), out=v),
    "dlpack": lambda v: np.from_dlpack(v).fill(7),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_operand_changes_later(change):
    x = random(9)
    v = pk.Vector(x)
    multiple, square = 3 * v, v**2
    CHANGES[change](v)
    assert not np.array_equal(v.to_numpy(), x)
    assert_array_equal(pickle.loads(pickle.dumps(multiple)).to_numpy(), 3 * x)
    assert np.sum(square) == pytest.approx(x @ x)


def test_an_exported_vector_stays_shared():
    v = pk.Vector(np.ones(9))
    outside = np.from_dlpack(v)
    multiple, product = 3 * v, pk.Vector(np.ones(9)) * v
    v += v
    outside += 1
    assert [each.max() for each in (multiple, product, v)] == [3, 1, 3]


def test_a_buffer_is_not_reused_while_a_view_of_it_lives():
    v = pk.Vector(np.ones(100_000))
    view = np.from_dlpack(v + v)[10:]
    others = [v - v for _ in range(5)]
    assert (view.min(), others[-1].max()) == (2, 0)


def test_spare_buffers_go_with_the_last_vector():
    n = 100_003
    tracemalloc.start()
    v = pk.Vector(np.ones(n))
    many = [v + v for _ in range(10)]
    del many[1:]
    assert tracemalloc.get_traced_memory()[0] < 6 * 8 * n
    del many, v
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 8 * n
