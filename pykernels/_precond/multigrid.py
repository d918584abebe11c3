"""The hierarchy of smoothed aggregation, composed into one C operator."""

from __future__ import annotations

import math

import numpy as np

from pykernels import _core
from pykernels._arrays import FLOAT32, FLOAT64, Array, is_single
from pykernels._lanczos import extreme_eigenvalues
from pykernels._precond.coarsening import Level, Transfer, aggregate, couplings_of
from pykernels._precond.memory import LevelMemory, Memory
from pykernels._precond.problem import Problem, diagonal_of
from pykernels._precond.rows import Rows
from pykernels._runtime.partition import INDEX, Partition
from pykernels._runtime.ranks import ALONE
from pykernels._runtime.space import Space
from pykernels._vectors.csr import Csr

MOST_IN_A_NODE = 16  # PK_MAX_NODE
DENSE_ROWS = 200  # a level this small is factored
COPIED_ROWS = 2000  # and one this small is copied to every rank
SINGLE_ENTRIES = 200_000  # from here on bytes matter, and the cycle runs in float32
LANCZOS_STEPS = 10
SAFETY = 1.1  # Lanczos falls short of the largest eigenvalue
DEGREE = 2  # of the smoother
NO_GHOSTS = np.empty(0, INDEX)


class Hierarchy:
    def __init__(self, problem: Problem, memory: Memory) -> None:
        A, self.noise, self.memory = problem.rows, problem.noise, memory
        self.keeps_all = memory.keeps_all and problem.has_fixed_pattern
        sizes = np.abs(problem.diagonal)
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

        kept = self.memory.levels.setdefault(len(self.sizes), LevelMemory())
        diagonal = level.diagonal
        product = A.operator(space, self.dtype, self.scale, square=True, layout=kept.layout)
        jacobi = self._jacobi(diagonal, space)
        largest = self._largest_eigenvalue(product, jacobi, A.csr.rows, space)
        smoother = space.alone().call(), product, jacobi, SAFETY * largest, DEGREE
        transfer = kept.transfer or _new_transfer(level, kept, space, largest)
        if self.keeps_all:
            kept.transfer, kept.layout = transfer, _core.describe(product)[0]
        if transfer is None:
            return _core.cycle(*smoother, None, None, None)
        levels.append(transfer.coarsen(level, self.noise, space))
        del level, A, diagonal
        restrict, prolong = transfer.operators(space, self.dtype)
        del transfer
        return _core.cycle(*smoother, restrict, self.build(levels, space), prolong)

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
        steps = _core.solve(space.call(), solver, [b], [x], False, *limits, tuple, None, None)[0][2]
        largest = extreme_eigenvalues(steps)[1]
        return largest if largest >= 1 else 1.0 if largest > 0 else 2.0

    def _factored(self, A: Csr, space: Space) -> object:
        """As W^T W, which stays definite when it is rounded."""
        W = np.empty((A.rows, A.rows))
        noise = self.noise * (100 if self.sizes[1:] else 1)  # each coarsening magnifies it
        _core.invert_blocks(space.call(), A, A.rows, noise, False, W)
        space.backend.load(self.dtype)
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
        diagonal = diagonal_of(whole.csr, alone)
        cycle = self.build([Level(whole, level.node_size, modes, diagonal)], alone)

        others = np.delete(np.arange(n), slice(first, first + own))
        places = np.argsort(np.concatenate([first + np.arange(own), others]))
        gather = Rows(_picking(places, n), others, partition).operator(space, self.dtype)
        keep = Rows(_picking(first + np.arange(own), n), NO_GHOSTS, whole.columns)
        both = _core.chain(alone.call(), gather, cycle)
        return _core.chain(alone.call(), both, keep.operator(alone, self.dtype))


def _new_transfer(level: Level, kept: LevelMemory, space: Space, largest: float) -> Transfer | None:
    couplings = couplings_of(level, space)
    kept.aggregates = kept.aggregates or aggregate(couplings, space)
    return Transfer.of(level, couplings, kept.aggregates, space, largest)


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
    memory: Memory,
) -> Level:
    block_size = block_size or memory.block_size or _find_block_size(problem)
    modes, size = _real_modes(vectors, block_size, problem), block_size * problem.parts
    if max(size, modes.shape[1]) > MOST_IN_A_NODE:
        most = MOST_IN_A_NODE // problem.parts
        raise ValueError(f"block_size and near_nullspace's columns may each be {most} at most")
    if memory.block_size is None:
        memory.position = _core.tuned_position(problem.space.alone().call(), handle)
        memory.block_size = block_size
    problem.follow(memory.position, block_size)
    modes = modes if problem.order is None else modes[problem.order]
    return Level(problem.rows.in_whole_nodes(size), size, modes, problem.diagonal)


def multigrid(
    problem: Problem,
    handle: object,
    vectors: Array | None = None,
    block_size: int | None = None,
    memory: Memory | None = None,
) -> tuple[object, str]:
    memory = memory or Memory(keeps_all=False)
    levels = [finest_level(problem, handle, vectors, block_size, memory)]
    hierarchy, size = Hierarchy(problem, memory), levels[0].node_size // problem.parts
    del problem.rows, problem.diagonal
    cycle = hierarchy.build(levels, problem.space)
    rows, entries = zip(*hierarchy.sizes, strict=True)
    summary = (
        f"block size {size}, levels of {', '.join(f'{n // problem.parts:,}' for n in rows)} rows, "
        f"operator complexity {sum(entries) / max(1, entries[0]):.2f}, cycle in {hierarchy.dtype}"
    )
    return problem.finish(cycle, hierarchy.scale), summary
