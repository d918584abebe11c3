"""Definite matrices large enough, and so made, that each fast layout is chosen for one."""

import numpy as np
import scipy.sparse as sp

from support.models import P


def from_weights(weights):
    """A graph Laplacian with random weights on this pattern, made definite."""
    upper = sp.csr_array(sp.triu(weights, 1))
    upper.data = np.random.default_rng(1).uniform(0.5, 2, upper.nnz)
    edges = upper + upper.T
    return sp.csr_array(sp.diags(1.002 * edges.sum(axis=1) + 0.01) - edges)


def grid(shape, full=False):
    """Varying coefficients on the 2 d + 1 point stencil, or on the 3^d point one."""
    lines = [sp.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(m, m)) for m in shape]
    pattern = lines[0]
    for line in lines[1:]:
        pattern = (sp.kron if full else sp.kronsum)(pattern, line, format="csr")
    return from_weights(pattern)


def with_blocks(A, size):
    return sp.csr_array(sp.kron(A, 2 * np.eye(size) + 0.3 * np.ones((size, size)), format="csr"))


def shuffled(A, size=1):
    nodes = np.random.default_rng(2).permutation(A.shape[0] // size)
    order = (size * nodes[:, None] + np.arange(size)).ravel()
    return sp.csr_array(A[order][:, order]).sorted_indices()


def vertices_first(A):
    """Numbered as finite-element codes do: one kind of unknown after another."""
    order = np.argsort(np.arange(A.shape[0]) % 4, kind="stable")
    return sp.csr_array(A[order][:, order]).sorted_indices()


def with_long_rows(A):
    n = A.shape[0]
    hubs = np.repeat([5, n // 2, n - 1], n // 3)
    star = sp.csr_array((np.full(hubs.size, 1e-4), (hubs, np.arange(hubs.size))), shape=A.shape)
    star = star + star.T
    return sp.csr_array(A + sp.diags(star.sum(axis=1)) - star)


def thinned(A, share):
    """Some edges dropped, so that the rows differ in length and the graph may fall apart."""
    upper = sp.triu(A, 1).tocoo()
    keep = np.random.default_rng(3).random(upper.nnz) < share
    return from_weights(
        sp.coo_array((upper.data[keep], (upper.row[keep], upper.col[keep])), A.shape)
    )


def with_holes(A):
    """Zeros dropped from inside the blocks, as assemblers do."""
    entries = A.tocoo()
    keep = ((entries.row + entries.col) % 11 > 0) | (entries.row == entries.col)
    places = entries.row[keep], entries.col[keep]
    holed = sp.csr_array((entries.data[keep], places), A.shape)
    return sp.csr_array(holed + sp.diags(0.3 * abs(A - holed).sum(axis=1)))


class HalvedOrNot:
    """Whether half is stored turns on the precision and the threads."""

    __hash__ = None

    def __eq__(self, layout):
        return layout in ("slices", "half slices")


STRUCTURES = {
    "stencil": (lambda: P(150), "slices"),
    "5 diagonals": (lambda: grid((151, 147)), "diagonals"),
    "27 diagonals": (lambda: grid((17, 19, 18), full=True), "diagonals"),
    "few planes": (lambda: grid((3, 80, 81)), "diagonals"),
    "blocks of 2": (lambda: with_blocks(grid((61, 59), True), 2), "blocks of 2"),
    "blocks of 3": (lambda: with_blocks(grid((14, 15, 16)), 3), "blocks of 3"),
    "blocks of 6": (lambda: with_blocks(grid((31, 29)), 6), "blocks of 3"),
    "blocks with holes": (lambda: with_holes(with_blocks(grid((14, 15, 16)), 3)), "blocks of 3"),
    "scattered blocks": (lambda: shuffled(with_blocks(grid((150, 151)), 3), 3), "blocks of 3"),
    "scattered": (lambda: shuffled(grid((41, 40, 43))), "half slices"),
    "vertices first": (lambda: vertices_first(grid((150, 151), True)), "half slices"),
    "in pieces": (lambda: shuffled(thinned(grid((260, 261)), 0.45)), "half slices"),
    "ragged": (lambda: thinned(shuffled(grid((20, 21, 19), True)), 0.3), HalvedOrNot()),
    "long rows": (lambda: with_long_rows(grid((131, 127))), HalvedOrNot()),
    "scattered long rows": (lambda: with_long_rows(shuffled(grid((260, 261)))), HalvedOrNot()),
}
