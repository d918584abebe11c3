"""Helpers for the checks that run on every rank. Each rank builds the whole problem as well, so
that it can judge its own share without a message."""

import numpy as np
import pytest
import scipy.sparse as sp

import pykernels as pk
from pykernels import mpi
from support.models import P, diagonal, random, typed

WORLD = pk.world()
RANK, SIZE = WORLD.rank, WORLD.size
LAST = SIZE - 1

several = pytest.mark.skipif(SIZE == 1, reason="needs several ranks")


def communicator():
    """mpi4py's world."""
    return pytest.importorskip("mpi4py.MPI", exc_type=ImportError).COMM_WORLD


def everyone(value):
    """Each rank's value, gathered without the package under test."""
    return [value] if SIZE == 1 else communicator().allgather(value)


def on(rank, value, otherwise=None):
    return value if rank == RANK else otherwise


def band(n, rank=RANK, size=SIZE):
    """A rank's stretch of n rows."""
    return slice(n * rank // size, n * (rank + 1) // size)


def by_rows(A, **options):
    return mpi.from_rows(A[band(A.shape[0])], **options)


def shuffled(A, block_size=1):
    """A with its nodes in no useful order."""
    nodes = np.random.default_rng(1).permutation(A.shape[0] // block_size)
    order = (nodes[:, None] * block_size + np.arange(block_size)).ravel()
    return sp.csr_array(A[order][:, order])


def scrambled_system(dtype=float, m=12):
    """A, b and the solution, where consecutive rows would make a poor partition."""
    A = typed(shuffled(P(m) + diagonal(np.linspace(1, 5, m * m))), dtype)
    x = random(m * m, dtype)
    return A, A @ x, x


def assert_share(local, whole, D, within=0):
    """`local` is this rank's share of `whole`, to a fraction of the largest entry."""
    assert local.shape == whole[D.rows].shape
    assert np.abs(local - whole[D.rows]).max(initial=0) <= within * np.abs(whole).max(initial=0)


def assert_is(D, A):
    """D multiplies as A does, and its rows are each held once."""
    n = A.shape[0]
    assert D.shape == A.shape
    assert sorted(np.concatenate(everyone(D.rows))) == list(range(n))
    x = random(n, D.dtype, seed=5)
    assert_share((D @ x[D.rows]).to_numpy(), A @ x, D, 50 * np.finfo(D.dtype).eps)


def raises_everywhere(kind, culprit, words=""):
    return pytest.raises(kind, match=rf"(?s)(?=.*rank {culprit}\b)(?=.*{words})")
