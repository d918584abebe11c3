"""The hierarchy of smoothed aggregation, composed into one C operator."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from pykernels import _core
from pykernels._arrays import FLOAT32, FLOAT64, Array, DType, is_single
from pykernels._csr import Csr
from pykernels._lanczos import extreme_eigenvalues
from pykernels._partition import INDEX, Partition
from pykernels._precond.coarsening import Level, fills_in, galerkin, prolongator
from pykernels._precond.problem import Problem, diagonal_of
from pykernels._precond.rows import Rows
from pykernels._ranks import ALONE
from pykernels._space import Space

MOST_IN_A_NODE = 16  # PK_MAX_NODE
DENSE_ROWS = 200  # a level this small is factored
COPIED_ROWS = 2000  # and one this small is copied to every rank
SINGLE_ENTRIES = 200_000  # from here on bytes matter, and the cycle runs in float32
LANCZOS_STEPS = 10
SAFETY = 1.1  # Lanczos falls short of the largest eigenvalue
DEGREE = 2  # of the smoother
NO_GHOSTS = np.empty(0, INDEX)


class Transfer:
    """Between a level and the next."""

    def __init__(self, P: Rows, R: Rows, modes: Array) -> None:
        self.P, self.R, self.modes = P, R, modes
        self._operators: dict[DType, tuple[object, object]] = {}

    @classmethod
    def of(cls, level: Level, space: Space, largest: float) -> Transfer | None:
        if (found := prolongator(level, space, largest)) is None:
            return None
        return cls(found[0], found[0].transposed(space, level.A.columns), found[1])

    def operators(self, space: Space, dtype: DType) -> tuple[object, object]:
        if dtype not in self._operators:
            self._operators[dtype] = self.R.operator(space, dtype), self.P.operator(space, dtype)
        return self._operators[dtype]


@dataclass
class Memory:
    """What a hierarchy leaves for the next one on the same pattern: its order and transfers."""

    position: Array | None = None
    transfers: list[Transfer | None] = field(default_factory=list)


class Hierarchy:
    def __init__(self, problem: Problem, memory: Memory | None = None) -> None:
        self.kept = memory.transfers if memory else None
        A, self.noise = problem.rows, problem.noise
        sizes = np.abs(diagonal_of(A.csr, problem.space))
        mine = sizes.min(initial=math.inf, where=sizes > 0), sizes.max(initial=0), A.csr.values.size
        lows, highs, entries = zip(*problem.space.ranks.gather_all(mine), strict=True)
        self.scale = 2.0 ** -max(-1000, min(1000, math.frexp(max(highs))[1]))
        wants_single = is_single(problem.dtype) or sum(entries) >= SINGLE_ENTRIES
        self.dtype = FLOAT32 if wants_single and min(lows) >= 1e-14 * max(highs) else FLOAT64
        self.sizes: list[tuple[int, int]] = []  # rows and entries of each level

    def build(self, levels: list[Level], space: Space) -> object:
        """The cycle from a level down. It is taken out of `levels`, to be freed early."""
        level = levels.pop()
        A, ranks = level.A, space.ranks
        if ranks.size > 1 and A.columns.size <= max(COPIED_ROWS, 8 * ranks.size * level.node_size):
            return self._on_every_rank(level, space)
        self.sizes.append((A.columns.size, sum(ranks.gather_all(A.csr.values.size))))
        if 0 < A.columns.size <= DENSE_ROWS:
            return self._factored(A.csr, space)

        diagonal = diagonal_of(A.csr, space)
        product = A.operator(space, self.dtype, self.scale, square=True)
        jacobi = self._jacobi(diagonal, space)
        largest = self._largest_eigenvalue(product, jacobi, A.csr.rows, space)
        smoother = space.alone().call(), product, jacobi, SAFETY * largest, DEGREE
        transfer = self._transfer(level, space, largest)
        if transfer is None:
            return _core.cycle(*smoother, None, None, None)
        size = transfer.modes.shape[1]
        coarse = galerkin(transfer.R, A, transfer.P, size, diagonal, self.noise, space)
        levels.append(Level(coarse, size, transfer.modes))
        del level, A, coarse, diagonal
        restrict, prolong = transfer.operators(space, self.dtype)
        del transfer
        return _core.cycle(*smoother, restrict, self.build(levels, space), prolong)

    def _transfer(self, level: Level, space: Space, largest: float) -> Transfer | None:
        depth = len(self.sizes) - 1
        if self.kept is not None and depth < len(self.kept):
            return self.kept[depth]
        transfer = Transfer.of(level, space, largest)
        if transfer and fills_in(transfer.R, level.A, transfer.P, transfer.modes.shape[1], space):
            transfer = Transfer.of(level, space, math.inf)
        if self.kept is not None:
            self.kept.append(transfer)
        return transfer

    def _jacobi(self, diagonal: Array, space: Space) -> object:
        scaled = (self.scale * diagonal).astype(self.dtype)
        return _core.jacobi(
            space.call(), _core.function(np.asarray, tuple, scaled.size, scaled, scaled)
        )

    def _largest_eigenvalue(self, product: object, jacobi: object, n: int, space: Space) -> float:
        noise = np.random.default_rng(space.ranks.rank).random(n, np.float32) - 0.5
        b, x = space.backend.upload(noise, self.dtype), space.backend.empty(n, self.dtype)
        solver = _core.solver(space.call(), product, jacobi, None, 0, True)
        limits = 0.0, 0.0, LANCZOS_STEPS, True, 0
        steps = _core.solve(space.call(), solver, b, x, False, *limits, tuple, None, None)[2]
        largest = extreme_eigenvalues(steps)[1]
        return largest if largest >= 1 else 1.0 if largest > 0 else 2.0

    def _factored(self, A: Csr, space: Space) -> object:
        """As W^T W, which stays definite when it is rounded."""
        W = np.empty((A.rows, A.rows))
        noise = self.noise * (100 if self.sizes[1:] else 1)  # each coarsening magnifies it
        _core.invert_blocks(space.call(), A, A.rows, noise, False, W)
        space.backend.empty(0, self.dtype)  # which loads its kernels
        halves = (
            np.ascontiguousarray(half / math.sqrt(self.scale), self.dtype) for half in (W, W.T)
        )
        return _core.chain(
            space.call(), *(_core.dense(space.call(), *W.shape, half) for half in halves)
        )

    def _on_every_rank(self, level: Level, space: Space) -> object:
        """Gather the vector, cycle alone, and keep this rank's share."""
        partition, alone = level.A.columns, space.alone()
        n, first, own = partition.size, partition.first, partition.local_size
        whole = Rows(level.A.gathered(), NO_GHOSTS, Partition(ALONE, n))
        modes = np.concatenate(partition.ranks.gather_all(level.modes))
        cycle = self.build([Level(whole, level.node_size, modes)], alone)

        others = np.delete(np.arange(n), slice(first, first + own))
        places = np.argsort(np.concatenate([first + np.arange(own), others]))
        gather = Rows(_picking(places, n), others, partition).operator(space, self.dtype)
        keep = Rows(_picking(first + np.arange(own), n), NO_GHOSTS, whole.columns)
        both = _core.chain(alone.call(), gather, cycle)
        return _core.chain(alone.call(), both, keep.operator(alone, self.dtype))


