"""A for set-up: real, in double, with a positive diagonal, in the iteration's order."""

from __future__ import annotations

import numpy as np

from pykernels import _core
from pykernels._arrays import FLOAT64, Array, DType, is_single, plain
from pykernels._operators.sources import Source
from pykernels._precond.rows import Rows
from pykernels._runtime.partition import INDEX, Partition, unknowns_of
from pykernels._runtime.space import Space
from pykernels._vectors.csr import Csr


def diagonal_of(csr: Csr, space: Space) -> Array:
    out = np.empty(csr.rows, csr.values.dtype)
    _core.diagonal(space.alone().call(), csr, out)
    return out


class Problem:
    def __init__(self, A: Source, space: Space, dtype: DType) -> None:
        csr, ghosts = A.local_rows(space, dtype)
        self.space, self.dtype = space, dtype
        self.has_fixed_pattern = not A.is_dense  # whose zeros are dropped
        self.parts = 2 if dtype.kind == "c" else 1  # reals in each of the caller's unknowns
        # Below this share of its terms, a sum may be the rounding of A's entries.
        self.noise = 1e-5 if is_single(A.dtype or dtype) else 1e-11
        if self.parts == 2:
            csr, ghosts = Csr(*_core.real_form(space.alone().call(), csr)), unknowns_of(ghosts, 2)
        csr = csr._replace(values=plain(csr.values, FLOAT64))
        self.diagonal = diagonal_of(csr, space)
        votes = space.ranks.gather_all(float(np.sign(self.diagonal).sum()))
        self.sign = -1 if sum(votes) < 0 else 1
        if self.sign < 0:
            csr, self.diagonal = csr._replace(values=-csr.values), -self.diagonal
        self.rows = Rows(csr, ghosts, Partition(space.ranks, csr.rows))
        self.position: Array | None = None  # of the caller's unknowns
        self.order: Array | None = None  # of the reals

    def follow(self, position: Array | None, block_size: int) -> None:
        """Collective: move to the iteration's order, if it keeps nodes whole."""
        A = self.rows
        if position is not None and block_size > 1:
            firsts = position[::block_size]
            if (firsts % block_size).any() or (
                position != unknowns_of(firsts // block_size, block_size)
            ).any():
                position = None
        self.position = position
        if not any(self.space.ranks.gather_all(position is not None)):
            return
        own = np.arange(A.csr.rows, dtype=np.int32)
        places = own if position is None else unknowns_of(position, self.parts)
        order = np.empty_like(own)
        order[places] = own
        numbers = A.with_ghosts(places.astype(INDEX) + A.columns.first)[own.size :]
        ghosts = np.sort(numbers)
        places = np.concatenate(
            [places, own.size + np.searchsorted(ghosts, numbers)],
            dtype=np.int32,
            casting="same_kind",
        )
        csr = Csr(*_core.permute(self.space.alone().call(), A.csr, order, places))
        self.rows = Rows(csr, ghosts, A.columns)
        self.order, self.diagonal = order, self.diagonal[order]

    def finish(self, inner: object, scale: float = 1) -> object:
        """The preconditioner, from `inner`, which approximates the inverse of scale times A."""
        self.space.backend.load(self.dtype)
        like = np.empty(0, self.dtype)
        return _core.adapter(
            self.space.alone().call(), inner, like, self.sign * scale, self.position
        )
