"""From one level of smoothed aggregation to the next. Each rank aggregates its own nodes; the
prolongator and the coarse matrix are global."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pykernels import _core
from pykernels._arrays import Array
from pykernels._csr import Csr
from pykernels._partition import INDEX, Partition
from pykernels._precond.rows import Rows, unknowns_of
from pykernels._space import Space

STRONG = 0.2  # of the strongest coupling, to share an aggregate
KEPT = 0.25  # and to widen the prolongator
MOST_GROWTH = 3  # of the entries, from a level to the next
LEAST_GAIN = 1.25  # a level that is not so much smaller is not worth having


class Level(NamedTuple):
    A: Rows
    node_size: int
    modes: Array  # the near-nullspace, a row for each unknown


def prolongator(level: Level, space: Space, largest: float) -> tuple[Rows, Array] | None:
    """P and the coarse level's modes. `largest` is about the largest eigenvalue of D^-1 A;
    infinity leaves P unsmoothed."""
    A, size, count, call = level.A, level.node_size, level.modes.shape[1], space.alone().call()
    couplings = A.csr if size == 1 else Csr(*_core.couplings(call, A.csr, size))
    aggregate_of = np.empty(couplings.rows, np.int32)
    aggregates = _core.aggregate(call, couplings, STRONG, aggregate_of)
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


def galerkin(
    R: Rows, A: Rows, P: Rows, group: int, diagonal: Array, noise: float, space: Space
) -> Rows:
    A = R.right_factor(A)
    P = A.right_factor(P)
    product = _core.galerkin(space.alone().call(), R.csr, A.csr, P.csr, group, diagonal, noise)
    return P._replace(csr=Csr(*product)).in_whole_nodes(group)
