"""Random definite matrices, each kind so made that it gets one layout."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

from support.chance import normal

HALVED_BYTES = 560_000  # of the entries, from which a layout may store half of them
ORDERED_BYTES = 270_000  # of a vector, from which scattered columns are reordered


def on_edges(rng, n, i, j, dtype):
    """Hermitian, with a diagonal that dominates. Edges that leave the matrix are dropped."""
    keep = (i != j) & (np.maximum(i, j) < n)
    half = sp.csr_array((normal(rng, keep.sum(), dtype), (i[keep], j[keep])), (n, n))
    edges = half + half.conj().T
    A = edges + sp.diags_array(1.2 * abs(edges).sum(axis=1) + rng.uniform(0.5, 2, n))
    return sp.csr_array(A, dtype=dtype)


def anywhere(rng, n, dtype):
    return on_edges(rng, n, *rng.integers(0, n, (2, rng.integers(4 * n + 1))), dtype)


def diffusion(rng, n, dtype):
    """A weighted path with short cuts, held weakly in place. For a complex type, with phases."""
    i = np.r_[np.arange(n), rng.integers(0, n, 2 * n)]
    j = np.minimum(i + np.r_[np.ones(n, int), rng.integers(2, 30, 2 * n)], n - 1)
    phases = np.exp(0.02j * rng.standard_normal(i.size)) if dtype.kind == "c" else 1
    half = sp.csr_array((rng.uniform(0.1, 2, i.size) * phases * (i != j), (i, j)), (n, n))
    edges = half + half.conj().T
    return sp.csr_array(sp.diags_array(abs(edges).sum(axis=1) + 0.02) - edges, dtype=dtype)


def _along(nodes, steps):
    return np.tile(nodes, len(steps)), (nodes + np.reshape(steps, (len(steps), -1))).ravel()


def _steps(rng, count, longest):
    """So far apart that no block of 2 or 3 is nearly full."""
    return 7 * (1 + rng.choice(longest // 7, count, replace=False)) - 3


def diagonals(rng, dtype):
    count = rng.integers(2, 16)
    n = int(rng.uniform(1.3, 4) * HALVED_BYTES / (dtype.itemsize + 2) / (2 * count + 1))
    n = min(n, 30_000)
    return on_edges(rng, n, *_along(np.arange(n), _steps(rng, count, n // 8)), dtype)


def stencil(rng, dtype):
    n, steps = rng.integers(200, 40_000), _steps(rng, rng.integers(1, 4), 150)
    values = normal(rng, len(steps), dtype)
    half = sp.diags_array(list(values), offsets=steps, shape=(n, n))
    return sp.csr_array(half + half.conj().T + 3 * abs(values).sum() * sp.eye_array(n), dtype=dtype)


def blocks(size, rng, dtype, scattered=False):
    """A few entries of the blocks are left out."""
    count = 2 if scattered else rng.integers(2, 6)
    fewest = HALVED_BYTES / (dtype.itemsize + 2) / (2 * count + 1) / size**2
    nodes = int(
        rng.uniform(1, 1.2) * ORDERED_BYTES / dtype.itemsize / size
        if scattered
        else rng.uniform(1.3, 4) * fewest
    )
    steps = rng.integers(1, 40, (count, nodes)) + 40 * np.arange(count)[:, None]
    i, j = _along(np.arange(nodes), np.r_[np.zeros((1, nodes), int), steps])
    place = np.arange(nodes + 40 * count)
    if scattered:
        rng.shuffle(place[:nodes])
    r, c = np.indices((size, size)).reshape(2, -1, 1)
    i, j = (size * place[i] + r).ravel(), (size * place[j] + c).ravel()
    keep = rng.random(i.size) > rng.choice([0, 0.03])
    return on_edges(rng, size * nodes, i[keep], j[keep], dtype)


def _unhalved(A):
    """One entry is 1% off its mirror image, so no layout may store half."""
    A.data[np.flatnonzero(A.indices != np.repeat(np.arange(A.shape[0]), np.diff(A.indptr)))[0]] *= (
        1.01
    )
    return A


def mesh(rng, dtype, scattered=False):
    """Rows of unequal length, some with no neighbours. A few reach past 16 bits."""
    n = int(rng.uniform(1, 1.2) * ORDERED_BYTES / 4)
    i = np.repeat(np.arange(n), rng.choice([0, 2, 5, 300], n, p=[0.1, 0.5, 0.3995, 0.0005]))
    j = i + rng.integers(1, 300, i.size)
    place = np.arange(n + 300)
    if scattered:
        rng.shuffle(place[:n])
    else:
        j[:3] = n - 1 - 500 * np.arange(3)
    A = on_edges(rng, n, place[i], place[j], dtype)
    scale = sp.diags_array(A.diagonal() ** -0.4)  # or the long rows would magnify CG's rounding
    return sp.csr_array(scale @ A @ scale).sorted_indices()


def ragged(rng, dtype):
    """Rows of unequal length, and a few long ones."""
    n = rng.integers(2_000, 12_000)
    i = np.repeat(np.arange(n), rng.choice([1, 2, 20, 400], n, p=[0.5, 0.4, 0.099, 0.001]))
    return _unhalved(on_edges(rng, n, i, i + rng.integers(1, 900, i.size), dtype))


def scattered(rng, dtype):
    """In many pieces, or in few."""
    n = int(rng.uniform(1, 1.3) * ORDERED_BYTES / dtype.itemsize)
    return _unhalved(on_edges(rng, n, *rng.integers(0, n, (2, int(n * rng.uniform(1, 3)))), dtype))


def dense(rng, dtype):
    n = rng.integers(256, 600)
    half = normal(rng, (n, n), dtype)
    return (half + half.conj().T + np.diag(rng.uniform(1, 2, n) * 5 * n**0.5)).astype(dtype)


# The matrices, their layout, and whether they are reordered.
KINDS = {
    "stencil": (stencil, "slices", False),
    "ragged": (ragged, "slices", True),
    "scattered": (scattered, "slices", True),
    "diagonals": (diagonals, "diagonals", False),
    "blocks of 2": (partial(blocks, 2), "blocks of 2", False),
    "blocks of 3": (partial(blocks, 3), "blocks of 3", False),
    "scattered blocks of 2": (partial(blocks, 2, scattered=True), "blocks of 2", True),
    "scattered blocks of 3": (partial(blocks, 3, scattered=True), "blocks of 3", True),
    "half slices": (mesh, "half slices", False),
    "scattered half slices": (partial(mesh, scattered=True), "half slices", True),
    "dense": (dense, "dense half", False),
}


def each_kind(but=()):
    """As parameters. The largest are too slow under a sanitizer."""
    slow = {kind: [pytest.mark.unsanitized] for kind in KINDS if kind.startswith("scattered")}
    return [pytest.param(kind, marks=slow.get(kind, ())) for kind in KINDS if kind not in but]
