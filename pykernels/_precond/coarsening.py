"""From one level of smoothed aggregation to the next. Each rank aggregates its own nodes; the
prolongator and the coarse matrix are global."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pykernels import _core
from pykernels._arrays import Array, DType
from pykernels._precond.problem import diagonal_of
from pykernels._precond.rows import Rows
from pykernels._runtime.partition import INDEX, Partition, unknowns_of
from pykernels._runtime.space import Space
from pykernels._vectors.csr import Csr

STRONG = 0.2  # of the strongest coupling, to share an aggregate
KEPT = 0.25  # and to widen the prolongator
MOST_GROWTH = 3  # of the entries, from a level to the next
LEAST_GAIN = 1.25  # a level that is not so much smaller is not worth having


class Level(NamedTuple):
    A: Rows
    node_size: int
    modes: Array  # the near-nullspace, a row for each unknown
    diagonal: Array


class Aggregates(NamedTuple):
    of_node: Array
    total: int  # on this rank


def couplings_of(level: Level, space: Space) -> Csr:
    A, size = level.A.csr, level.node_size
    return A if size == 1 else Csr(*_core.couplings(space.alone().call(), A, size))


def aggregate(couplings: Csr, space: Space) -> Aggregates:
    of_node = np.empty(couplings.rows, np.int32)
    return Aggregates(of_node, _core.aggregate(space.alone().call(), couplings, STRONG, of_node))


def prolongator(
    level: Level, couplings: Csr, groups: Aggregates, space: Space, largest: float
) -> tuple[Rows, Array] | None:
    """P and the coarse level's modes. `largest` is about the largest eigenvalue of D^-1 A;
    infinity leaves P unsmoothed."""
    A, size, count, call = level.A, level.node_size, level.modes.shape[1], space.alone().call()
    aggregate_of, aggregates = groups
    coarse = Partition(A.columns.ranks, aggregates * count)
    if not 0 < coarse.size * LEAST_GAIN <= A.columns.size:
        return None

    R, inverses = np.empty((2, aggregates, count * count))
    _core.factor_modes(call, (size, count, level.modes, aggregate_of, aggregates), R, inverses)
    ghosts = np.empty(0, INDEX)
    if A.is_spread:
        own = np.where(aggregate_of < 0, -1, aggregate_of.astype(INDEX) + coarse.first // count)
        theirs = A.columns.fetch(own.repeat(size), A.ghosts[::size])
        ghosts = np.unique(theirs[theirs >= 0])
        places = np.where(theirs < 0, -1, aggregates + np.searchsorted(ghosts, theirs))
        aggregate_of = np.concatenate([aggregate_of, places.astype(np.int32)])
        ghosts = unknowns_of(ghosts, count)
        fetched = coarse.fetch(inverses.reshape(-1, count), ghosts)
        inverses = np.concatenate([inverses.ravel(), fetched.ravel()])
    modes = size, count, A.with_ghosts(level.modes), aggregate_of, aggregates + ghosts.size // count
    kept = KEPT if largest < math.inf else math.inf
    P = _core.prolongator(call, A.csr, couplings, modes, inverses, kept, 4 / 3 / largest)
    return Rows(Csr(*P), ghosts, coarse), R.reshape(-1, count).copy()


def fills_in(R: Rows, A: Rows, P: Rows, group: int, space: Space) -> bool:
    """Would R A P be far denser than A, as in a random graph? By its first rows, on one rank."""
    rows = 16 * group
    if A.is_spread or R.csr.rows <= rows:
        return False
    first = R.csr._replace(rows=rows, offsets=R.csr.offsets[: rows + 1])
    sample = Csr(*_core.galerkin(space.call(), first, A.csr, P.csr, group, np.empty(0), 0.0))
    return sample.values.size / rows * R.csr.rows > MOST_GROWTH * A.csr.values.size


class Transfer:
    """Between a level and the next."""

    def __init__(self, P: Rows, modes: Array, level: Level, space: Space) -> None:
        self.P, self.R, self.modes = P, P.transposed(space, level.A.columns), modes
        self.pattern: tuple[Array, Array] | None = None  # of R A P, to use again
        self._operators: dict[DType, tuple[object, object]] = {}

    @classmethod
    def of(
        cls, level: Level, couplings: Csr, groups: Aggregates, space: Space, largest: float
    ) -> Transfer | None:
        if (found := prolongator(level, couplings, groups, space, largest)) is None:
            return None
        transfer = cls(*found, level, space)
        if largest < math.inf and fills_in(
            transfer.R, level.A, transfer.P, found[1].shape[1], space
        ):
            return cls.of(level, couplings, groups, space, math.inf)
        return transfer

    def operators(self, space: Space, dtype: DType) -> tuple[object, object]:
        if dtype not in self._operators:
            self._operators[dtype] = self.R.operator(space, dtype), self.P.operator(space, dtype)
        return self._operators[dtype]

    def coarsen(self, level: Level, noise: float, space: Space) -> Level:
        """R A P. After the first time, A must have the same pattern."""
        A, group = self.R.right_factor(level.A), self.modes.shape[1]
        P = A.right_factor(self.P)
        factors = space.alone().call(), self.R.csr, A.csr, P.csr, group, level.diagonal, noise
        if self.pattern:
            product = Csr(
                self.R.csr.rows, P.csr.cols, *self.pattern, np.empty(self.pattern[1].size)
            )
            _core.galerkin(*factors, product)
        else:
            product = Csr(*_core.galerkin(*factors))
            self.pattern = product.offsets, product.columns
        coarse = P._replace(csr=product).in_whole_nodes(group)
        return Level(coarse, group, self.modes, diagonal_of(coarse.csr, space))
