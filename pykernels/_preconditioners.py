"""The built-in preconditioners, and what each name for `M` means."""

from __future__ import annotations

from typing import Any

import numpy as np

from pykernels import _core
from pykernels._arrays import FLOAT64, DType
from pykernels._matrix import Operator
from pykernels._sources import Explicit, Function, Kept, Source, as_source
from pykernels._space import Space, choose_space

NAMES = ("jacobi", "auto")


def _require_diagonal(A: Source) -> None:
    if not A.has_diagonal:
        raise ValueError(
            "Jacobi needs the diagonal of A, which is matrix-free: "
            "give it as pykernels.operator(..., diagonal=)"
        )


def build_named(name: str, A: Source, handle: object, space: Space) -> tuple[object, str]:
    """The C operator, or None, for a name; and the name of what was built."""
    if name == "auto" and not A.has_diagonal:
        return None, "none"
    _require_diagonal(A)
    return _core.jacobi(space.call(), handle), "jacobi"


class _Diagonal(Kept):
    title = "jacobi"

    def __init__(self, A: Source, space: Space) -> None:
        super().__init__(A.shape, A.dtype or FLOAT64, A.space)
        self.A = A
        if isinstance(A, Explicit):  # borrowed, so keep what is needed of it
            A.native(space, self.dtype, np.asarray)
            diagonal = np.array(A.matrix.astype(self.dtype, copy=False).diagonal())
            self.A = Function(np.asarray, A.shape, self.dtype, "A", diagonal=diagonal)

    def build(self, space: Space, dtype: DType) -> object:
        return _core.jacobi(space.call(), self.A.native(space, dtype, np.asarray))


class Jacobi(Operator):
    """The inverse of A's diagonal, made definite."""

    _source: _Diagonal

    def __init__(self, A: Any) -> None:
        source = as_source(A, "A")
        if source.shape[0] != source.shape[1]:
            raise ValueError(f"A must be square, not of shape {source.shape}")
        _require_diagonal(source)
        space = choose_space(None, [source.space])
        with space.ranks.together():
            super().__init__(_Diagonal(source, space))
            self._source.native(space, self.dtype)

    def _adjoint(self) -> Jacobi:
        return self

    def __repr__(self) -> str:
        return f"<Jacobi preconditioner for {self.shape[0]} unknowns of {self.dtype}>"
