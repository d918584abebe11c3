"""A private copy of a sparse or dense matrix, which nobody can change."""

from __future__ import annotations

from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import DType, promote, require_finite
from pykernels._operators.sources import Asymmetry, CachedSource, Explicit, Source, as_source
from pykernels._runtime.ranks import ALONE
from pykernels._runtime.space import Space
from pykernels._vectors.csr import for_c, on_pattern, on_wider_pattern


class Copy(CachedSource):
    space: Space
    has_entries = True

    def __init__(self, matrix: Any, magnitude: float, space: Space) -> None:
        """Takes over a plain array, or a checked CSR matrix and about its largest entry."""
        super().__init__(matrix.shape, matrix.dtype, space)
        self.own, self.magnitude = Explicit(matrix, "A"), magnitude
        self.is_dense = isinstance(matrix, np.ndarray)
        self.entries = 0 if self.is_dense else matrix.nnz

    @classmethod
    def of(cls, given: Explicit, space: Space) -> Copy:
        if isinstance(given.matrix, np.ndarray):
            return cls(np.array(given.matrix, given.dtype, order="C"), 0.0, space)
        csr, magnitude = given.csr(given.dtype, space)
        return cls(csr.to_scipy().copy(), magnitude, space)

    def build(self, space: Space, dtype: DType) -> object:
        if self.is_dense:
            return self.own.native(space, dtype, space.backend.download)
        csr, earlier = for_c(self.own.matrix, dtype), self.earlier.pop(dtype, None)
        return _core.sparse(space.call(), csr, self.magnitude, True, earlier)

    def with_values(self, new: Source) -> Source:
        given, old = as_explicit(new, "A_new"), self.own.matrix
        matrix, dtype = given.matrix, promote(self.dtype, given.dtype)
        if self.is_dense:
            matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            matrix = np.array(matrix, dtype, order="C")
            require_finite(matrix, "A_new")
            return Copy(matrix, 0.0, self.space)
        csr, magnitude = given.csr(dtype, self.space)
        matrix = csr.to_scipy()
        if (fitted := on_pattern(old, matrix)) is None:
            fresh = Copy(on_wider_pattern(old, matrix, ALONE), magnitude, self.space)
            fresh.has_new_pattern = True
            return fresh
        fresh = Copy(fitted, magnitude, self.space)
        fresh.earlier = {dtype: handle for (_, dtype), handle in self._handles.items()}
        return fresh

    def asymmetry(self) -> Asymmetry | None:
        return self.own.asymmetry()


def as_explicit(matrix: Any, name: str, cure: str = "") -> Explicit:
    """A matrix whose entries are known, and in this process."""
    source = as_source(matrix, name)
    source = source.own if isinstance(source, Copy) else source
    if not isinstance(source, Explicit):
        raise TypeError(f"{name} must be a sparse or dense matrix, not an operator{cure}")
    return source
