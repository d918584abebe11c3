"""Random problems on random partitions. Seeded generators give every rank the same draws, which
Hypothesis, with its shrinking on the rank that fails, would not."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import block_diag
from support import graphs, systems
from support.chance import SEED, TYPES, how_many, normal, pick
from support.models import whole
from support.spread import RANK, SIZE, WORLD, everyone
from support.textbook import assert_near, factor_on, iterate, jacobi

import pykernels as pk
from pykernels import mpi
from pykernels._runtime.backends import GPUS


def trials(count):
    """Most go to 2 and 3 ranks, and few to an emulated GPU."""
    is_cheap = SIZE in (2, 3) and pk.Vector([0]).backend not in GPUS
    seeds = range(how_many(count) if is_cheap else how_many(count / 12))
    return (np.random.default_rng([SEED, SIZE, k]) for k in seeds)


def cut(rng, A, size=1):
    """In stretches of any length, some empty."""
    ends = size * np.r_[0, np.sort(rng.integers(0, A.shape[0] // size + 1, SIZE - 1))]
    ends = np.r_[ends, A.shape[0]]
    return mpi.from_rows(sp.csr_array(A)[ends[RANK] : ends[RANK + 1]], block_size=size)


def spread(rng, A):
    entries = sp.coo_array(A)
    mine = rng.integers(0, SIZE, entries.nnz) == RANK
    triples = entries.row[mine], entries.col[mine], entries.data[mine]
    way = rng.integers(3 if entries.nnz else 2)
    if way == 2:
        return mpi.from_entries(*triples, A.shape[0])
    return cut(rng, A) if way else mpi.distribute(A)


def joined(D, share):
    """The whole array, gathered without the package under test."""
    rows, shares = zip(*everyone((D.rows, share)), strict=True)
    return np.concatenate(shares)[np.argsort(np.concatenate(rows))]


def test_kernels():
    for rng in trials(16):
        n, dtype = rng.integers(1, 60), pick(rng, *TYPES)
        A = sp.csr_array(whole((n, n), dtype, rng) * (rng.random((n, n)) < 3 / n))
        D, x, y = spread(rng, A), whole(n, dtype, rng), whole(n, pick(rng, *TYPES), rng)
        u, v = D.vector(x[D.rows]), D.vector(y[D.rows])
        assert (pk.dot(u, v), pk.vdot(u, v), np.sum(u)) == (x @ y, np.vdot(x, y), x.sum())
        assert pk.norm(u) == pytest.approx(np.linalg.norm(x), rel=1e-6)
        assert np.array_equal((D @ v - u * v).to_numpy(), (A @ y - x * y)[D.rows])
        assert np.array_equal(pk.spmv(D, np.c_[x, y][D.rows]), (A @ np.c_[x, y])[D.rows])
        assert np.array_equal(pk.axpy(2, u, u.copy()).to_numpy(), 3 * x[D.rows])


@pytest.mark.large
def test_factors_of_each_ranks_block():
    for rng in trials(12):
        size, dtype = rng.integers(1, 4), pick(rng, *TYPES)
        A = graphs.anywhere(rng, size * rng.integers(1, 20), dtype)
        D, x = cut(rng, A, size), normal(rng, A.shape[0], dtype)
        dense, mine = A.toarray().astype(complex), x[D.rows]
        nodes = dense * np.kron(np.eye(len(x) // size), np.ones((size, size)))
        blocks = [dense[rows][:, rows] for rows in everyone(D.rows)]
        L = block_diag(*(factor_on(block, block != 0) for block in blocks))
        for M, inverted in [
            (pk.Jacobi(D, block_size=size), nodes),
            (pk.IC(D), L @ L.conj().T),
            (pk.AMG(D, block_size=size), dense),
        ]:
            assert_near(joined(D, (M @ mine).to_numpy()), np.linalg.solve(inverted, x), 50)


@pytest.mark.large
@pytest.mark.skipif(SIZE != 2, reason="each rank needs a large block")
@pytest.mark.parametrize(
    "kind",
    ["ragged", "scattered", "diagonals", "half slices", "blocks of 2", "scattered blocks of 3"],
)
def test_each_layout_with_a_halo(kind):
    build, layout, _ = graphs.KINDS[kind]
    for rng in trials(1):
        dtype, M = pick(rng, *TYPES[: 4 if layout == "slices" else 2]), pick(rng, None, "jacobi")
        blocks = [build(rng, dtype) for _ in range(SIZE)]
        ends = np.cumsum([0, *(block.shape[0] for block in blocks)])
        links = rng.integers(0, ends[1], 500), rng.integers(ends[1], ends[2], 500)
        A = sp.block_diag(blocks, "csr") + graphs.on_edges(rng, ends[2], *links, dtype)
        D, B = mpi.from_rows(A[ends[RANK] : ends[RANK + 1]]), normal(rng, (ends[2], 8), dtype)
        solver, expected = pk.Solver(D, M), iterate(A, B[:, :2], 3, M and jacobi(A))
        alone, together = (solver.solve(b[D.rows], rtol=0, maxiter=3) for b in (B[:, 0], B))
        assert alone.layout == layout
        assert_near(joined(D, np.c_[alone.x, together.x[:, 1]]), expected, 300)


@pytest.mark.large
@pytest.mark.filterwarnings("ignore::pykernels.ConvergenceWarning")
def test_verdicts():
    verdicts = set()
    for rng in trials(40):
        is_large = rng.random() < 0.05
        n, kinds = (2300, [systems.large]) if is_large else (rng.integers(1, 10), systems.KINDS)
        case = systems.draw(rng, n, kinds=kinds)
        options = {"M": pick(rng, None, "jacobi", "ic", "amg", "auto"), **case.limits}
        options["maxiter"] = options["maxiter"] or (40 if is_large else None)
        if rng.random() < 0.3:
            result = pk.cg(case.A, case.b, case.x0, nullspace=case.nullspace, comm=WORLD, **options)
            x = result.x
        else:
            D = cut(rng, case.A)
            b, x0, null = (v[D.rows] if isinstance(v, np.ndarray) else v for v in case[1:4])
            result = pk.cg(D, b, x0, nullspace=null, **options)
            x = joined(D, result.x)
        assert len(set(everyone((result.reason, result.iterations)))) == 1
        systems.assert_truthful(result, case, case.b, x)
        verdicts.add(result.converged)
    assert verdicts == {True, False} or SIZE not in (2, 3)
