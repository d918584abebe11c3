"""The systems of a batch: checked, joined, shared among ranks, and converted for C."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pykernels._arrays import FLOAT64, Array, DType, complex_like, promote, scalar_type
from pykernels._errors import NotFiniteError
from pykernels._operators.copy import as_explicit
from pykernels._operators.sources import Explicit
from pykernels._runtime.space import Space
from pykernels._vectors.kinds import on_host


def _joined(vectors: Any, count: int, name: str) -> tuple[Array, Array]:
    """The vectors one after another, and where each starts."""
    if len(vectors) != count:
        raise ValueError(f"there are {count} matrices, but {name} has {len(vectors)} vectors")
    if isinstance(vectors, np.ndarray) and vectors.ndim == 2:
        return on_host(vectors, name).ravel(), np.arange(count + 1) * vectors.shape[1]
    if set(map(type, vectors)) != {np.ndarray} or {vector.ndim for vector in vectors} != {1}:
        vectors = [on_host(vector, f"{name}[{k}]") for k, vector in enumerate(vectors)]
        for k, vector in enumerate(vectors):
            if vector.ndim == 0 or vector.shape[1:] not in ((), (1,)):
                raise ValueError(f"{name}[{k}] must be a vector, not of shape {vector.shape}")
        vectors = [vector.reshape(-1) for vector in vectors]
    joined = np.concatenate(vectors) if count else np.empty(0)
    return on_host(joined, name), np.cumsum([0, *map(len, vectors)], dtype=np.int64)


def explicit_matrix(matrix: Any, k: int) -> Explicit:
    return as_explicit(matrix, f"matrices[{k}]")


def _common_type(matrices: tuple[Any, ...], b: Array, x0: Array | None) -> DType:
    dtype = scalar_type(b.dtype, "rhs")
    try:
        types = {np.dtype(each or FLOAT64) for each in {matrix.dtype for matrix in matrices}}
    except (AttributeError, TypeError):
        types = {explicit_matrix(matrix, k).dtype for k, matrix in enumerate(matrices)}
    for each in types:
        dtype = promote(dtype, scalar_type(each, "matrices"))
    return complex_like(dtype) if x0 is not None and x0.dtype.kind == "c" else dtype


class Batch(NamedTuple):
    """Systems whose vectors are checked, and joined in their common type."""

    matrices: tuple[Any, ...]
    b: Array
    starts: Array
    guesses: Array | None
    numbers: range  # by which the caller knows them

    @classmethod
    def check(cls, matrices: Any, rhs: Any, x0: Any) -> Batch:
        matrices, guesses = tuple(matrices), None
        b, starts = _joined(rhs, len(matrices), "rhs")
        if x0 is not None:
            guesses, their_starts = _joined(x0, len(matrices), "x0")
            if not np.array_equal(starts, their_starts):
                raise ValueError("each vector of x0 must be as long as that of rhs")
        b = np.ascontiguousarray(b, _common_type(matrices, b, guesses))
        return cls(matrices, b, starts, guesses, range(len(matrices)))

    def share(self, rank: int, size: int) -> Batch:
        """Every `size`-th system, so that a run of hard systems is shared too."""
        lengths, every = np.diff(self.starts), slice(rank, None, size)
        rows = np.repeat(np.arange(lengths.size) % size == rank, lengths)
        starts = np.append(0, np.cumsum(lengths[every]))
        guesses = None if self.guesses is None else self.guesses[rows]
        return Batch(self.matrices[every], self.b[rows], starts, guesses, self.numbers[every])


def converted_matrix(matrix: Any, k: int, n: int, dtype: DType, space: Space) -> Any:
    """As C takes it. One that is not finite stays so, for the solve to report."""
    source = explicit_matrix(matrix, k)
    if source.shape != (n, n):
        raise ValueError(f"matrices[{k}] has shape {source.shape}, but rhs[{k}] has {n} entries")
    if isinstance(source.matrix, np.ndarray):
        return np.array(source.matrix, dtype, order="C")
    try:
        return source.csr(dtype, space)[0].to_scipy()
    except NotFiniteError:
        return sp.csr_array(([np.nan], ([0], [0])), shape=(n, n), dtype=dtype)
