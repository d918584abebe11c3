"""Block Jacobi and incomplete Cholesky. Each rank factors its own block."""

from __future__ import annotations

import numpy as np

from pykernels import _core
from pykernels._arrays import FLOAT64
from pykernels._errors import BackendError
from pykernels._precond.problem import Problem
from pykernels._vectors.csr import Csr

FEWEST_REORDERED_ROWS = 32768  # below, the caller's order factors better than one made for SIMD


def block_jacobi(problem: Problem, block_size: int) -> tuple[object, str]:
    A, size, space = problem.rows.csr, block_size * problem.parts, problem.space.alone()
    inverses = np.empty(A.rows * size)
    _core.invert_blocks(space.call(), A, size, problem.noise, True, inverses)
    columns = np.arange(A.rows, dtype=np.int32).reshape(-1, size).repeat(size, axis=0).ravel()
    blocks = Csr(A.rows, A.rows, np.arange(A.rows + 1, dtype=np.int64) * size, columns, inverses)
    space.backend.load(FLOAT64)
    return problem.finish(_core.fixed(space.call(), blocks, False, None)), f"blocks of {block_size}"


def incomplete_cholesky(problem: Problem, handle: object, fill: int) -> tuple[object, str]:
    space = problem.space.alone()
    if not space.backend.on_host:
        raise BackendError('incomplete Cholesky is sequential, and runs only on CPUs: use M="amg"')
    is_large = problem.rows.csr.rows >= FEWEST_REORDERED_ROWS
    problem.follow(_core.tuned_position(space.call(), handle) if is_large else None, 1)
    inner, entries, parts, shift = _core.incomplete_cholesky(
        space.call(), problem.rows.csr, fill, problem.noise
    )
    summary = (
        f"fill {fill}, {entries:,} entries in {parts} part{'s' * (parts > 1)}, shift {shift:.2g}"
    )
    return problem.finish(inner), summary
