"""The built-in preconditioners, as objects."""

from __future__ import annotations

from collections.abc import Callable
from operator import index
from typing import Any, Self

import numpy as np

from pykernels._arrays import FLOAT64, Array, complex_like, require_finite
from pykernels._operators.copy import Copy
from pykernels._operators.matrix import Operator
from pykernels._operators.sources import Explicit, Function, Source, as_source
from pykernels._precond.built import Built, Settings
from pykernels._runtime.space import choose_space
from pykernels._vectors.kinds import on_host


class Preconditioner(Operator):
    _source: Built

    def _build(self, A: Any, describe: Callable[[Source], Built]) -> None:
        """`describe` checks the arguments, where what one rank raises, all raise."""
        source = as_source(A, "A")
        space = choose_space(None, [source.space])
        with space.ranks.together():
            if source.shape[0] != source.shape[1]:
                raise ValueError(f"A must be square, not of shape {source.shape}")
            built = describe(source)
            if isinstance(built.A, Explicit):  # borrowed, and the caller may change it
                built.A = Explicit(Copy.of(built.A, space).own.matrix, "A", built.A.space)
            super().__init__(built)
            self._source.native(space, self.dtype)

    def _adjoint(self) -> Self:
        if not self._source.is_definite:
            name = type(self).__name__
            raise NotImplementedError(
                f"this preconditioner is not symmetric and has no transpose: build {name}(A.T)"
            )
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
    return min(_count(value, 1, "block_size", A), 2**30)


def _fill(value: Any, A: Source) -> int:
    return min(_count(value, 0, "fill", A), 2**30)


def _diagonal_alone(A: Explicit) -> Source:
    """Once A has been checked, so that the rest of it need not be kept."""
    A.native(choose_space("serial", []), A.dtype, np.asarray)
    diagonal = np.array(A.matrix.astype(A.dtype, copy=False).diagonal())
    return Function(np.asarray, A.shape, A.dtype, "A", diagonal=diagonal, space=A.space)


class Jacobi(Preconditioner):
    """The inverse of A's diagonal, or of its diagonal blocks, made definite."""

    def __init__(self, A: Any, *, block_size: int = 1) -> None:
        def describe(source: Source) -> Built:
            size = _block_size(block_size, source)
            if size == 1 and isinstance(source, Explicit):
                source = _diagonal_alone(source)
            return Built(source, "jacobi", Settings(block_size=size))

        self._build(A, describe)


class IC(Preconditioner):
    """Incomplete Cholesky with `fill` levels, shifted as far as it needs to be. For CPUs."""

    def __init__(self, A: Any, *, fill: int = 0) -> None:
        def describe(source: Source) -> Built:
            return Built(source, "ic", Settings(fill=_fill(fill, source)))

        self._build(A, describe)


class ILU(Preconditioner):
    """Incomplete LU with `fill` levels, for any square A under BiCGStab or GMRES. For CPUs."""

    def __init__(self, A: Any, *, fill: int = 0) -> None:
        self._build(A, lambda source: Built(source, "ilu", Settings(fill=_fill(fill, source))))


class AMG(Preconditioner):
    """One V-cycle of algebraic multigrid, by smoothed aggregation.

    `near_nullspace` has a column for each vector that A nearly annihilates, such as
    `rigid_body_modes`. `block_size`, the unknowns of a node, is found from A if it is not given.
    With neither, adaptive passes find those vectors from A.
    """

    def __init__(
        self, A: Any, *, near_nullspace: Any = None, block_size: int | None = None
    ) -> None:
        def describe(source: Source) -> Built:
            vectors = None if near_nullspace is None else _vectors(near_nullspace, source)
            if source.space:
                source.space.ranks.require_same(
                    near_nullspace=vectors is not None and vectors.shape[1], block_size=block_size
                )
            dtype = source.dtype or FLOAT64
            if vectors is not None and vectors.dtype.kind == "c" != dtype.kind:
                raise TypeError(f"near_nullspace is complex, so A must be {complex_like(dtype)}")
            size = 0 if block_size is None else _block_size(block_size, source)
            return Built(source, "amg", Settings(block_size=size, near_nullspace=vectors))

        self._build(A, describe)


def _vectors(value: Any, A: Source) -> Array:
    vectors, n = on_host(value, "near_nullspace"), A.local_shape[0]
    if vectors.ndim not in (1, 2) or len(vectors) != n or vectors.shape[1:] == (0,):
        raise ValueError(f"near_nullspace must have shape ({n}, m), not {vectors.shape}")
    require_finite(vectors, "near_nullspace")
    return np.array(vectors[:, None] if vectors.ndim == 1 else vectors)
