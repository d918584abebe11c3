"""Matrices on the caller's own partition, and planned takes."""

import numpy as np
import pytest
from support.checks import error
from support.models import P, random, typed
from support.spread import LAST, RANK, SIZE, assert_is, several

import pykernels as pk
from pykernels import mpi


def scattered_rows(n, holders=SIZE):
    order = np.random.default_rng(0).permutation(n)
    return order[RANK::holders] if holders > RANK else order[:0]


def from_local(A, owned, **options):
    ghosts = np.setdiff1d(A[owned].indices, owned)[::-1]
    return mpi.from_local(A[owned][:, np.r_[owned, ghosts]], owned, ghosts, **options)


def from_entries(A, owned, **options):
    i, j, values = (each[RANK::SIZE] for each in (A.tocoo().row, A.tocoo().col, A.tocoo().data))
    return mpi.from_entries(i, j, values, A.shape[0], owned=owned, **options)


each_way = pytest.mark.parametrize("build", [from_local, from_entries])


@each_way
@pytest.mark.parametrize("holders", sorted({SIZE, max(1, SIZE - 1)}))
def test_the_partition_is_kept(build, holders):
    A, owned = typed(P(6), complex), scattered_rows(36, holders)
    D = build(A, owned)
    assert D.rows.tolist() == owned.tolist()
    assert owned.flags.writeable
    assert_is(D, A)


@each_way
@pytest.mark.large
def test_multigrid_on_top(build):
    A, x = P(60), random(3600)
    owned = np.array_split(np.arange(3600).reshape(60, 60).T.ravel(), SIZE)[RANK]
    D = build(A, owned)
    solver = pk.Solver(D, "amg")
    solver.update(build(2 * A, owned))
    result = solver.solve((2 * A @ x)[owned])
    assert result.iterations <= 15
    assert error(result.x, x[owned]) < 1e-5


@each_way
def test_a_row_that_no_rank_owns(build):
    owned = scattered_rows(36)
    with pytest.raises(ValueError, match="row 17 is owned by no rank"):
        build(P(6), owned[owned != 17])


@each_way
@several
def test_a_row_that_two_ranks_own(build):
    owned = np.arange(RANK, 36, SIZE)
    with pytest.raises(ValueError, match=f"row 0 is owned by both rank 0 and rank {LAST}"):
        build(P(6), np.append(owned, 0) if RANK == LAST else owned)


@each_way
def test_a_node_that_is_split(build):
    with pytest.raises(ValueError, match="rows together"):
        build(P(6), scattered_rows(36), block_size=3)


def test_a_planned_take():
    D = from_local(P(6), scattered_rows(36))
    wanted = np.random.default_rng(RANK).integers(36, size=(5 * RANK, 2))
    take = D.plan_take(wanted)
    for x in (random(36), random(36, "complex64"), random((36, 3)), random(36, seed=1)):
        assert np.array_equal(take(x[D.rows]), x[wanted])
    assert np.array_equal(take(D.vector(x[D.rows])), x[wanted])
    with pytest.raises(ValueError, match="this rank's"):
        take(x[D.rows] if RANK != LAST else np.ones(99))
    assert np.array_equal(take(x[D.rows]), x[wanted])
