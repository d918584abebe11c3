"""The built-in preconditioners, as objects."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import index
from typing import Any, Self

import numpy as np

from pykernels import _core
from pykernels._arrays import FLOAT64, Array, DType, complex_like, require_finite
from pykernels._operators.matrix import Operator
from pykernels._operators.sources import CachedSource, Explicit, Function, Source, as_source
from pykernels._precond.choice import require_diagonal
from pykernels._precond.factors import block_jacobi, incomplete_cholesky
from pykernels._precond.memory import Memory
from pykernels._precond.multigrid import multigrid
from pykernels._precond.problem import Problem
from pykernels._runtime.space import Space, choose_space
from pykernels._vectors.kinds import on_host

Recipe = Callable[[Source, object, Space, DType, Memory], tuple[object, str]]


class _Built(CachedSource):
    """It refers to A, to build again for another back end or type."""

    def __init__(self, A: Source, title: str, recipe: Recipe) -> None:
        super().__init__(A.shape, A.dtype or FLOAT64, A.space)
        self.A, self.title, self.recipe, self.summary = A, title, recipe, ""
        self.memories: dict[DType, Memory] = {}
        self.is_spread = bool(A.space and A.space.partition)  # or a rank's own, for its block

    def refreshed(self, A: Source) -> Source:
        if not (A.has_diagonal if self.recipe is _point_jacobi else A.entries or A.is_dense):
            return self
        fresh = _Built(A if self.is_spread else A.owned_block(), self.title, self.recipe)
        fresh.dtype = self.dtype
        fresh.memories = {dtype: kept.for_new_values() for dtype, kept in self.memories.items()}
        return fresh

    def build(self, space: Space, dtype: DType) -> object:
        memory, A = self.memories.get(dtype) or Memory(keeps_all=False), self.A
        space = space if self.is_spread else space.alone()
        handle, self.summary = self.recipe(
            A, A.native(space, dtype, np.asarray), space, dtype, memory
        )
        space.ranks.raise_if_any_failed()  # every rank keeps it, or none
        self.memories[dtype] = memory
        return handle


class Preconditioner(Operator):
    _source: _Built

    def _build(
        self, A: Any, title: str, prepare: Callable[[Source], tuple[Source, Recipe]]
    ) -> None:
        source = as_source(A, "A")
        space = choose_space(None, [source.space])
        with space.ranks.together():
            if source.shape[0] != source.shape[1]:
                raise ValueError(f"A must be square, not of shape {source.shape}")
            source, recipe = prepare(source)
            super().__init__(_Built(source, title, recipe))
            self._source.native(space, self.dtype)

    def _adjoint(self) -> Self:
        return self

    def __repr__(self) -> str:
        details = f": {self._source.summary}" if self._source.summary else ""
        unknowns = f"{self.shape[0]:,} unknowns of {self.dtype}"
        return f"<{type(self).__name__} preconditioner for {unknowns}{details}>"


def _count(value: Any, least: int, name: str, A: Source) -> int:
    if not hasattr(value, "__index__") or index(value) < least:
        raise ValueError(f"{name} must be an integer from {least} up, not {value!r}")
    if A.space:
        A.space.ranks.require_same(**{name: index(value)})
    return index(value)


def _block_size(value: Any, A: Source) -> int:
    size = _count(value, 1, "block_size", A)
    if A.local_shape[0] % size:
        raise ValueError(f"block_size={size} does not divide the {A.local_shape[0]} rows")
    return size


def _point_jacobi(A: Source, handle: object, space: Space, *_: object) -> tuple[object, str]:
    return _core.jacobi(space.call(), handle), ""


def _block_jacobi(
    size: int, A: Source, handle: object, space: Space, dtype: DType, _: Memory
) -> tuple[object, str]:
    return block_jacobi(Problem(A, space, dtype), size)


def _ic(
    fill: int, A: Source, handle: object, space: Space, dtype: DType, _: Memory
) -> tuple[object, str]:
    return incomplete_cholesky(Problem(A, space, dtype), handle, fill)


def _amg(
    vectors: Array | None,
    size: int | None,
    A: Source,
    handle: object,
    space: Space,
    dtype: DType,
    memory: Memory,
) -> tuple[object, str]:
    return multigrid(Problem(A, space, dtype), handle, vectors, size, memory)


class Jacobi(Preconditioner):
    """The inverse of A's diagonal, or of its diagonal blocks, made definite."""

    def __init__(self, A: Any, *, block_size: int = 1) -> None:
        def prepare(source: Source) -> tuple[Source, Recipe]:
            if (size := _block_size(block_size, source)) > 1:
                return source, partial(_block_jacobi, size)
            require_diagonal(source)
            if isinstance(source, Explicit):  # check it, and keep only the diagonal
                source.native(choose_space("serial", []), source.dtype, np.asarray)
                diagonal = np.array(source.matrix.astype(source.dtype, copy=False).diagonal())
                source = Function(
                    np.asarray,
                    source.shape,
                    source.dtype,
                    "A",
                    diagonal=diagonal,
                    space=source.space,
                )
            return source, _point_jacobi

        self._build(A, "jacobi", prepare)


class IC(Preconditioner):
    """Incomplete Cholesky with `fill` levels, shifted as far as it needs to be. For CPUs."""

    def __init__(self, A: Any, *, fill: int = 0) -> None:
        self._build(
            A,
            "ic",
            lambda source: (source, partial(_ic, min(_count(fill, 0, "fill", source), 2**30))),
        )


class AMG(Preconditioner):
    """One V-cycle of algebraic multigrid, by smoothed aggregation.

    `near_nullspace` has a column for each vector that A nearly annihilates, such as
    `rigid_body_modes`. `block_size`, the unknowns of a node, is found from A if it is not given.
    """

    def __init__(
        self, A: Any, *, near_nullspace: Any = None, block_size: int | None = None
    ) -> None:
        def prepare(source: Source) -> tuple[Source, Recipe]:
            vectors = None if near_nullspace is None else _vectors(near_nullspace, source)
            if source.space:
                source.space.ranks.require_same(
                    near_nullspace=vectors is not None and vectors.shape[1], block_size=block_size
                )
            dtype = source.dtype or FLOAT64
            if vectors is not None and vectors.dtype.kind == "c" != dtype.kind:
                raise TypeError(f"near_nullspace is complex, so A must be {complex_like(dtype)}")
            size = None if block_size is None else _block_size(block_size, source)
            return source, partial(_amg, vectors, size)

        self._build(A, "amg", prepare)


def _vectors(value: Any, A: Source) -> Array:
    vectors, n = on_host(value, "near_nullspace"), A.local_shape[0]
    if vectors.ndim not in (1, 2) or len(vectors) != n or vectors.shape[1:] == (0,):
        raise ValueError(f"near_nullspace must have shape ({n}, m), not {vectors.shape}")
    require_finite(vectors, "near_nullspace")
    return np.array(vectors[:, None] if vectors.ndim == 1 else vectors)
