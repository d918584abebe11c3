"""The matrices and vectors that the stored objects were made from. Nothing here is random.

A stored operator refers to `twice` and `twice_each` by this module's name, so all three must stay.
"""

import numpy as np
import scipy.sparse as sp


def line(n):
    return sp.csr_array(sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(n, n)))


def grid(m):
    return sp.csr_array(sp.kronsum(line(m), line(m)))


def wave(shape):
    return np.cos(np.arange(np.prod(shape)) ** 2.0).reshape(shape)


def with_uneven_rows(A):
    """A, with long couplings between every ninth row. Sorting such rows by length pays."""
    hubs = np.arange(0, A.shape[0], 9)
    i, j = np.tile(hubs, 6), np.concatenate([np.roll(hubs, k) for k in range(1, 7)])
    links = sp.csr_array((np.full(i.size, 0.125), (i, j)), shape=A.shape)
    links += links.T
    return sp.csr_array(A + sp.diags(links.sum(axis=1)) - links)


def twice(x):
    return 2 * x


def twice_each(columns):
    return 2 * columns


SMALL = sp.csr_array(grid(4) + sp.diags(np.arange(16.0)))
SKEW = sp.csr_array(SMALL + 9 * sp.eye(16, k=1))
HERMITIAN = sp.csr_array(SMALL + 0.5j * (sp.eye(16, k=1) - sp.eye(16, k=-1)))
FLOATING = sp.csr_array(grid(4) - sp.diags(grid(4).sum(axis=1)))
PENALISED = sp.csr_array(SMALL + sp.diags(1e12 * (np.arange(16) < 4)))
SLOW = line(1500)
GRID = grid(18)
LARGE = grid(48)
UNEVEN = with_uneven_rows(GRID)

# Two unknowns to a node, and scaled, so that the constants are no use to multigrid.
SCALES = 2.0 ** np.round(3 * wave(2 * 18 * 18))
NODES = sp.csr_array(sp.diags(SCALES) @ sp.kron(GRID, [[2, 1], [1, 2]]) @ sp.diags(SCALES))
MODES = np.tile(np.eye(2), (18 * 18, 1)) / SCALES[:, None]
