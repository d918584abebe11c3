"""Moving vectors among ranks, and the kernels on them."""

import runpy

import numpy as np
import pytest
from support import TESTS
from support.models import T, whole
from support.spread import LAST, RANK, SIZE, assert_share, by_rows, everyone, on, scrambled_system

import pykernels as pk
from pykernels import mpi


@pytest.fixture(scope="module", params=["consecutive", "permuted", "mostly empty"])
def D(request):
    if request.param == "mostly empty":
        return by_rows(T(2))
    return (by_rows if request.param == "consecutive" else mpi.distribute)(scrambled_system()[0])


@pytest.mark.parametrize("columns", [(), (3,)])
def test_scatter_and_gather(D, dtype, columns):
    x = whole((D.shape[0], *columns), dtype)
    local = D.scatter(on(LAST, x), root=LAST)
    assert_share(local, x, D)
    assert local.dtype == dtype
    assert np.array_equal(D.gather(local), on(0, x))
    assert np.array_equal(D.gather(local, root=LAST), on(LAST, x))
    assert np.array_equal(D.gather(local, root=None), x)


def test_assemble_and_take(D, dtype):
    n = D.shape[0]
    indices = [np.random.default_rng(rank).integers(n, size=(5 + rank, 4)) for rank in range(SIZE)]
    values = [whole(some.shape, dtype, rank) for rank, some in enumerate(indices)]
    total = np.zeros(n, dtype)
    np.add.at(total, np.concatenate(indices), np.concatenate(values))
    assert_share(D.assemble(indices[RANK], values[RANK]), total, D)
    assert np.array_equal(D.take(total[D.rows], indices[RANK]), total[indices[RANK]])
    assert np.array_equal(D.take(total[D.rows], on(0, [n - 1], [])), on(0, total[-1:], []))


def test_write_vector(D, dtype, tmp_path):
    path = everyone(tmp_path)[0] / "x.npy"
    x = whole(D.shape[0], dtype)
    mpi.write_vector(path, x[D.rows], D)
    written = np.load(path)
    assert written.dtype == dtype
    assert np.array_equal(written, x)
    assert list(path.parent.iterdir()) == [path]


def test_reductions_cover_every_rank(D, dtype):
    x, y = (whole(D.shape[0], dtype, seed) for seed in (1, 2))
    u, v = D.vector(x[D.rows]), D.vector(y[D.rows])
    assert u.shape == x.shape
    assert pk.dot(u, v) == np.dot(u, v) == u @ v == x @ y
    assert pk.vdot(u, v) == np.vdot(u, v) == np.vdot(x, y)
    assert (np.sum(u), np.sum(u * v)) == (x.sum(), x @ y)
    assert (np.max(u), np.min(u), np.max(abs(u))) == (x.max(), x.min(), abs(x).max())
    assert pk.norm(u) == np.linalg.norm(u) == pytest.approx(np.linalg.norm(x), rel=1e-6)


def test_arithmetic(D, dtype):
    x, y = (whole(D.shape[0], dtype, seed) for seed in (1, 2))
    u, v = D.vector(x[D.rows]), D.vector(y[D.rows])
    assert_share((u * v - 2 * u + np.zeros_like(u)).to_numpy(), x * y - 2 * x, D)
    assert pk.axpy(3, u, v) is v
    assert_share(v.to_numpy(), y + 3 * x, D)


def test_spmv(dtype):
    A = T(15).astype(dtype)
    D, x = by_rows(A), whole(15, dtype)
    u = D.vector(x[D.rows])
    assert_share(pk.spmv(D, u).to_numpy(), A @ x, D)
    assert pk.spmv(D, u, out=u) is u
    assert_share(u.to_numpy(), A @ x, D)


def test_a_vector_as_b():
    A, b, x = scrambled_system()
    D = mpi.distribute(A)
    found = pk.solve(D, D.vector(b[D.rows]))
    assert_share(found.to_numpy(), x, D, 1e-6)
    assert np.sum(found) == pytest.approx(x.sum(), abs=1e-5)


def test_own_loop():
    conjugate_gradient = runpy.run_path(TESTS.parent / "examples/own_loop.py")["conjugate_gradient"]
    A, b, x = scrambled_system()
    D = mpi.distribute(A)
    assert_share(conjugate_gradient(D, D.vector(b[D.rows])).to_numpy(), x, D, 1e-6)
