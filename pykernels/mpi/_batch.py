"""Sharing rank 0's batch of systems among the ranks."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pykernels._ranks import Ranks
from pykernels._result import Result
from pykernels.mpi._start import ranks_of


def _exchange(ranks: Ranks, objects: dict[int, Any]) -> list[Any]:
    packed = {rank: np.frombuffer(pickle.dumps(item), np.uint8) for rank, item in objects.items()}
    return [pickle.loads(data.data) for data in ranks.exchange(packed, np.dtype(np.uint8)).values()]


def share_batch(
    comm: Any, matrices: Any, rhs: Any, x0: Any, solve: Callable[..., Sequence[Result]]
) -> Sequence[Result]:
    """Systems are dealt round, so that a run of hard ones is shared too."""
    ranks = ranks_of(comm)
    if ranks.size == 1:
        return solve(matrices, rhs, x0)
    with ranks.together():
        hands = {}
        if ranks.rank == 0:
            matrices = list(matrices)
            if any(vectors is not None and len(vectors) != len(matrices) for vectors in (rhs, x0)):
                raise ValueError(
                    f"rhs and x0 must have a vector for each of the {len(matrices)} matrices"
                )
            for rank in range(ranks.size):
                every = slice(rank, None, ranks.size)
                hands[rank] = matrices[every], rhs[every], None if x0 is None else x0[every]
        mine = [
            Result(r.x, vars(r) | {"ranks": ranks.size}) for r in solve(*_exchange(ranks, hands)[0])
        ]
        solved = _exchange(ranks, dict.fromkeys(range(ranks.size), mine))
        return [solved[k % ranks.size][k // ranks.size] for k in range(sum(map(len, solved)))]