def _picking(columns: Array, width: int) -> Csr:
    n = columns.size
    return Csr(n, width, np.arange(n + 1, dtype=INDEX), columns.astype(np.int32), np.ones(n))


def _find_block_size(problem: Problem) -> int:
    """The largest whose blocks are nearly full, on every rank that has rows."""
    A = problem.rows.csr
    full = {
        size
        for size in (6, 3, 2)
        if A.rows == 0 or _core.block_fill(A, size * problem.parts) >= 0.85
    }
    return max(set.intersection(*problem.space.ranks.gather_all(full)), default=1)


def _real_modes(vectors: Array | None, block_size: int, problem: Problem) -> Array:
    """By default, a constant in each of a node's unknowns. A complex v stands for v and i v."""
    if vectors is None:
        vectors = np.tile(
            np.eye(block_size), (problem.rows.csr.rows // problem.parts // block_size, 1)
        )
    else:
        sizes = problem.space.ranks.gather_all(np.abs(vectors).max(axis=0, initial=0))
        vectors = vectors / np.where(np.any(sizes, axis=0), np.max(sizes, axis=0), 1)
    if problem.parts == 1:
        return np.ascontiguousarray(vectors, FLOAT64)
    blocks = np.kron(vectors.real, np.eye(2)) + np.kron(vectors.imag, [[0, -1], [1, 0]])
    return np.ascontiguousarray(blocks, FLOAT64)


def finest_level(
    problem: Problem,
    handle: object,
    vectors: Array | None,
    block_size: int | None,
    memory: Memory | None = None,
) -> Level:
    block_size = block_size or _find_block_size(problem)
    modes, size = _real_modes(vectors, block_size, problem), block_size * problem.parts
    if max(size, modes.shape[1]) > MOST_IN_A_NODE:
        most = MOST_IN_A_NODE // problem.parts
        raise ValueError(f"block_size and near_nullspace's columns may each be {most} at most")
    memory = memory or Memory()
    if not memory.transfers:
        memory.position = _core.tuned_position(problem.space.alone().call(), handle)
    problem.follow(memory.position, block_size)
    modes = modes if problem.order is None else modes[problem.order]
    return Level(problem.rows.in_whole_nodes(size), size, modes)


def multigrid(
    problem: Problem,
    handle: object,
    vectors: Array | None = None,
    block_size: int | None = None,
    memory: Memory | None = None,
) -> tuple[object, str]:
    levels = [finest_level(problem, handle, vectors, block_size, memory)]
    hierarchy, size = Hierarchy(problem, memory), levels[0].node_size // problem.parts
    del problem.rows
    cycle = hierarchy.build(levels, problem.space)
    rows, entries = zip(*hierarchy.sizes, strict=True)
    summary = (
        f"block size {size}, levels of {', '.join(f'{n // problem.parts:,}' for n in rows)} rows, "
        f"operator complexity {sum(entries) / max(1, entries[0]):.2f}, cycle in {hierarchy.dtype}"
    )
    return problem.finish(cycle, hierarchy.scale), summary
